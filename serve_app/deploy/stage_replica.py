"""An LM or a decoder, as Serve runs it. Serve manages its life; speech never passes through it."""

import asyncio
import time
from dataclasses import asdict, replace
from functools import partial

import ray

from serve_app.config import Settings, Stage
from serve_app.deploy import scaling
from serve_app.deploy.collector import calm_collector
from serve_app.deploy.directory import Directory
from serve_app.deploy.readiness import Presence
from serve_app.deploy.reporter import REPORT_S, Reporter, repeat
from serve_app.deploy.resources import num_allowed_cores, used_memory_share
from serve_app.models.base import EngineOptions, ModelCard
from serve_app.stages.build import build_runner
from serve_app.stages.server import StageServer
from serve_app.telemetry.usage import Usage

_STALLS_BEFORE_RESTART = 3
_FIRST_LINKS_S = 10  # A router that is frozen, or serves other weights, never links.


class StageReplica:
    async def __init__(  # type: ignore[misc]
        self, settings: Settings, source: str, card: ModelCard, stage: Stage, options: EngineOptions
    ) -> None:
        self._settings = settings
        directory = Directory(stage, card.name, card.version)
        self._presence = Presence(directory.own.id)
        gpu = next(map(str, ray.get_gpu_ids()), None)
        self._reporter = Reporter(directory, settings.telemetry, Usage(gpu))
        build = partial(build_runner, source, card, stage, options)
        self._server = StageServer(stage, build, settings.admission)
        entry = replace(
            directory.own,
            address=await self._server.start(directory.node),
            token=self._server.token,
            source=source,
            device=f"{directory.node}/{gpu or 'cpu'}",
            device_share=1 if gpu else min(1, options.threads / num_allowed_cores()),
            is_on_gpu=gpu is not None,
            runs_on=self._server.runs_on,
        )
        calm_collector()
        await directory.publish("replica", asdict(entry))
        await self._wait_for_routers(directory)
        self._presence.set_warm()
        self._reporting = asyncio.create_task(repeat(self._report_metrics, lambda: REPORT_S))

    async def check_health(self) -> None:
        if not self._server.is_alive:
            raise RuntimeError("the engine has stopped")
        if self._server.step_age_s > _STALLS_BEFORE_RESTART * self._settings.failover.stall_s:
            raise RuntimeError("the engine is stuck in a step")

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return {scaling.METRIC: self._server.admission.pressure}

    async def __del__(self) -> None:
        self._presence.leave()
        await self._server.drain(self._settings.stream.drain_s)
        self._reporting.cancel()
        await self._reporter.stop()

    async def _wait_for_routers(self, directory: Directory) -> None:
        """Once we have started, Serve drains the replica that we replace."""
        deadline, num_awaited = time.monotonic() + _FIRST_LINKS_S, 0
        while (left_s := deadline - time.monotonic()) > 0:
            # Counted again after each wait: a link may be that of a router that has just come.
            peers = (await directory.read("replica")).values()
            if (num_routers := sum(peer["stage"] == "router" for peer in peers)) <= num_awaited:
                return
            num_awaited = num_routers
            await self._server.wait_for_links(num_routers, left_s)

    async def _report_metrics(self) -> None:
        self._server.record_steps()
        self._server.note_memory(await asyncio.to_thread(used_memory_share))
        await self._reporter.publish(self._server.read_gauges())
