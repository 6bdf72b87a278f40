"""Malformed input and clients that never read, while a good stream is open beside them."""

import asyncio
import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed

from firstword.v1 import speech_pb2 as pb
from serve_app.api.cartesia.messages import Generation
from serve_app.api.http.messages import parse, read_json
from serve_app.api.openai.door import SpeechRequest
from serve_app.api.websocket.parsing import parse_request
from serve_app.config import Settings
from serve_app.errors import RequestError
from serve_app.routing.options import resolve
from tests.support.doors import http, piece, send, socket
from tests.support.fakes import CARD, heard, until
from tests.support.rig import NEVER_IDLE, echo_cluster

LONG = "One more sentence. " * 5000
STYLES = Settings().styles
NAMES = [
    *(field.name for kind in (pb.Options, pb.StreamRequest) for field in kind.DESCRIPTOR.fields),
    *Generation.model_fields,
    *SpeechRequest.model_fields,
    *["continue", "id", "container", "buffered_ms", "\ud800"],
]
leaves = (
    st.none()
    | st.booleans()
    | st.integers(-(2**70), 2**70)
    | st.floats()
    | st.text(st.characters(), max_size=5)
    | st.sampled_from(["mp3", "raw", "ENCODING_MP3", "1e999", "\ud800", 24_000, 1])
)


def objects(children):
    return st.dictionaries(st.sampled_from(NAMES), children, max_size=3)


trees = objects(
    st.recursive(leaves, lambda inner: objects(inner) | st.lists(inner, max_size=2), max_leaves=4)
)


@settings(max_examples=400)
@given((trees | trees.map(lambda tree: {"start": tree})).map(json.dumps) | st.text() | st.binary())
def test_a_parser_accepts_or_refuses_and_never_breaks(data):
    for read in (
        lambda: resolve(parse_request(data).start, {"echo": CARD}, STYLES),
        lambda: resolve(parse(Generation, read_json(data)).options(), {"echo": CARD}, STYLES),
        lambda: parse(SpeechRequest, {"input": ""} | read_json(data)),
    ):
        try:
            read()
        except RequestError as error:
            assert error.status in ("INVALID_ARGUMENT", "NOT_FOUND") and error.message.encode()


@contextlib.asynccontextmanager
async def beside_a_good_stream(**changes):
    async with echo_cluster(text=NEVER_IDLE, **changes) as rig, rig.client() as client:
        speech = client.stream()
        speech.send("Un")
        await until(lambda: rig.router.utterances)
        (good,) = rig.router.utterances
        good._timeout_s = 60
        yield rig
        speech.send("harmed.")
        speech.finalize()
        assert heard(await speech.read()) == "Unharmed."
        await rig.until_idle()


@pytest.mark.parametrize("path", ["/v1/stream", "/tts/websocket"])
async def test_malformed_and_oversized_frames(path):
    async with beside_a_good_stream() as rig:
        for frame in ["{", "[]", "[" * 100_000, '{"text":' + "9" * 5000 + "}", b"\xff\x00", ""]:
            async with socket(rig, path) as ws:
                await ws.send(frame)
                assert "JSON" in (answer := await ws.recv()) or "text frames" in answer
        async with socket(rig, path) as ws:
            with pytest.raises(ConnectionClosed):
                await ws.send("x" * 2_000_000)
                await ws.recv()


async def test_many_frames_that_inflate_a_thousandfold_cut_the_socket():
    async with beside_a_good_stream() as rig, socket(rig, "/v1/stream") as ws:
        for _ in range(20):
            ws.protocol.send_text(b'{"start": {}}' + b" " * 1_000_000)
        ws.transport.write(b"".join(ws.protocol.data_to_send()))
        await ws.wait_closed()
        assert ws.close_code == 1006


@pytest.mark.parametrize("path", ["/v1/audio/speech", "/tts/bytes"])
async def test_malformed_bodies(path):
    async with beside_a_good_stream() as rig, http(rig) as client:
        for body in [b"", b"{", b"\xff\xfe\xfd", b"[" * 100_000, b'"a"']:
            assert (await client.post(path, content=body)).status_code == 400


@pytest.mark.parametrize("path", ["/v1/audio/speech", "/v1/stream", "/tts/websocket"])
async def test_a_client_that_never_reads_gets_little_made_and_is_cut_off(path):
    async with beside_a_good_stream(stream={"timeout_s": 1}) as rig:
        if path == "/v1/audio/speech":
            body = json.dumps({"input": LONG, "response_format": "pcm"})
            _, writer = await asyncio.open_connection("127.0.0.1", rig.http_port, limit=1024)
            head = f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n"
            writer.write((head + body).encode())
            transport = writer.transport
        else:
            ws = await socket(rig, path)
            messages = [{"start": {}}, {"text": LONG}] if "v1" in path else [piece("a", LONG)]
            await send(ws, *messages)
            transport = ws.transport
        transport.pause_reading()
        await until(lambda: len(rig.router.utterances) == 2)
        await until(lambda: len(rig.router.utterances) == 1 and not rig.http._state.connections)
        assert rig.lm.num_frames < len(LONG) / 20
        transport.abort()
