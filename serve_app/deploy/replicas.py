"""The classes that Serve runs. Serve manages their lives; speech never passes through it."""

import asyncio
import contextlib
import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import ray

from serve_app.api.grpc_server import GrpcServer
from serve_app.api.http_routes import build_routes
from serve_app.api.http_server import HttpServer
from serve_app.config import Settings, Stage
from serve_app.deploy import scaling
from serve_app.deploy.directory import Directory
from serve_app.deploy.resources import num_allowed_cores
from serve_app.models.base import EngineOptions, ModelCard
from serve_app.router.router import Router
from serve_app.stages.build import build_runner
from serve_app.stages.server import StageServer

_DISCOVERY_S = 0.5
_POLL_S = 0.05
_FIRST_LINKS_S = 5
_STALLS_BEFORE_RESTART = 3
_HTTP_GRACE_S = 1


class StageReplica:
    async def __init__(  # type: ignore[misc]
        self, settings: Settings, source: str, card: ModelCard, stage: Stage, options: EngineOptions
    ) -> None:
        self._settings = settings
        build = partial(build_runner, source, card, stage, options)
        self._server = StageServer(build, settings.admission)
        directory = Directory(stage, card.name)
        gpus = ray.get_gpu_ids()
        entry = replace(
            directory.own,
            address=await self._server.start(directory.node),
            token=self._server.token,
            source=source,
            device=f"{directory.node}/{gpus[0] if gpus else 'cpu'}",
            device_share=1 if gpus else min(1, options.threads / num_allowed_cores()),
            is_on_gpu=bool(gpus),
        )
        await asyncio.to_thread(directory.publish, entry)

    async def check_health(self) -> None:
        if not self._server.is_alive:
            raise RuntimeError("the engine has stopped")
        if self._server.step_age_s > _STALLS_BEFORE_RESTART * self._settings.failover.stall_s:
            raise RuntimeError("the engine is stuck in a step")

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return {scaling.METRIC: self._server.admission.pressure}

    async def __del__(self) -> None:
        await self._server.drain(self._settings.stream.drain_s)


class RouterReplica:
    async def __init__(  # type: ignore[misc]
        self,
        settings: Settings,
        cards: list[ModelCard],
        sources: Mapping[str, str],
        *stages: object,
    ) -> None:
        """`stages` are handles, bound only to put the stages into this application."""
        self._router, self._sources = Router(settings, cards), sources
        self._directory = Directory("router")
        self._refreshing = asyncio.Lock()
        self._grpc = GrpcServer(self._router)
        self._http = HttpServer(build_routes(self._router, self._describe), settings)
        # Links first: as soon as the ports are ours, calls come, and the router before us stops.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._link_to_all(), _FIRST_LINKS_S)
        self._http.start(settings.host, settings.http_port)
        await self._grpc.start(settings.host, settings.grpc_port)
        self._tasks = [asyncio.create_task(job()) for job in (self._discover, self._router.lag.run)]

    async def wait_until_ready(self) -> None:
        """Until this router has a link to every replica that Serve has started."""
        await self._link_to_all()
        while not self._router.can_serve_all:
            await asyncio.sleep(_POLL_S)
        await self._grpc.refresh_health()

    async def __del__(self) -> None:
        self._router.is_stopping = True
        await self._grpc.stop()
        await self._http.stop(_HTTP_GRACE_S)
        for task in self._tasks:
            task.cancel()
        await self._router.pool.close()

    def _describe(self) -> list[dict[str, Any]]:
        rows = self._router.pool.describe()
        for row in rows:
            if row["id"] == self._directory.own.id:
                row["streams"] = len(self._router.utterances)
        return rows

    async def _link_to_all(self) -> None:
        await self._refresh()
        while not self._router.pool.is_linked:
            await asyncio.sleep(_POLL_S)

    async def _discover(self) -> None:
        while True:
            await self._grpc.refresh_health()
            await asyncio.sleep(_DISCOVERY_S if self._router.can_serve_all else 2 * _POLL_S)
            try:
                await self._refresh()
            except Exception as error:  # The links that we have go on working.
                logging.getLogger("firstword").warning("cannot list the replicas: %s", error)

    async def _refresh(self) -> None:
        async with self._refreshing:  # Or an older list could overwrite a newer one.
            own = replace(self._directory.own, streams=len(self._router.utterances))
            await asyncio.to_thread(self._directory.publish, own)
            replicas = await asyncio.to_thread(self._directory.read)
            # In a redeploy a name can stand for other weights, which must not continue our speech.
            await self._router.pool.update(
                r for r in replicas if r.source == self._sources.get(r.model, "")
            )
