"""Stands in for an LLM behind OpenAI's chat API."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


@contextlib.contextmanager
def chat_server(answer):
    """Streams the tokens that `answer(prompt)` yields. Gives its base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path != "/v1/chat/completions" or not asked["stream"]:
                return self.send_error(400)
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self._send([{"delta": {"role": "assistant", "content": None}}])
            for token in answer(asked["messages"][-1]["content"]):
                self._send([{"delta": {"content": token}}])
            self._send([])  # As the chunk with the usage has.
            self.wfile.write(b"data: [DONE]\n\n")

        def _send(self, choices):
            self.wfile.write(f"data: {json.dumps({'choices': choices})}\n\n".encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
