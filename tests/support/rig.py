"""The real router, ports, links and stage servers in one process, around the echo model."""

import asyncio
import contextlib
import functools
import itertools
import threading
import time
from dataclasses import dataclass, replace

from firstword import AsyncClient
from serve_app.api.grpc.server import GrpcServer
from serve_app.api.http.server import HttpServer
from serve_app.api.routes import build_routes
from serve_app.config import STAGES, CanarySettings, Settings
from serve_app.models.base import EngineOptions
from serve_app.replicas.placement import Replica
from serve_app.routing.router import Router
from serve_app.stages.load import Cost, CostModel
from serve_app.stages.runner import StageRunner
from serve_app.stages.scheduler import scheduler_for
from serve_app.stages.server import StageServer
from tests.support.downloads import piper_voice
from tests.support.fakes import CARD, EchoDecoder, EchoLm, until
from tests.support.ports import free_ports

NEVER_IDLE = {"idle_ms": 60_000}
# For the lane that runs at the lowest priority, where a step can take many seconds.
UNHURRIED = {
    "text": {"idle_ms": 1_000_000},
    "stream": {"timeout_s": 1000},
    "admission": {"max_rtf": None},
    "failover": {"ping_timeout_ms": 1_000_000, "stall_s": 1000, "wait_s": 1000},
    "limits": {"handshake_s": 1000},
}


class FixedCosts(CostModel):
    """So that a test's limits do not depend on this machine's speed."""

    cost = Cost()


@dataclass(eq=False)
class Stage:
    replica: Replica
    engine: EchoLm
    server: StageServer

    @property
    def num_seats(self):
        return self.server.admission.num_seats

    async def kill(self):
        await self.server.stop()
        getattr(self.engine, "live", set()).clear()

    def freeze(self):
        """Its links stay open and say nothing."""
        self.server._heartbeat.cancel()
        self.server._deliver = lambda *args: None


def _in_turn(step, lock):
    def locked():
        with lock:
            return step()

    return locked


class Rig:
    def __init__(self, settings, cards, canaries):
        self.settings, self.cards, self.canaries = settings, cards, canaries
        self.stages, self.routers, self.addresses = [], [], []
        self._numbers, self._ports, self._jobs = itertools.count(), [], []
        self.http = self.http_port = None
        self._locks = {}  # Replicas may share a real engine, which is made for one thread.

    router = property(lambda self: self.routers[0])
    address = property(lambda self: self.addresses[0])
    url = property(lambda self: f"http://127.0.0.1:{self.http_port}")
    lm = property(lambda self: self.of("lm")[0].engine)
    decoder = property(lambda self: self.of("decoder")[0].engine)

    def of(self, stage, model=CARD.name):
        return [s for s in self.stages if (s.replica.stage, s.replica.model_id) == (stage, model)]

    def busy(self, stage):
        (found,) = [s for s in self.of(stage) if s.engine.live]
        return found

    def client(self, router=0, **options):
        return AsyncClient(self.addresses[router], **{"max_retries": 0} | options)

    async def add_stage(
        self, stage, model=CARD.name, max_streams=16, rtf=0.0, device=None, engine=None
    ):
        """`rtf` is what each stream adds."""
        engine = engine or (EchoLm if stage == "lm" else EchoDecoder)(max_streams)
        costs, card = FixedCosts(), self.cards[0]
        costs.cost = Cost(0, rtf, step_s=0.5)
        runner = StageRunner(
            engine,
            scheduler_for(stage, card.decoder),
            card.frame_s,
            time.monotonic,
            costs,
            lambda: None,
        )
        runner.step = _in_turn(runner.step, self._locks.setdefault(engine, threading.Lock()))
        server = StageServer(stage, lambda: runner, self.settings.admission)
        name, address = f"{stage}-{next(self._numbers)}", await server.start("127.0.0.1")
        model, _, version = model.partition("@")
        where = {"device": device or name, "version": version}
        replica = Replica(stage, name, model, "", 0, address, server.token, **where)
        self.stages.append(Stage(replica, engine, server))
        for router in self.routers:
            await self._link(router)
        return self.stages[-1]

    async def add_router(self, port=None):
        router = Router(self.settings, self.cards, self.canaries, b"secret")
        port = port or free_ports(1)[0]
        self.routers.append(router)
        if router._keys:  # Not the lag too, or a busy machine would refuse calls.
            self._jobs.append(asyncio.create_task(router._keys.follow()))
        await self._link(router)
        self._ports.append(GrpcServer(router))
        await self._ports[-1].start("127.0.0.1", port)
        self.addresses.append(f"127.0.0.1:{port}")
        if not self.http:
            (self.http_port,) = free_ports(1)
            await self.restart_http()

    async def stop_router(self, is_draining=False):
        router, _ = self.routers.pop(), self.addresses.pop()
        if is_draining:
            router.is_stopping = True
            await router.drain()
        await self._ports.pop().stop(0)
        await router.pool.close()

    async def replace_router(self, is_draining=False):
        port = int(self.address.rpartition(":")[2])
        await self.stop_router(is_draining)
        await self.add_router(port)

    async def restart_http(self):
        if self.http:
            await self.http.stop(0)
        self.http = HttpServer(build_routes(self.router, list, None), self.settings)
        self.http.start("127.0.0.1", self.http_port)

    async def kill(self, stage):
        self.stages.remove(stage)
        await stage.kill()

    async def until_idle(self):
        await until(
            lambda: not any(getattr(s.engine, "live", ()) or s.num_seats for s in self.stages)
        )
        await until(lambda: not any(router.utterances for router in self.routers))

    async def close(self):
        if self.http:
            await self.http.stop(0)
        await asyncio.gather(*(port.stop(0) for port in self._ports))
        for job in self._jobs:
            job.cancel()
        for router in self.routers:
            router.releases.scorer.close()
        await asyncio.gather(*(router.pool.close() for router in self.routers))
        await asyncio.gather(*(stage.kill() for stage in self.stages))

    async def _link(self, router):
        await router.pool.update(stage.replica for stage in self.stages)
        wanted = {stage.replica for stage in self.stages}
        await until(lambda: wanted <= {link.replica for link in router.pool.live()}, 120)


@contextlib.asynccontextmanager
async def echo_cluster(
    max_streams=16,
    card=None,
    *,
    replicas=1,
    routers=1,
    rtf=0.0,
    device=None,
    spare=None,
    canary=None,
    **settings,
):
    """`spare` changes the card of a second model, named spare. `canary` are its settings."""
    cards = [replace(CARD, **card or {})]
    cards += [] if spare is None else [replace(CARD, name="spare", **spare)]
    cards += [] if canary is None else [replace(CARD, version="new")]
    canaries = {} if canary is None else {"echo@new": CanarySettings(source="x", **canary)}
    rig = Rig(Settings(**{"quality": {"share": 0}} | settings), cards, canaries)
    try:
        for model, stage, _ in itertools.product(cards, STAGES, range(replicas)):
            await rig.add_stage(stage, model.id, max_streams, rtf, device)
        for _ in range(routers):
            await rig.add_router()
        yield rig
    finally:
        await rig.close()


@functools.cache
def piper_engines():
    from serve_app.models.piper import family

    path, options = piper_voice(), EngineOptions()
    engines = family.load_lm(path, options), family.load_decoder(path, options)
    return family.read_card(path), dict(zip(STAGES, engines, strict=True))


def piper_cluster(replicas=1, **settings):
    """The same around the default voice."""
    return family_cluster(*piper_engines(), replicas, **settings)


@contextlib.asynccontextmanager
async def family_cluster(card, engines, replicas=1, routers=1, **settings):
    """`engines` are by stage."""
    rig = Rig(Settings(**{"quality": {"share": 0}} | settings), [card], {})
    try:
        for stage, _ in itertools.product(STAGES, range(replicas)):
            await rig.add_stage(stage, card.id, engine=engines[stage])
        for _ in range(routers):
            await rig.add_router()
        yield rig
    finally:
        await rig.close()
