"""A model hub on this machine, with commits, branches and outages. Its `url` is an HF_ENDPOINT."""

import hashlib
import socket
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit


class Hub:
    """`outage` is None, an HTTP status, "drop" (no answer) or "cut" (half of each file)."""

    def __init__(self, host="127.0.0.1", port=0):
        self.outage = None
        self.requests = []  # Each one's method and path.
        self.commits, self.branches = {}, {}  # By (repo, commit) and by (repo, branch).
        self._server = ThreadingHTTPServer((host, port), partial(_Handler, self))
        self.url = f"http://{host}:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def commit(self, repo, folder, branch="main"):
        """Moves the branch to what the folder holds now. The same files give the same commit."""
        paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
        contents = {str(path.relative_to(folder)): path.read_bytes() for path in paths}
        files = {name: (hashlib.sha256(body).hexdigest(), body) for name, body in contents.items()}
        listing = [(name, etag) for name, (etag, _) in files.items()]
        commit = hashlib.sha1(repr(listing).encode()).hexdigest()
        self.commits[repo, commit], self.branches[repo, branch] = files, commit
        return commit


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, hub, *args):
        self._hub = hub
        super().__init__(*args)

    def do_GET(self):
        hub = self._hub
        hub.requests.append((self.command, self.path))
        if hub.outage == "drop":
            return self.connection.shutdown(socket.SHUT_RDWR)
        if isinstance(hub.outage, int):
            return self._answer(hub.outage)
        repo, _, rest = urlsplit(self.path).path[1:].partition("/resolve/")
        revision, _, name = map(unquote, rest.partition("/"))
        commit = hub.branches.get((repo, revision), revision)
        if not any(known == repo for known, _ in hub.commits):
            return self._answer(404, {"X-Error-Code": "RepoNotFound"})
        if (repo, commit) not in hub.commits:
            return self._answer(404, {"X-Error-Code": "RevisionNotFound"})
        if name not in (files := hub.commits[repo, commit]):
            return self._answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        etag, body = files[name]
        if span := self.headers["Range"]:
            body = body[int(span.removeprefix("bytes=").partition("-")[0]) :]
        self._answer(206 if span else 200, {"ETag": f'"{etag}"', "X-Repo-Commit": commit}, body)

    do_HEAD = do_GET

    def _answer(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": str(len(body))} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            is_cut = self._hub.outage == "cut" and self.command == "GET"
            self.wfile.write(body[: len(body) // 2] if is_cut else body)

    def log_message(self, *_):
        pass
