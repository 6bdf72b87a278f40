"""Answers calls over Twilio Media Streams, and stops speaking when the caller speaks."""

import asyncio
import base64
import contextlib
import itertools
import json
import os
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

from firstword import AsyncClient

ADDRESS = os.environ.get("FIRSTWORD_ADDRESS", "127.0.0.1:50051")
KEY = os.environ.get("FIRSTWORD_API_KEY")
PORT = int(os.environ.get("PHONE_PORT", "8765"))
GREETING = "Thanks for calling. We open at nine, and close at six. Speak at any time to stop me."

RATE, FRAME_MS, FRAME_BYTES, SILENCE = 8000, 20, 160, b"\xff"
MARK_MS = 100  # How often the carrier says where playback is.
VOICE_MS, PAUSE_MS = 100, 600  # The sound that interrupts, and the quiet that ends it.


def is_loud(frame: bytes) -> bool:
    """Above about -40 dBFS: a μ-law byte's low bits are its level on a log scale, inverted."""
    return sum(~byte & 0x7F for byte in frame) > 20 * len(frame)


async def frames(packets: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    held = b""
    async for packet in packets:
        held += packet
        while len(held) >= FRAME_BYTES:
            yield held[:FRAME_BYTES]
            held = held[FRAME_BYTES:]
    if held:
        yield held.ljust(FRAME_BYTES, SILENCE)


class Turn:
    """One utterance, and how much of it the carrier has played."""

    _numbers = itertools.count()

    def __init__(self, client: AsyncClient, text: str) -> None:
        self.id, self.text, self.played_ms = str(next(self._numbers)), text, 0
        self.speech = client.speak(text, encoding="mulaw", sample_rate=RATE, word_timings=True)


class Call:
    def __init__(self, socket: ServerConnection, client: AsyncClient) -> None:
        self._socket, self._client, self._tasks = socket, client, asyncio.TaskGroup()
        self._stream_sid = self._unheard = ""
        self._turn: Turn | None = None
        self._loud_ms = self._quiet_ms = 0

    async def run(self) -> None:
        async with self._tasks:
            try:
                async for data in self._socket:
                    match json.loads(data):
                        case {"event": "start", "start": {"streamSid": stream_sid}}:
                            self._stream_sid = stream_sid
                            self._say(GREETING)
                        case {"event": "media", "media": {"payload": payload}}:
                            await self._listen(base64.b64decode(payload))
                        case {"event": "dtmf"}:
                            await self._interrupt()
                        case {"event": "mark", "mark": {"name": name}}:
                            self._note_played(*name.split(":"))
                        case {"event": "stop"}:
                            break
            finally:
                self._end_turn()

    def _say(self, text: str) -> None:
        self._turn = Turn(self._client, text)
        self._tasks.create_task(self._play(self._turn))

    async def _play(self, turn: Turn) -> None:
        sent_ms = 0
        async for frame in frames(turn.speech):
            if turn is not self._turn:
                return  # The rest of a packet must not follow the `clear`.
            await self._send("media", media={"payload": base64.b64encode(frame).decode()})
            sent_ms += FRAME_MS
            if sent_ms % MARK_MS == 0:
                await self._send("mark", mark={"name": f"{turn.id}:{sent_ms}:more"})
        if turn is self._turn:
            await self._send("mark", mark={"name": f"{turn.id}:{sent_ms}:last"})

    def _note_played(self, turn_id: str, played_ms: str, place: str) -> None:
        # A `clear` sends back the marks of the audio that it drops. Their turn has ended by then.
        if self._turn and self._turn.id == turn_id:
            self._turn.played_ms = int(played_ms)
            if place == "last":
                self._end_turn()

    async def _listen(self, frame: bytes) -> None:
        """An agent would give the frame to its recogniser here, and speak its LLM's answer."""
        if is_loud(frame):
            self._loud_ms, self._quiet_ms = self._loud_ms + FRAME_MS, 0
        else:
            self._loud_ms, self._quiet_ms = 0, self._quiet_ms + FRAME_MS
        if self._loud_ms >= VOICE_MS:
            await self._interrupt()
        elif self._quiet_ms >= PAUSE_MS and self._unheard:
            self._say(self._unheard)
            self._unheard = ""

    async def _interrupt(self) -> None:
        if self._turn:
            self._unheard, self._quiet_ms = self._end_turn(), 0
            await self._send("clear")

    def _end_turn(self) -> str:
        """Returns the text that the caller did not hear."""
        turn, self._turn = self._turn, None
        if not turn:
            return ""
        turn.speech.cancel()
        heard = turn.speech.heard(turn.played_ms)
        print("Heard:", heard, flush=True)  # This, and not the text, belongs in an LLM's history.
        return turn.text.removeprefix(heard).strip()

    async def _send(self, event: str, **fields: Any) -> None:
        with contextlib.suppress(ConnectionClosed):  # `run` sees the hang-up too.
            message = {"event": event, "streamSid": self._stream_sid, **fields}
            await self._socket.send(json.dumps(message))


async def main() -> None:
    async with (
        AsyncClient(ADDRESS, api_key=KEY) as client,
        serve(lambda socket: Call(socket, client).run(), "127.0.0.1", PORT) as server,
    ):
        print(f"Listening at ws://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
        await server.serve_forever()


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main())
