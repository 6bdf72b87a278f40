"""Cartesia's routes."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import APIRouter, Request, Response, WebSocket
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import Field
from starlette.datastructures import Headers
from starlette.routing import Match
from starlette.types import Scope

from serve_app.api.cartesia.contexts import serve_contexts
from serve_app.api.cartesia.messages import cartesia_error
from serve_app.api.cartesia.voices import VoiceQuery, find_voice, voice_page
from serve_app.api.cartesia.whole import WholeCall
from serve_app.api.http.messages import Message, authenticate, parse, read_body, read_json
from serve_app.api.http.refusals import refusal
from serve_app.errors import RequestError
from serve_app.routing.router import Router

_API_VERSION = "2026-08-14"  # The latest that the clients in the tests ask for.
_NOT_STORED = {"Cache-Control": "no-store"}


class _Grants(Message):
    tts: bool = False


class _TokenRequest(Message):
    grants: _Grants = _Grants(tts=True)
    expires_in: int = Field(default=300, ge=0, le=3600)


class _ApiOnlyRoute(APIRoute):
    """Leaves its path to a later route, unless the caller is a client of the API."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if scope["type"] == "http" and scope["path"] == self.path:
            headers = Headers(scope=scope)
            accepted = headers.get("accept", "")
            wants_json = "application/json" in accepted and "text/html" not in accepted
            if not (wants_json or "cartesia-version" in headers):
                return Match.NONE, {}
        return super().matches(scope)


def cartesia_routes(router: Router) -> APIRouter:
    routes = APIRouter()

    @routes.post("/tts/bytes")
    async def as_bytes(request: Request) -> Response:
        return WholeCall(router, request).as_bytes()

    @routes.post("/tts/sse")
    async def as_events(request: Request) -> Response:
        return WholeCall(router, request).as_events()

    @routes.websocket("/tts/websocket")
    async def contexts(websocket: WebSocket) -> None:
        await serve_contexts(router, websocket)

    @routes.get("/voices")
    @routes.get("/voices/")  # As older SDKs ask.
    async def voices(request: Request) -> Response:
        async def page() -> dict[str, Any]:
            key = authenticate(router, request)
            return await voice_page(router, key, parse(VoiceQuery, dict(request.query_params)))

        return await _answer(page)

    @routes.get("/voices/{voice_id:path}")
    async def voice(voice_id: str, request: Request) -> Response:
        return await _answer(lambda: find_voice(router, authenticate(router, request), voice_id))

    @routes.post("/access-token")
    async def access_token(request: Request) -> Response:
        async def make() -> dict[str, Any]:
            key = authenticate(router, request, takes_token=False)
            body = await read_body(request, router.settings)
            asked = parse(_TokenRequest, read_json(body or b"{}"))
            return {"token": router.tokens.make(key, asked.expires_in, asked.grants.tts)}

        return await _answer(make)

    async def status() -> Response:
        return JSONResponse({"ok": router.is_ready, "version": _API_VERSION}, headers=_NOT_STORED)

    routes.add_api_route("/", status, route_class_override=_ApiOnlyRoute)
    return routes


async def _answer(make_body: Callable[[], Awaitable[dict[str, Any]]]) -> Response:
    try:
        return JSONResponse(await make_body(), headers=_NOT_STORED)
    except RequestError as error:
        return refusal(error, cartesia_error)
