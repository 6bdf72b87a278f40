"""An utterance as an HTTP response: streamed, or as a whole file."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from fastapi import Response
from starlette.types import Message, Receive, Scope, Send

from firstword.v1 import speech_pb2 as pb
from serve_app.api.http.refusals import Explain, refusal
from serve_app.audio.compressed import FORMATS
from serve_app.audio.files import AudioFile, start_file
from serve_app.audio.pcm import Coding
from serve_app.errors import RequestError, Status, as_request_error
from serve_app.routing.options import choose_rate
from serve_app.utterance.request import codec_name
from serve_app.utterance.utterance import Utterance

# Voice agents send a sentence at a time, and take an answer with no audio for a failure.
EMPTY_TURN_S = 0.1
_MEMORY_BYTES, _PIECE_BYTES = 2**20, 2**16  # A longer file waits on disk.


@dataclass(frozen=True)
class Body:
    media_type: str
    render: Callable[[pb.Event], bytes]
    render_failure: Callable[[RequestError], bytes] = lambda error: b""
    start_file: Callable[[BinaryIO], AudioFile] | None = None  # If it is sent once it is whole.


def whole_file(options: pb.Options, media_type: str, is_wav: bool = False) -> Body:
    """Call it before the utterance is opened. It has the options ask for bare samples."""
    kind = "wav" if is_wav else codec_name(options.encoding)
    rate = choose_rate(options.sample_rate, options.encoding, options.sample_rate)
    if codec_name(options.encoding) in ("wav", *FORMATS):
        options.encoding = pb.ENCODING_PCM_S16LE
    coding = cast(Coding, codec_name(options.encoding).removeprefix("pcm_"))
    start = partial(start_file, kind=kind, rate=rate, coding=coding)
    return Body(media_type, lambda event: event.audio.data, start_file=start)


Opener = Callable[[], Awaitable[tuple[Utterance, str, Body]]]  # The string is the text.


class SpeechResponse(Response):
    """The 200 waits for the first audio. A failure after it cuts the connection."""

    def __init__(self, open_speech: Opener, explain: Explain, timeout_s: float) -> None:
        super().__init__()
        self._open_speech, self._explain, self._timeout_s = open_speech, explain, timeout_s
        self._has_started = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            utterance, text, body = await self._open_speech()
        except Exception as error:
            await refusal(as_request_error(error), self._explain)(scope, receive, send)
            return
        watcher = asyncio.create_task(_cancel_on_disconnect(receive, utterance))
        try:
            utterance.push_text(text)
            utterance.finalize(if_empty_s=EMPTY_TURN_S if text.strip() else None)
            await (self._send_whole if body.start_file else self._stream)(utterance, body, send)
        except Exception as error:
            utterance.fail(failure := as_request_error(error))
            if not self._has_started:
                await refusal(failure, self._explain)(scope, receive, send)
                return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(send(_piece(body.render_failure(failure))), 1)
            scope["state"]["transport"].abort()
            await watcher
        finally:
            watcher.cancel()
            utterance.close()

    async def _stream(self, utterance: Utterance, body: Body, send: Send) -> None:
        held = b""
        async for event in utterance.events():
            held += body.render(event)
            if event.HasField("audio") and not self._has_started:
                await self._start(utterance, body, send)
            if held and self._has_started:
                await self._send(send, _piece(held))
                held = b""
        await self._send(send, {"type": "http.response.body"})

    async def _send_whole(self, utterance: Utterance, body: Body, send: Send) -> None:
        assert body.start_file
        with SpooledTemporaryFile(_MEMORY_BYTES) as spool:
            with body.start_file(cast(BinaryIO, spool)) as file:
                async for event in utterance.events():
                    file.write(body.render(event))
            await self._start(utterance, body, send, length=spool.seek(0, os.SEEK_END))
            spool.seek(0)
            while data := spool.read(_PIECE_BYTES):
                await self._send(send, _piece(data))
                await asyncio.sleep(0)  # A quick reader would hold the event loop.
        await self._send(send, {"type": "http.response.body"})

    async def _start(self, utterance: Utterance, body: Body, send: Send, length: int = -1) -> None:
        self._has_started = True
        headers = [
            (b"content-type", body.media_type.encode()),
            (b"x-request-id", utterance.call.id.encode()),
            (b"cache-control", b"no-store"),
            (b"x-accel-buffering", b"no"),  # Or nginx would collect the stream.
        ]
        headers += [(b"content-length", b"%d" % length)] if length >= 0 else []
        await send({"type": "http.response.start", "status": 200, "headers": headers})

    async def _send(self, send: Send, message: Message) -> None:
        try:
            async with asyncio.timeout(self._timeout_s):
                await send(message)
        except TimeoutError:
            raise RequestError(Status.DEADLINE_EXCEEDED, "the audio was not read") from None


def _piece(data: bytes) -> Message:
    return {"type": "http.response.body", "body": data, "more_body": True}


async def _cancel_on_disconnect(receive: Receive, utterance: Utterance) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    utterance.cancel()
