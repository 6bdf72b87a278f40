"""A replica's telemetry, and its metrics' way to whichever router is scraped."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable

from serve_app.config import TelemetrySettings
from serve_app.deploy.directory import Directory
from serve_app.telemetry.exposition import Sample
from serve_app.telemetry.logs import log, start_logging
from serve_app.telemetry.metrics import Reading, metrics
from serve_app.telemetry.setup import Telemetry
from serve_app.telemetry.usage import Usage

REPORT_S = 0.5
HEAD_TIMEOUT_S = 2
_USAGE_S = 2


class Reporter:
    def __init__(self, directory: Directory, settings: TelemetrySettings, usage: Usage) -> None:
        own = directory.own
        identity = {"stage": own.stage, "replica": own.id}
        identity |= {"model": own.model, "version": own.version} if own.model else {}
        start_logging(settings, identity)
        self._directory, self._usage, self._telemetry = directory, usage, Telemetry(identity)
        self._used: list[Reading] = []
        self._used_at = 0.0
        self._collecting = asyncio.Lock()  # Or older counts could overwrite newer ones.
        self.latest: list[Sample] = []

    async def publish(self, gauges: Iterable[Reading]) -> None:
        """`latest` is fresh even if Ray's head does not answer in time."""
        async with self._collecting:
            await asyncio.to_thread(self._collect, list(gauges))
        await asyncio.wait_for(self._directory.publish("metrics", self.latest), HEAD_TIMEOUT_S)

    async def stop(self) -> None:
        await asyncio.to_thread(self._telemetry.stop)

    def _collect(self, readings: list[Reading]) -> None:
        if time.monotonic() - self._used_at > _USAGE_S:
            self._used, self._used_at = list(self._usage.read()), time.monotonic()
        metrics.set_gauges(readings + self._used)
        self.latest = self._telemetry.snapshot()


async def repeat(job: Callable[[], Awaitable[None]], pause_s: Callable[[], float]) -> None:
    """For jobs that need Ray's head: speech goes on without it."""
    has_failed = False
    while True:
        try:
            await job()
            has_failed = False
        except Exception as error:
            if not has_failed:
                log(logging.WARNING, f"{job.__name__.strip('_')} failed: {error!r}")
            has_failed = True
        await asyncio.sleep(pause_s())
