"""What the scripts here share. They run in .venv-clients, and only record: the tests judge."""

import asyncio
import contextlib
import json
import pickle
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from websockets.asyncio.client import connect

SENTENCE = "This water is very cold."
PAIR = ["We went home.", "Then it was dark."]
PRICE = "It costs $5 today."
# So long that its audio is still on its way when the interruption comes.
STORY = "Many people walked along the river in the morning, and nobody said a word. " * 8
# Each goes on with UNHEARD, and is interrupted before that.
LAST_HEARD, UNHEARD = "here", " and no further than that. Nor this sentence."
INTERRUPTED = {
    "link": "See [the long guide](https://example.com/a/b/how-to-start-up) to start here",
    "marks": "It costs *$5*, which is un**believ**ably low here",
    "tags": 'Type <spell>A1</spell>, wait <break time="200ms"/> and stop here',
    "list": "Two steps are left for you ✅. Do these:\n\n- **Run** `make`\n- Stop here",
}
EMOJI = "👍🎉"
WRONG_KEY = "not-a-key"
RATE = 24_000


@dataclass
class Turn:
    audio: bytes = b""
    encoding: str = "pcm_s16le"
    rate: int = RATE
    words: list = field(default_factory=list)  # Each is its text, and its start in seconds.
    errors: list = field(default_factory=list)
    facts: dict = field(default_factory=dict)

    @contextlib.contextmanager
    def noting(self, *kinds):
        try:
            yield self
        except kinds as error:
            self.errors.append(f"{type(error).__name__}: {error}")


@dataclass
class Server:
    url: str
    key: str
    single_key: str  # It may have one stream at a time.

    @property
    def ws_url(self):
        return self.url.replace("http", "ws", 1)

    @contextlib.asynccontextmanager
    async def full(self):
        """Holds the one stream of `single_key`."""
        url, headers = f"{self.ws_url}/tts/websocket", {"X-API-Key": self.single_key}
        async with connect(url, additional_headers=headers, proxy=None) as socket:
            first = {"context_id": "held", "transcript": "Hi.", "continue": True, "flush": True}
            await socket.send(json.dumps(first))
            while (message := json.loads(await socket.recv()))["type"] != "flush_done":
                assert message["type"] == "chunk", message
            yield
            await socket.send(json.dumps({"context_id": "held", "continue": False}))
            while not json.loads(await socket.recv())["done"]:
                pass


def tokens(text):
    """As an LLM cuts them: in mid-word, and with the space in front."""
    return re.findall(r"\s*\S{1,3}", text)


def record(scenarios):
    """Saves the named turns that `scenarios(server)` yields."""

    async def collect(server):
        return {name: turn async for name, turn in scenarios(server)}

    results, *arguments = sys.argv[1:]
    Path(results).write_bytes(pickle.dumps(asyncio.run(collect(Server(*arguments)))))
