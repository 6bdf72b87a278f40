"""The HTTP port: probes and status."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from fastapi import FastAPI
from fastapi.responses import PlainTextResponse

from serve_app.api.ports import listen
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
        return {"replicas": describe()}

    return app


class HttpDoor(uvicorn.Server):
    def __init__(self, routes: FastAPI) -> None:
        super().__init__(uvicorn.Config(routes, log_config=None, access_log=False, lifespan="off"))

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Signals belong to the replica's process.

    def start(self, host: str, port: int, shared: bool) -> None:
        self._task = asyncio.create_task(self.serve([listen(host, port, shared)]))

    async def stop(self) -> None:
        self.should_exit = True
        await self._task
