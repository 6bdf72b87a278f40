"""WS /v1/stream: speech.proto's Stream for browsers, one utterance after another."""

import asyncio
import contextlib
import math

from fastapi import WebSocket
from google.protobuf import json_format

from firstword.v1 import speech_pb2 as pb
from serve_app.api.http.messages import authenticate, read_json
from serve_app.api.http.refusals import http_status
from serve_app.api.http.socket import Socket
from serve_app.api.requests import apply_request, open_stream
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
        if not self._turn or (self._is_over and request.WhichOneof("kind") in ("start", "resume")):
            if self._turn:
                await self._turn
            key, headers = authenticate(self._router, self._websocket), self._websocket.headers
            speech = self._speech = await open_stream(self._router, request, key, headers)
            self._turn, self._is_over = self._socket.start_turn(self._speak(speech)), False
            self._turn.add_done_callback(lambda _: speech.close())
        elif self._speech and not self._is_over:
            apply_request(request, self._speech)
            self._is_over = request.HasField("cancel")
        elif request.HasField("text"):
            raise invalid("text came after the utterance ended; send start first")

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


def parse_request(data: str | bytes) -> pb.StreamRequest:
    if isinstance(data, bytes):
        raise invalid("requests go in text frames")
    tree = read_json(data)
    if len(tree) == 1 and isinstance(text := tree.get("text"), str):
        return pb.StreamRequest(text=text)
    try:
        if isinstance(report := tree.get("playback"), dict):  # A browser's clock has fractions.
            tree["playback"] = {name: round(float(value)) for name, value in report.items()}
        return json_format.ParseDict(tree, pb.StreamRequest())
    except Exception:  # Its message may quote the text, and it lets other kinds through.
        raise invalid(f"a message is not a valid StreamRequest{_blame(tree)}") from None


def _blame(tree: dict[str, object]) -> str:
    options = tree.get("start")
    for name, value in options.items() if isinstance(options, dict) else ():
        try:
            json_format.ParseDict({name: value}, pb.Options())
        except Exception:
            return f": see option {name[:40]!r}"
    return ""
