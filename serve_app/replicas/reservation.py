"""An utterance's seats, one at a replica of each stage: taken once, and moved when need be."""

import asyncio
import math
from collections.abc import Iterable

from firstword.v1 import stages_pb2 as pb
from serve_app.config import STAGES, Settings, Stage
from serve_app.errors import RequestError, Status, overloaded, unavailable
from serve_app.models.base import ModelCard, StreamSpec
from serve_app.replicas.link import Link
from serve_app.replicas.placement import (
    by_load,
    head_start_s,
    in_rotation,
    request_for,
    share_of_device,
)
from serve_app.replicas.pool import ReplicaPool
from serve_app.stages.wire import describe

_MAX_REFUSALS = 3  # Replicas are asked least loaded first, so the rest are fuller still.
_POLL_S = 0.02
_ROOMY_SHARE = 0.3


class Seating:
    def __init__(
        self, card: ModelCard, pool: ReplicaPool, settings: Settings, speed: float = 1
    ) -> None:
        self.speed = speed
        self._model, self._pool, self._settings = card.id, pool, settings
        self._name = f"model {card.name}"
        self._seats: dict[Stage, tuple[Link, int]] = {}
        self._is_speaking = True

    async def admit(self, is_batch: bool, has_fallback: bool) -> None:
        """Raises a refusal, or returns with both seats."""

        def least_rtf(stage: Stage) -> float:
            return min((link.rtf(1) for link in self._pool.links(self._model, stage)), default=2e9)

        try:
            if self._is_roomy():
                asks = (self._admit_at(stage, is_batch, has_fallback) for stage in STAGES)
                for error in filter(None, await asyncio.gather(*asks, return_exceptions=True)):
                    raise error
                return
            # In turn, the tighter first: asked at once, each could seat what the other refused.
            for stage in sorted(STAGES, key=least_rtf, reverse=True):
                await self._admit_at(stage, is_batch, has_fallback)
        except BaseException:
            self.release()
            raise

    @property
    def head_start_s(self) -> float:
        wanted_s = head_start_s([link for link, _ in self._seats.values()])
        return min(wanted_s, self._settings.stream.max_head_start_ms / 1000)

    def link(self, stage: Stage) -> Link | None:
        """Where the next segment can start at once. None if the seat should move first."""
        link, number = self._seats.get(stage, (None, 0))
        if link is None or not link.holds(number):
            return None
        if link.load.draining or link.breaker.state == "open":
            better = self._in_rotation(stage)
            return None if better and link not in better else link
        return link

    async def move(self, stage: Stage, avoid: Link | None) -> Link | None:
        """RTF never refuses an admitted listener. None if no replica had a slot in time."""
        self._release(stage)
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._settings.failover.wait_s
        while True:
            live = by_load(self._pool.links(self._model, stage))
            good = self._in_rotation(stage)
            live.sort(key=lambda k: (k.is_late, k is avoid, k not in good, k.load.draining))
            for link in live:
                if link.is_up and not await self._ask(stage, link, pb.Reserve()):
                    return link
            if loop.time() >= deadline:
                return None
            await asyncio.sleep(_POLL_S)

    def prepare(self, spec: StreamSpec) -> None:
        """Has the stages set up the voice while the first words are on their way."""
        if spec.clone or spec.instruction:
            for link, number in self._seats.values():
                link.send(pb.Command(stream=number, prepare=describe(spec)))

    def set_speaking(self, is_speaking: bool) -> None:
        if is_speaking != self._is_speaking:
            self._is_speaking = is_speaking
            self._tell_speaking(self._seats.values())

    def release(self, unheard_s: float = 0) -> None:
        for stage in STAGES:
            self._release(stage, unheard_s)

    def _is_roomy(self) -> bool:
        """Far from every limit, where asking both stages at once saves a round trip."""
        links = [link for stage in STAGES for link in self._pool.links(self._model, stage)]
        limit = (self._settings.admission.max_rtf or math.inf) * _ROOMY_SHARE
        return all(
            link.rtf(1) < limit
            and link.load.seats + link.num_asked < link.load.max_streams * _ROOMY_SHARE
            for link in links
        )

    def _in_rotation(self, stage: Stage, has_fallback: bool = False) -> list[Link]:
        live = self._pool.links(self._model, stage)
        return in_rotation(live, self._settings.breaker, has_fallback)

    def _next_stop(self, stage: Stage) -> Link | None:
        """Where the other seat will be asked for, if it has not been."""
        unseated = [other for other in STAGES if other != stage and other not in self._seats]
        return next((link for other in unseated for link in self._in_rotation(other)), None)

    async def _admit_at(self, stage: Stage, is_batch: bool, has_fallback: bool) -> None:
        candidates, refusals = self._in_rotation(stage, has_fallback), list[RequestError]()
        for link in candidates:
            if not link.is_up or (link.is_late and refusals):
                continue
            share = share_of_device(link, self._pool.live(), self._next_stop(stage))
            request = request_for(link, len(candidates), share, self._settings.admission, is_batch)
            if not (error := await self._ask(stage, link, request)):
                return
            if error.status is Status.RESOURCE_EXHAUSTED:
                refusals.append(error)
            if len(refusals) == _MAX_REFUSALS:
                break
        name = self._name
        if refusals:
            raise overloaded(
                refusals[0].cause, f"the {stage} of {name} is full: {refusals[0].message}"
            )
        if any(not link.load.draining for link in self._pool.links(self._model, stage)):
            raise unavailable("breaker", f"the breaker is open on every {stage} replica of {name}")
        raise unavailable("no_replica", f"{name} has no {stage} replica")

    async def _ask(self, stage: Stage, link: Link, request: pb.Reserve) -> RequestError | None:
        request.speed = self.speed
        try:
            number = await link.reserve(request)
        except RequestError as error:
            return error
        if not link.holds(number):  # Lost between its answer and our turn.
            return unavailable("no_replica", "the replica was lost")
        self._seats[stage] = link, number
        if not self._is_speaking:
            self._tell_speaking([self._seats[stage]])
        return None

    def _tell_speaking(self, seats: Iterable[tuple[Link, int]]) -> None:
        for link, number in seats:
            link.send(pb.Command(stream=number, speaking=self._is_speaking), can_wait=True)

    def _release(self, stage: Stage, unheard_s: float = 0) -> None:
        if seat := self._seats.pop(stage, None):
            seat[0].release(seat[1], unheard_s)
