"""The classes that Serve runs. Serve manages their lives; speech never passes through it."""

import asyncio
import logging
from dataclasses import replace
from functools import partial
from typing import Any

from serve_app.api.grpc_door import GrpcDoor
from serve_app.api.http_door import HttpDoor, build_routes
from serve_app.config import Settings, Stage
from serve_app.deploy.directory import Directory
from serve_app.models.base import EngineOptions, ModelCard
from serve_app.router.router import Router
from serve_app.stages.build import build_runner
from serve_app.stages.server import StageServer

STOP_GRACE_S = 10
_DISCOVERY_S = 0.5
_POLL_S = 0.05


class StageReplica:
    async def __init__(  # type: ignore[misc]
        self, source: str, card: ModelCard, stage: Stage, options: EngineOptions
    ) -> None:
        self._server = StageServer(partial(build_runner, source, card, stage, options))
        directory = Directory(stage, card.name)
        address = await self._server.start(directory.node)
        await asyncio.to_thread(directory.publish, replace(directory.own, address=address))

    async def check_health(self) -> None:
        if not self._server.is_alive:
            raise RuntimeError("the engine has stopped")

    async def __del__(self) -> None:
        while self._server.is_alive and self._server.load.streams:  # Serve bounds the wait.
            await asyncio.sleep(_POLL_S)


class RouterReplica:
    async def __init__(  # type: ignore[misc]
        self, settings: Settings, cards: list[ModelCard], *stages: object
    ) -> None:
        """`stages` are handles, bound only to put the stages into this application."""
        self._router = Router(settings, cards)
        self._directory = Directory("router")
        self._refreshing = asyncio.Lock()
        self._grpc = GrpcDoor(self._router)
        self._http = HttpDoor(build_routes(self._router, self._describe))
        self._http.start(settings.host, settings.http_port, shared=settings.router.replicas > 1)
        await self._grpc.start(settings.host, settings.grpc_port)
        self._discovery = asyncio.create_task(self._discover())

    async def wait_until_ready(self) -> None:
        """Until this router has a link to every replica that Serve has started."""
        await self._refresh()
        while not (self._router.is_ready and self._router.pool.is_linked):
            await asyncio.sleep(_POLL_S)
        await self._grpc.refresh_health()

    async def __del__(self) -> None:
        self._router.is_stopping = True
        await self._grpc.stop(STOP_GRACE_S)
        await self._http.stop()
        self._discovery.cancel()
        await self._router.pool.update([])

    def _describe(self) -> list[dict[str, Any]]:
        rows = self._router.pool.describe()
        for row in rows:
            if row["id"] == self._directory.own.id:
                row["streams"] = len(self._router.utterances)
        return rows

    async def _discover(self) -> None:
        while True:
            try:
                await self._refresh()
            except Exception as error:  # The links that we have go on working.
                logging.getLogger("firstword").warning("cannot list the replicas: %s", error)
            await self._grpc.refresh_health()
            await asyncio.sleep(_DISCOVERY_S if self._router.is_ready else 2 * _POLL_S)

    async def _refresh(self) -> None:
        async with self._refreshing:  # Or an older list could overwrite a newer one.
            own = replace(self._directory.own, streams=len(self._router.utterances))
            await asyncio.to_thread(self._directory.publish, own)
            await self._router.pool.update(await asyncio.to_thread(self._directory.read))
