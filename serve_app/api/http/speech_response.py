"""An utterance as a streaming HTTP response."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from fastapi import Response
from starlette.types import Message, Receive, Scope, Send

from firstword.v1 import speech_pb2 as pb
from serve_app.api.http.refusals import Explain, refusal
from serve_app.errors import RequestError, Status, as_request_error
from serve_app.utterance.utterance import Utterance

# Voice agents send a sentence at a time, and take an answer with no audio for a failure.
EMPTY_TURN_S = 0.1


@dataclass(frozen=True)
class Body:
    media_type: str
    render: Callable[[pb.Event], bytes]
    render_failure: Callable[[RequestError], bytes] = lambda error: b""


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
            await self._stream(utterance, body, send)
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
                self._has_started = True
                headers = [
                    (b"content-type", body.media_type.encode()),
                    (b"x-request-id", utterance.call.id.encode()),
                    (b"cache-control", b"no-store"),
                    (b"x-accel-buffering", b"no"),  # Or nginx would collect the stream.
                ]
                await send({"type": "http.response.start", "status": 200, "headers": headers})
            if held and self._has_started:
                await self._send(send, _piece(held))
                held = b""
        await self._send(send, {"type": "http.response.body"})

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
