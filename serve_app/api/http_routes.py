"""The HTTP routes: probes and status."""

from collections.abc import Callable
from typing import Any

from fastapi import FastAPI
from fastapi.responses import PlainTextResponse

from serve_app.router.router import Router


def build_routes(router: Router, describe: Callable[[], list[dict[str, Any]]]) -> FastAPI:
    app = FastAPI(openapi_url=None)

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
        return {"replicas": describe(), "models": router.describe_models()}

    return app
