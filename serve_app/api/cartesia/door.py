"""Cartesia's routes: a socket of many contexts, and /tts/bytes."""

import contextlib
import uuid
from functools import partial
from typing import Any, cast

from fastapi import APIRouter, Request, Response, WebSocket
from starlette.requests import HTTPConnection

from firstword.v1 import speech_pb2 as pb
from serve_app.api.cartesia.context import Context, send_failure
from serve_app.api.cartesia.messages import Generation, Piece, cartesia_error
from serve_app.api.http.aliases import translate
from serve_app.api.http.messages import authenticate, parse, read_body, read_json
from serve_app.api.http.refusals import refusal
from serve_app.api.http.socket import Socket
from serve_app.api.http.speech_response import Body, SpeechResponse
from serve_app.audio.pcm import Coding, wav_header
from serve_app.errors import RequestError, as_request_error, invalid, overloaded
from serve_app.routing.router import Router
from serve_app.utterance.utterance import Utterance

_MAX_ID_CHARS, _MAX_FAILED_IDS = 256, 4096
_MEDIA_TYPES = {"raw": "audio/pcm", "wav": "audio/wav", "mp3": "audio/mpeg"}


def cartesia_routes(router: Router) -> APIRouter:
    routes = APIRouter(prefix="/tts")

    @routes.post("/bytes")
    async def whole(request: Request) -> Response:
        timeout_s = router.settings.stream.timeout_s
        return SpeechResponse(partial(_open_whole, router, request), cartesia_error, timeout_s)

    @routes.websocket("/websocket")
    async def contexts(websocket: WebSocket) -> None:
        try:
            authenticate(router, websocket)
        except RequestError as error:
            await websocket.send_denial_response(refusal(error, cartesia_error))
            return
        async with Socket(websocket, router.settings) as socket:
            await _Contexts(router, websocket, socket).run()

    return routes


async def _admit(router: Router, connection: HTTPConnection, asked: Generation) -> Utterance:
    key, options = authenticate(router, connection), asked.options()  # Again: it may be revoked.
    await translate(router, key, options)
    return await router.open(options, key, connection.headers)


async def _open_whole(router: Router, request: Request) -> tuple[Utterance, str, Body]:
    authenticate(router, request)
    asked = parse(Generation, read_json(await read_body(request, router.settings)))
    form, header = asked.output_format, b""
    if form.container == "wav":
        header = wav_header(cast(Coding, form.encoding.removeprefix("pcm_")), form.sample_rate)

    def render(event: pb.Event) -> bytes:
        return header if event.HasField("started") else event.audio.data

    utterance = await _admit(router, request, asked)
    return utterance, asked.transcript, Body(_MEDIA_TYPES[form.container], render)


class _Contexts:
    """A bad message fails its own context, and no other."""

    def __init__(self, router: Router, websocket: WebSocket, socket: Socket) -> None:
        self._router, self._websocket, self._socket = router, websocket, socket
        self._most = router.settings.limits.max_contexts
        self._open: dict[str, Context] = {}
        # Failed in mid-turn. The rest of their text is dropped, or it would be said out of place.
        self._failed: dict[str, None] = {}
        self._last_cancelled = ""

    async def run(self) -> None:
        with contextlib.suppress(RequestError):  # The client does not read.
            async for data in self._socket.messages():
                await self._take(data)

    async def _take(self, data: str | bytes) -> None:
        context_id, tree = None, {}
        try:
            tree = read_json(data)
            context_id = _context_id(tree)
            self._route(context_id, tree)
        except Exception as error:
            if context := self._open.get(context_id or ""):
                context.expects_more &= bool(tree.get("continue"))
                context.fail(as_request_error(error))
                return
            if context_id and tree.get("continue"):
                self._drop_rest(context_id)
            await send_failure(self._socket, context_id, as_request_error(error))

    def _route(self, context_id: str, tree: dict[str, Any]) -> None:
        if tree.get("cancel"):
            self._failed.pop(context_id, None)
            if context := self._open.pop(context_id, None):
                context.cancel()
                self._last_cancelled = context_id
        elif context := self._open.get(context_id):
            context.push(parse(Piece, tree))
        elif context_id == self._last_cancelled and not str(tree.get("transcript") or "").strip():
            pass  # Its closing message, which would otherwise get a second `done`.
        elif context_id not in self._failed:
            self._start(context_id, parse(Generation, tree))
        elif not tree.get("continue"):
            del self._failed[context_id]

    def _start(self, context_id: str, first: Generation) -> None:
        if first.output_format.container != "raw":
            raise invalid("output_format.container must be raw on a socket")
        if self._socket.num_turns >= self._most:
            raise overloaded("max_streams", f"a socket may have {self._most} open contexts")
        context = Context(context_id, first, self._socket, self._router.settings.text.max_chars)
        self._open[context_id] = context

        def forget() -> None:
            if self._open.get(context_id) is context:
                del self._open[context_id]
                if context.expects_more:
                    self._drop_rest(context_id)

        admit = partial(_admit, self._router, self._websocket, first)
        self._socket.start_turn(context.run(admit, forget))

    def _drop_rest(self, context_id: str) -> None:
        self._failed[context_id] = None
        if len(self._failed) > _MAX_FAILED_IDS:
            del self._failed[next(iter(self._failed))]


def _context_id(tree: dict[str, Any]) -> str:
    context_id = tree.get("context_id") or uuid.uuid4().hex
    if not isinstance(context_id, str) or len(context_id) > _MAX_ID_CHARS:
        raise invalid(f"context_id must be a string of up to {_MAX_ID_CHARS} characters")
    return context_id
