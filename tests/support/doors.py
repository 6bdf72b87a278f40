"""Plain clients of the HTTP port."""

import base64
import json

import httpx
from websockets.asyncio.client import connect


def http(rig, **options):
    return httpx.AsyncClient(base_url=rig.url, trust_env=False, timeout=20, **options)


def socket(rig, path, **options):
    return connect(rig.url.replace("http", "ws") + path, proxy=None, max_size=None, **options)


async def send(ws, *messages):
    for message in messages:
        await ws.send(json.dumps(message))


def piece(context_id, transcript, more=False, **fields):
    """A Cartesia message, in the echo model's own format."""
    form = {"container": "raw", "encoding": "pcm_s16le", "sample_rate": 8000}
    head = {"context_id": context_id, "transcript": transcript, "continue": more}
    return head | {"model_id": "sonic-3", "output_format": form} | fields


async def until_done(ws, count=1):
    """Cartesia's messages, up to that many `done`."""
    messages = []
    while count:
        messages.append(json.loads(await ws.recv()))
        count -= messages[-1]["type"] == "done"
    return messages


def audio_of(messages, context_id):
    own = (m for m in messages if m["context_id"] == context_id and m["type"] == "chunk")
    return b"".join(base64.b64decode(m["data"]) for m in own)


async def native_turn(ws):
    """The events and the audio, up to `done` or an error."""
    events, audio = [], b""
    while not (events and {"done", "error"} & set(events[-1])):
        if isinstance(frame := await ws.recv(), bytes):
            audio += frame
        else:
            events.append(json.loads(frame))
    return events, audio
