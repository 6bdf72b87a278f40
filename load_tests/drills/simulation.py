"""The drills at 100 replicas, simulated: see virtual.py. Every figure here is virtual time."""

import asyncio
import logging
import random
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any, Self

import numpy as np

from firstword.v1 import speech_pb2 as pb
from load_tests.drills.flaky import SHORT_TEXTS
from load_tests.drills.virtual import VirtualStage, run_virtually
from load_tests.generator import Hearing
from serve_app.config import STAGES, Settings, Stage
from serve_app.deploy.scaling import wanted_replicas
from serve_app.errors import RequestError
from serve_app.routing.router import Router
from serve_app.verify.sentences import SENTENCES
from tests.support.fakes import CARD, heard

_WHOLE = pb.Options(text_arrival=pb.TEXT_ARRIVAL_WHOLE)
PER_STAGE, _NUM_ROUTERS = 50, 3


def capacity() -> int:
    """No scheduler could carry more: it is what the replicas make in their longest steps."""
    return int(PER_STAGE / (0.005 + 0.12))


class World:
    def __init__(self, texts: Sequence[str] = SENTENCES, **settings: Any) -> None:
        self._texts, self._settings = texts, Settings(quality={"share": 0}, **settings)
        self.stages = [VirtualStage(s, self._settings) for s in STAGES for _ in range(PER_STAGE)]
        self.routers = [Router(self._settings, [CARD]) for _ in range(_NUM_ROUTERS)]
        self.hearings: list[Hearing] = []
        self._listeners: list[asyncio.Task[None]] = []
        self._is_over = False

    async def __aenter__(self) -> Self:
        await self._publish()
        await asyncio.sleep(1)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self._is_over = True
        await asyncio.gather(*self._listeners)
        await asyncio.sleep(1)
        assert all(stage.is_empty for stage in self.stages), "stream state was left"
        assert not any(router.utterances for router in self.routers)

    def invite(self, size: int, ramp_s: float) -> None:
        self._listeners += [asyncio.create_task(self._converse(ramp_s)) for _ in range(size)]

    async def replace(self, old: VirtualStage, stage: Stage) -> None:
        self.stages.remove(old)
        self.stages.append(VirtualStage(stage, self._settings))
        await self._publish()

    def breakers(self, stage: VirtualStage) -> set[str]:
        rows = [row for router in self.routers for row in router.pool.describe()]
        return {row["breaker"] for row in rows if row["id"] == stage.replica.id}

    def summary(self) -> dict[str, Any]:
        admitted = [hearing for hearing in self.hearings if hearing.was_admitted]
        refusals_s = [h.elapsed_s for h in self.hearings if not h.was_admitted]
        return {
            "admitted": len(admitted),
            "failed": sum(bool(hearing.error) for hearing in admitted),
            "failovers": sum(hearing.failovers for hearing in admitted),
            "without_underrun": round(float(np.mean([not h.gaps_s for h in admitted])), 4),
            "longest_gap_ms": round(1000 * max(max(h.gaps_s, default=0) for h in admitted)),
            "refused": len(refusals_s),
            "refusal_p99_ms": round(1000 * float(np.percentile(refusals_s or [0], 99)), 1),
        }

    async def _publish(self) -> None:
        for router in self.routers:
            await router.pool.update(stage.replica for stage in self.stages)

    async def _converse(self, ramp_s: float) -> None:
        await asyncio.sleep(random.uniform(0, ramp_s))
        while not self._is_over:
            hearing = await self._listen(random.choice(self.routers), random.choice(self._texts))
            self.hearings.append(hearing)
            wait_s = hearing.heard_out_at - time.monotonic() if hearing.packets else None
            await asyncio.sleep(random.uniform(1, 1.25) if wait_s is None else wait_s)

    async def _listen(self, router: Router, text: str) -> Hearing:
        hearing, audio = Hearing(time.monotonic()), b""
        try:
            with closing(await router.open(_WHOLE)) as utterance:
                hearing.was_admitted = True
                utterance.push_text(text)
                utterance.finalize()
                async for event in utterance.events():
                    hearing.failovers = event.done.failovers
                    if data := event.audio.data:
                        arrival = time.monotonic() - hearing.started_at
                        hearing.packets.append((arrival, event.audio.duration_ms / 1000))
                        audio += data
            hearing.error = None if heard(audio) == text else "wrong audio"
        except RequestError as error:
            hearing.error = error.status
        hearing.elapsed_s = time.monotonic() - hearing.started_at
        return hearing


async def overload(duration_s: float = 12, **settings: Any) -> dict[str, Any]:
    """Three times capacity, arriving in one instant."""
    async with World(**settings) as world:
        world.invite(3 * capacity(), ramp_s=0)
        start = time.monotonic() + 2
        await asyncio.sleep(2 + duration_s)
        pressures = [s.admission.pressure for s in world.stages if s.replica.stage == "decoder"]
    heard_s = sum(hearing.heard_between(start, start + duration_s) for hearing in world.hearings)
    return world.summary() | {
        "share_of_capacity_served": round(heard_s / duration_s / capacity(), 2),
        "decoders_wanted": wanted_replicas(pressures, Settings().autoscaling.target_load, 0),
    }


async def losses(count: int, is_freeze: bool) -> dict[str, Any]:
    async with World(admission={"headroom_replicas": 1}) as world:
        world.invite(capacity() // 2, ramp_s=5)
        await asyncio.sleep(3)
        for _ in range(count):
            victim = random.choice([stage for stage in world.stages if stage.num_streams])
            if is_freeze:
                victim.is_frozen = True
            else:
                victim.kill()
            await asyncio.sleep(1.5 if is_freeze else 0.4)
            await world.replace(victim, victim.replica.stage)
    return world.summary()


async def flaky_replica() -> dict[str, Any]:
    async with World(SHORT_TEXTS) as world:
        world.invite(capacity() // 2, ramp_s=1)
        sick, times_s = world.stages[-1], []
        for sick.failure_rate, wanted in ((0.2, "open"), (0, "closed")):
            started = time.monotonic()
            while world.breakers(sick) != {wanted}:
                await asyncio.sleep(0.5)
            times_s.append(round(time.monotonic() - started, 1))
    return world.summary() | {"out_after_s": times_s[0], "back_after_s": times_s[1]}


async def shared_errors(rate: float, duration_s: float = 20) -> dict[str, Any]:
    async with World() as world:
        for stage in world.stages:
            stage.failure_rate = rate
        world.invite(capacity() // 2, ramp_s=5)
        await asyncio.sleep(duration_s)
    return world.summary()


def main() -> None:
    logging.disable(logging.ERROR)  # The injected faults.
    print(f"Simulated: {2 * PER_STAGE} replicas, {_NUM_ROUTERS} routers, capacity {capacity()}")
    for name, drill in {
        "3 times capacity": lambda: overload(),
        "The same, with the limit off": lambda: overload(admission={"max_rtf": None}),
        "20 kills": lambda: losses(20, is_freeze=False),
        "5 freezes": lambda: losses(5, is_freeze=True),
        "One replica fails 20%": flaky_replica,
        "Every replica fails 3%": lambda: shared_errors(0.03),
    }.items():
        print(f"{name}: {run_virtually(drill())}", flush=True)


if __name__ == "__main__":
    main()
