"""examples/phone_line.py, called by a mock of the carrier's socket."""

import asyncio
import base64
import contextlib
import json
import os
import sys

import pytest
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosedError

from examples.phone_line import GREETING
from tests.support.reference import ROOT
from tests.support.rig import UNHURRIED, echo_cluster

SID = "MZ" + "0" * 32
QUIET, VOICE = b"\xff" * 160, b"\xb0\x30" * 80


class Carrier:
    """Twilio's end of a call. Its audio plays only when told to."""

    def __init__(self, socket):
        self.socket, self.num_sent = socket, 0

    async def send(self, event, **fields):
        self.num_sent += 1
        common = {"event": event, "sequenceNumber": str(self.num_sent), "streamSid": SID}
        await self.socket.send(json.dumps(common | {event: fields}))

    async def receive(self):
        message = json.loads(await self.socket.recv())
        assert message["streamSid"] == SID
        return message

    async def talk(self, frame, ms):
        for _ in range(ms // 20):
            await self.send("media", track="inbound", payload=base64.b64encode(frame).decode())

    async def play(self, ms=None):
        """That much audio, or else a whole turn, with the marks that it reaches."""
        audio = b""
        while True:
            message = await self.receive()
            if message["event"] == "media":
                frame = base64.b64decode(message["media"]["payload"])
                assert len(frame) == 160
                audio += frame
                continue
            await self.send("mark", name=(name := message["mark"]["name"]))
            if len(audio) >= 8 * ms if ms else name.endswith("last"):
                return audio

    async def clear(self):
        """Waits for one, and then sends back the marks of what it drops."""
        marks = []
        while (message := await self.receive())["event"] != "clear":
            marks += [message["mark"]] if message["event"] == "mark" else []
        for mark in marks:
            await self.send("mark", **mark)


@contextlib.asynccontextmanager
async def call(url):
    async with connect(url, proxy=None, max_queue=None) as socket:
        await socket.send(
            json.dumps({"event": "connected", "protocol": "Call", "version": "1.0.0"})
        )
        form = {"encoding": "audio/x-mulaw", "sampleRate": 8000, "channels": 1}
        carrier = Carrier(socket)
        await carrier.send("start", streamSid=SID, tracks=["inbound"], mediaFormat=form)
        yield carrier


@contextlib.asynccontextmanager
async def phone_line(address):
    variables = {"FIRSTWORD_ADDRESS": address, "PHONE_PORT": "0", "PYTHONPATH": str(ROOT)}
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        ROOT / "examples/phone_line.py",
        env=os.environ | variables,
        stdout=asyncio.subprocess.PIPE,
    )

    async def printed():
        return (await process.stdout.readline()).decode().partition(" ")[2].strip()

    try:
        yield (await printed()).split()[-1], printed
    finally:
        process.terminate()
        await process.wait()


async def test_a_caller_hears_interrupts_and_hangs_up():
    settings = UNHURRIED | {"failover": UNHURRIED["failover"] | {"wait_s": 0}}
    async with (
        echo_cluster(**settings) as rig,
        rig.client(max_retries=0) as client,
        phone_line(rig.address) as (url, printed),
    ):

        async def spoken(text):
            return await client.speak(text, encoding="mulaw", sample_rate=8000).read()

        async with call(url) as carrier:
            await carrier.talk(VOICE, 40)  # A click is no interruption.
            await carrier.talk(QUIET, 1000)
            assert await carrier.play() == await spoken(GREETING)
            assert await printed() == GREETING

        for is_key in (False, True):
            async with call(url) as carrier:
                await carrier.play(3000)
                await (carrier.send("dtmf", digit="1") if is_key else carrier.talk(VOICE, 200))
                await carrier.clear()
                heard = await printed()
                assert heard.startswith("Thanks for calling.") and "Speak" not in heard
                await carrier.talk(QUIET, 600)
                rest = GREETING.removeprefix(heard).strip()
                assert await carrier.play() == await spoken(rest)  # And nothing from before.
                assert await printed() == rest

        async with call(url) as carrier:
            await carrier.play(100)
            await carrier.send("stop")
            assert await printed() == ""
        await rig.until_idle()

        await rig.stop_router()
        with pytest.raises(ConnectionClosedError):  # The carrier can then play its own apology.
            async with call(url) as carrier:
                await carrier.play()
