"""WS /v1/stream: speech.proto's Stream for browsers, one utterance after another."""

import asyncio
import contextlib
import math

from fastapi import WebSocket
from google.protobuf import json_format

from firstword.v1 import speech_pb2 as pb
from serve_app.api.http.messages import authenticate
from serve_app.api.http.refusals import http_status
from serve_app.api.http.socket import Socket
from serve_app.api.http.speech_response import EMPTY_TURN_S
from serve_app.api.requests import apply_request, open_stream
from serve_app.api.websocket.parsing import parse_request
from serve_app.errors import RequestError, as_request_error, invalid
from serve_app.routing.router import Router
from serve_app.utterance.utterance import Utterance

_POLICY_VIOLATION, _SERVER_ERROR, _TRY_AGAIN_LATER = 1008, 1011, 1013


async def serve_stream(router: Router, websocket: WebSocket) -> None:
    # Accepted even with a wrong key, since a browser cannot see why a handshake failed.
    async with Socket(websocket, router.settings) as socket:
        await _Conversation(router, websocket, socket).run()


class _Conversation:
    def __init__(self, router: Router, websocket: WebSocket, socket: Socket) -> None:
        self._router, self._websocket, self._socket = router, websocket, socket
        self._speech: Utterance | None = None
        self._turn: asyncio.Task[None] | None = None
        self._is_over = False  # The turn was cancelled, or its last event is on its way.
        self._is_cancelled = self._has_text = False

    async def run(self) -> None:
        try:
            authenticate(self._router, self._websocket)
            async for data in self._socket.messages():
                await self._take(parse_request(data))
        except Exception as error:
            failure = as_request_error(error)
            if self._speech:
                self._speech.fail(failure)
            if self._turn:
                self._turn.cancel()
            await self._fail(failure)

    async def _take(self, request: pb.StreamRequest) -> None:
        kind = request.WhichOneof("kind")
        self._is_cancelled |= kind == "cancel"
        if self._speech and not self._is_over:
            self._apply(request, self._speech)
        elif kind in ("start", "resume"):
            await self._begin(request)
        elif self._is_cancelled or kind == "playback":
            return  # An LLM's tokens and a player's reports go on for a moment.
        elif not self._turn:
            raise invalid("the first message must be start")
        elif kind == "text":
            raise invalid("text came after the utterance ended; send start first")

    async def _begin(self, request: pb.StreamRequest) -> None:
        if self._turn:
            await self._turn
        key, headers = authenticate(self._router, self._websocket), self._websocket.headers
        speech = self._speech = await open_stream(self._router, request, key, headers)
        self._is_over = self._is_cancelled = self._has_text = False
        self._turn = self._socket.start_turn(self._speak(speech))
        self._turn.add_done_callback(lambda _: speech.close())

    def _apply(self, request: pb.StreamRequest, speech: Utterance) -> None:
        self._has_text |= bool(request.text.strip())
        self._is_over = self._is_cancelled
        if request.HasField("finalize"):
            speech.finalize(if_empty_s=EMPTY_TURN_S * self._has_text)
        else:
            apply_request(request, speech)

    async def _speak(self, speech: Utterance) -> None:
        is_timed = False
        try:
            async for event in speech.events():
                self._is_over |= event.HasField("done")
                if event.HasField("checkpoint"):  # By itself, since audio goes as bare bytes.
                    await self._send(pb.Event(checkpoint=event.checkpoint))
                    event.ClearField("checkpoint")
                if not event.HasField("audio"):
                    await self._send(event)
                elif data := event.audio.data:
                    await self._socket.send(data)
                    if not is_timed and speech.first_packet:
                        is_timed = True
                        await self._send(pb.Event(first_packet=speech.first_packet))
        except Exception as error:
            await self._fail(as_request_error(error))

    async def _send(self, event: pb.Event) -> None:
        tree = json_format.MessageToDict(event, always_print_fields_with_no_presence=True)
        await self._socket.send(tree)

    async def _fail(self, error: RequestError) -> None:
        wait_ms = math.ceil(1000 * (error.retry_after_s or 0))
        told = pb.Error(status=error.status, message=error.message, retry_after_ms=wait_ms)
        with contextlib.suppress(RequestError):
            await self._send(pb.Event(error=told))
        code = _POLICY_VIOLATION if http_status(error) < 500 else _SERVER_ERROR
        await self._socket.close(_TRY_AGAIN_LATER if wait_ms else code)
