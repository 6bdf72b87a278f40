"""Cartesia's socket, which carries many contexts."""

import contextlib
import uuid
from functools import partial
from typing import Any

from fastapi import WebSocket

from serve_app.api.cartesia.context import Context, send_failure
from serve_app.api.cartesia.messages import MAX_ID_CHARS, Generation, Piece, cartesia_error
from serve_app.api.http.aliases import translate
from serve_app.api.http.messages import authenticate, parse, read_json
from serve_app.api.http.refusals import refusal
from serve_app.api.http.socket import Socket
from serve_app.errors import RequestError, as_request_error, invalid, overloaded
from serve_app.routing.router import Router
from serve_app.utterance.utterance import Utterance

_MAX_FAILED_IDS = 4096


async def serve_contexts(router: Router, websocket: WebSocket) -> None:
    try:
        authenticate(router, websocket)
    except RequestError as error:
        await websocket.send_denial_response(refusal(error, cartesia_error))
        return
    async with Socket(websocket, router.settings) as socket:
        await _Contexts(router, websocket, socket).run()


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

        self._socket.start_turn(context.run(partial(self._admit, first), forget))

    async def _admit(self, first: Generation) -> Utterance:
        key = authenticate(self._router, self._websocket)  # Again: it may have ended since.
        options = first.options()
        await translate(self._router, key, options)
        return await self._router.open(options, key, self._websocket.headers)

    def _drop_rest(self, context_id: str) -> None:
        self._failed[context_id] = None
        if len(self._failed) > _MAX_FAILED_IDS:
            del self._failed[next(iter(self._failed))]


def _context_id(tree: dict[str, Any]) -> str:
    context_id = tree.get("context_id") or uuid.uuid4().hex
    if not isinstance(context_id, str) or len(context_id) > MAX_ID_CHARS:
        raise invalid(f"context_id must be a string of up to {MAX_ID_CHARS} characters")
    return context_id
