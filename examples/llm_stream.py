"""Speaks an LLM's answer into llm.wav while the answer is still being written."""

import json
import os
import sys
import urllib.request
import wave

from firstword import Client

ADDRESS = os.environ.get("FIRSTWORD_ADDRESS", "127.0.0.1:50051")
KEY = os.environ.get("FIRSTWORD_API_KEY")
LLM_URL = os.environ.get("LLM_URL", "http://127.0.0.1:11434/v1")
LLM_MODEL = os.environ.get("LLM_MODEL", "llama3.2")
LLM_KEY = os.environ.get("LLM_API_KEY", "none")
RATE = 24_000


def tokens(prompt):
    body = {"model": LLM_MODEL, "messages": [{"role": "user", "content": prompt}], "stream": True}
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {LLM_KEY}"}
    url = f"{LLM_URL}/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as lines:
        for line in lines:
            data = line.removeprefix(b"data:").strip()
            if data.startswith(b"{"):
                for choice in json.loads(data)["choices"]:
                    token = choice["delta"].get("content") or ""
                    print(token, end="", flush=True)
                    yield token
    print()


prompt = " ".join(sys.argv[1:]) or "Tell me about rivers in two sentences."
with Client(ADDRESS, api_key=KEY) as client, wave.open("llm.wav", "wb") as file:
    file.setparams((1, 2, RATE, 0, "NONE", ""))
    # Tokens go in as they are: the server decides where a phrase ends.
    with client.speak(tokens(prompt), sample_rate=RATE) as speech:
        for packet in speech:
            file.writeframes(packet)
