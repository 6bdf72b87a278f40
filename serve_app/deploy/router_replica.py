"""A router, as Serve runs it. Serve manages its life; speech never passes through it."""

import asyncio
import contextlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from serve_app.api.grpc.server import GrpcServer
from serve_app.api.http.server import HttpServer
from serve_app.api.ports import allow_many_sockets
from serve_app.api.routes import build_routes
from serve_app.config import CanarySettings, Settings
from serve_app.deploy.collector import calm_collector
from serve_app.deploy.departures import Occupant, release_unneeded
from serve_app.deploy.directory import Directory
from serve_app.deploy.reporter import HEAD_TIMEOUT_S, REPORT_S, Reporter, repeat
from serve_app.models.base import ModelCard
from serve_app.replicas.placement import Replica, eldest_router, scraped_with
from serve_app.routing.bounds import charts_bounds
from serve_app.routing.gauges import read_gauges, start_counters
from serve_app.routing.router import Router
from serve_app.telemetry.exposition import render
from serve_app.telemetry.usage import Usage

_SEARCH_S = 0.1  # Ray's store cannot tell us of a new replica, so we look.
_FIRST_LINKS_S = 5
_DEPARTURES_S = 1
_HTTP_GRACE_S = 1
_LAST_CALLS_S = 0.25  # For calls that were on their way when their clients were sent elsewhere.


class RouterReplica:
    async def __init__(  # type: ignore[misc]
        self,
        settings: Settings,
        cards: list[ModelCard],
        canaries: Mapping[str, CanarySettings],
        sources: Mapping[str, str],
        *stages: object,
        build_id: str,
        owns_nodes: bool,
    ) -> None:
        """`stages` are handles, bound only to put the stages into this application.

        `build_id` is new at each upgrade. `owns_nodes` says that Ray's nodes run nothing else.
        """
        allow_many_sockets()
        self._directory = Directory("router")
        usage = Usage(ports={"grpc": settings.grpc_port, "http": settings.http_port})
        self._reporter = Reporter(self._directory, settings.telemetry, usage)
        secret = await self._directory.shared_secret()
        self._router, self._sources = Router(settings, cards, canaries, secret), sources
        start_counters(self._router)
        self._replicas = [self._directory.own]
        self._refreshing, self._scraping = asyncio.Lock(), asyncio.Lock()
        self._rollout_reports: dict[str, Any] = {}
        self._build_id, self._has_shared_wholeness = build_id, False
        self._grpc = GrpcServer(self._router)
        self._http = HttpServer(build_routes(self._router, self._describe, self._scrape), settings)
        calm_collector()
        # Links first: as soon as the ports are ours, calls come, and the router before us stops.
        await self._link_to_most()
        self._http.start(settings.host, settings.http_port)
        await self._grpc.start(settings.host, settings.grpc_port)
        jobs = [
            self._router.watch(),
            repeat(self._discover, lambda: REPORT_S if self._router.can_serve_all else _SEARCH_S),
            self._grpc.follow_health(),
            repeat(self._report_metrics, lambda: REPORT_S),
            repeat(self._share_wholeness, lambda: REPORT_S),
        ]
        if owns_nodes:
            jobs.append(repeat(self._release_nodes, lambda: _DEPARTURES_S))
        if self._router.releases.rollouts:
            jobs += [
                repeat(job, lambda: REPORT_S) for job in (self._swap_reports, self._sync_rollouts)
            ]
        self._tasks = list(map(asyncio.create_task, jobs))
        if settle_s := settings.router.lame_duck_s:
            # Once we return, traffic is switched to us. Load balancers must know of us by then.
            await self._router.pool.changes.until(lambda: self._router.is_ready)
            await self._grpc.refresh_health()
            await asyncio.sleep(settle_s)

    async def reconfigure(self, counts: dict[str, Any]) -> None:
        """Serve calls it with the chart's replica counts, which change in place."""
        self._router.replica_bounds = charts_bounds(counts, self._router.releases.primaries())

    async def wait_until_ready(self) -> None:
        """Until this router has a link to every replica that Serve has started."""
        await self._link_to_all()
        await self._router.pool.changes.until(lambda: self._router.can_serve_all)
        await self._grpc.refresh_health()

    async def __del__(self) -> None:
        self._router.is_leaving = True
        await self._grpc.refresh_health()
        await asyncio.sleep(self._router.settings.router.lame_duck_s)
        if self._has_successor():
            await self._http.stop_listening()  # Otherwise it stays, to answer probes.
        self._http.retire()
        await asyncio.gather(self._grpc.stop(self._router.settings.stream.drain_s), self._drain())
        await self._http.stop(_HTTP_GRACE_S)
        for task in self._tasks:
            task.cancel()
        self._router.releases.scorer.close()
        await self._router.pool.close()
        await self._reporter.stop()

    async def _drain(self) -> None:
        await asyncio.sleep(_LAST_CALLS_S)
        self._router.is_stopping = True
        await self._router.drain()

    def _has_successor(self) -> bool:
        own = self._directory.own
        peers = (r for r in self._replicas if r.stage == "router" and r.node == own.node)
        return any(peer.started_at > own.started_at for peer in peers)

    def _describe(self) -> list[dict[str, Any]]:
        rows = self._router.pool.describe()
        for row in rows:
            if row["id"] == self._directory.own.id:
                row["streams"] = self._router.num_streams
        return rows

    async def _scrape(self, is_whole_cluster: bool) -> bytes:
        own, published = self._directory.own, dict[str, Any]()
        async with self._scraping:
            with contextlib.suppress(Exception):  # Without Ray's head we have only our own.
                # Ours first, so that the next router scraped cannot show a lower count.
                await self._report_metrics()
                published = await asyncio.wait_for(self._directory.read("metrics"), HEAD_TIMEOUT_S)
            published.setdefault(own.id, self._reporter.latest)
            ids = published if is_whole_cluster else scraped_with(own, self._replicas)
            samples = [sample for key in ids for sample in published.get(key, ())]
            return await asyncio.to_thread(render, samples)

    async def _link_to_all(self) -> None:
        await self._discover()
        pool = self._router.pool
        await pool.changes.until(lambda: pool.is_linked)

    async def _link_to_most(self) -> None:
        """A frozen replica never links."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._link_to_all(), _FIRST_LINKS_S)

    async def _share_wholeness(self) -> None:
        """A first start and an upgrade wait for every model. A router that restarts must not."""
        if self._has_shared_wholeness:
            return
        is_whole = self._router.has_been_whole or self._router.can_serve_all
        if await self._directory.was_whole(self._build_id, is_whole):
            if not is_whole:
                await self._link_to_most()  # Or a fallback would answer for a model that is up.
            self._router.has_been_whole = self._has_shared_wholeness = True
            self._router.pool.changes.announce()

    async def _release_nodes(self) -> None:
        links = {link.replica.id: link for link in self._router.pool.live()}
        ready_router = self._directory.own.id if self._router.is_ready else None
        occupants = [Occupant.of(r, links.get(r.id), ready_router) for r in self._replicas]
        await asyncio.to_thread(release_unneeded, occupants)

    async def _discover(self) -> None:
        async with self._refreshing:  # Or an older list could overwrite a newer one.
            own = replace(self._directory.own, streams=self._router.num_streams)
            await self._directory.publish("replica", asdict(own))
            entries = await self._directory.read("replica")
            self._replicas = [Replica(**entry) for entry in entries.values()]
            # In a redeploy a name can stand for other weights, which must not continue our speech.
            await self._router.pool.update(
                r for r in self._replicas if r.source == self._sources.get(r.model_id, "")
            )

    async def _report_metrics(self) -> None:
        await self._reporter.publish(read_gauges(self._router))

    async def _swap_reports(self) -> None:
        rollouts = self._router.releases.rollouts
        await self._directory.publish("rollouts", {k: v.report() for k, v in rollouts.items()})
        self._rollout_reports = await self._directory.read("rollouts")
        self._rollout_reports.pop(self._directory.own.id, None)

    async def _sync_rollouts(self) -> None:
        """Apart from `_swap_reports`: the file is there even when Ray's head is not."""
        is_judge = eldest_router(self._replicas).id == self._directory.own.id
        for name, rollout in self._router.releases.rollouts.items():
            others = [report[name] for report in self._rollout_reports.values() if name in report]
            await rollout.sync(others, is_judge)
