"""The HTTP routes: probes, status, metrics and rollouts, and the doors."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

from fastapi import FastAPI, Request, WebSocket
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException

from serve_app.api.cartesia.door import cartesia_routes
from serve_app.api.http.messages import authenticate_bearer_first
from serve_app.api.http.origins import OriginGuard, is_proxied
from serve_app.api.http.refusals import openai_error, refusal
from serve_app.api.openai.door import openai_routes
from serve_app.api.playground.routes import playground_routes
from serve_app.api.voice_routes import voice_routes
from serve_app.api.websocket.door import serve_stream
from serve_app.errors import RequestError, SetupError, Status, quote
from serve_app.rollout.decision import State
from serve_app.routing.router import Router


def build_routes(
    router: Router,
    describe: Callable[[], list[dict[str, Any]]],
    scrape: Callable[[bool], Awaitable[bytes]],
) -> FastAPI:
    """`scrape` is told whether to cover the whole cluster."""
    app = FastAPI(openapi_url=None)
    for routes in (openai_routes, cartesia_routes, voice_routes):
        app.include_router(routes(router))
    app.include_router(playground_routes())
    if (origins := router.settings.auth.allowed_origins) is not None:
        app.add_middleware(OriginGuard, allowed=origins)

    @app.exception_handler(RequestError)
    async def explain(request: Request, error: RequestError) -> Response:
        return refusal(error)

    @app.exception_handler(HTTPException)
    async def explain_route(request: Request, error: HTTPException) -> Response:
        status = Status.NOT_FOUND if error.status_code == 404 else Status.INVALID_ARGUMENT
        body = openai_error(RequestError(status, error.detail))
        return JSONResponse(body, error.status_code, error.headers)

    @app.websocket("/v1/stream")
    async def stream(websocket: WebSocket) -> None:
        await serve_stream(router, websocket)

    @app.get("/healthz")
    async def healthz() -> PlainTextResponse:
        return PlainTextResponse("ok\n")

    @app.get("/readyz")
    async def readyz() -> PlainTextResponse:
        if router.is_ready:
            return PlainTextResponse("ready\n")
        return PlainTextResponse("not ready\n", 503, {"Retry-After": "1"})

    @app.get("/v1/status")
    async def status() -> dict[str, Any]:
        return {
            "replicas": describe(),
            "models": router.describe_models(),
            "listener_room": router.room.recent(),
        }

    @app.get("/metrics")
    async def metrics(scope: Literal["own", "cluster"] = "own") -> Response:
        return Response(await scrape(scope == "cluster"), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/v1/rollouts")
    async def rollouts() -> dict[str, Any]:
        return {"rollouts": [rollout.describe() for rollout in router.releases.rollouts.values()]}

    # PUT, which a web page cannot send to another site unasked.
    @app.put("/v1/rollouts/{model:path}")
    async def decide(model: str, state: State, request: Request) -> dict[str, Any]:
        _require_operator(router, request)
        if not (rollout := router.releases.rollouts.get(model)):
            known = ", ".join(router.releases.rollouts) or "none"
            message = f"model {quote(model)} has no canary; those that have: {known}"
            raise RequestError(Status.NOT_FOUND, message)
        if not router.pool.can_serve(
            (rollout.canary if state == "promoted" else rollout.stable).id
        ):
            raise RequestError(Status.UNAVAILABLE, "the version that would answer has no replica")
        try:
            await rollout.decide(state, "by an operator")
        except SetupError as error:
            message = f"it is in effect, but a restart may lose it: {error}"
            raise RequestError(Status.INTERNAL, message) from None
        return {"rollouts": [rollout.describe()]}

    return app


def _require_operator(router: Router, request: Request) -> None:
    if key := authenticate_bearer_first(router, request):
        if not key.admin:
            raise RequestError(Status.PERMISSION_DENIED, "this needs a key with `admin: true`")
        return
    if "origin" in request.headers and router.settings.auth.allowed_origins is not None:
        raise RequestError(Status.PERMISSION_DENIED, "a web page needs a key with `admin: true`")
    is_local = request.client and request.client.host in ("127.0.0.1", "::1")
    if is_proxied(request.headers) or not is_local:
        message = "with no auth.keys_file, this is allowed only from the router's own machine"
        raise RequestError(Status.PERMISSION_DENIED, message)
