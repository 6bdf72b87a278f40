"""An utterance's place at a replica of each stage, called a seat: taken once, moved if need be."""

import time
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


class Reservation:
    def __init__(
        self, card: ModelCard, pool: ReplicaPool, settings: Settings, speed: float = 1
    ) -> None:
        self.speed = speed
        self._model, self._pool, self._settings = card.id, pool, settings
        self._name = f"model {card.name}"
        self._seats: dict[Stage, tuple[Link, int]] = {}
        self._is_speaking = True
        self._blamed: set[Link] = set()
        self.num_faults = 0  # How often a replica has failed it.

    async def admit(self, is_batch: bool, has_fallback: bool) -> None:
        """Raises a refusal, or returns with both seats."""

        def least_rtf(stage: Stage) -> float:
            return min((link.rtf(1) for link in self._pool.links(self._model, stage)), default=2e9)

        try:
            # In turn, the tighter first: asked at once, each could seat what the other refused.
            for stage in sorted(STAGES, key=least_rtf, reverse=True):
                await self._admit_at(stage, is_batch, has_fallback)
        except BaseException:
            self.release()
            raise

    @property
    def turn_s(self) -> float:
        """How long the others' steps at its replicas may keep it waiting."""
        return head_start_s([link for link, _ in self._seats.values()])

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
        deadline, changes = time.monotonic() + self._settings.failover.wait_s, self._pool.changes
        while True:
            seen, good = changes.count, self._in_rotation(stage)
            live = by_load(self._pool.links(self._model, stage))
            live.sort(key=lambda k: (k.is_late, k is avoid, k not in good, k.load.draining))
            for link in live:
                if link.is_up and not await self._ask(stage, link, pb.Reserve()):
                    return link
            wait_s = deadline - time.monotonic()
            if wait_s <= 0 or not await changes.since(seen, wait_s):
                return None

    def blame(self, link: Link) -> None:
        """A breaker hears of it once, so that one bad request weighs little."""
        self.num_faults += 1
        # A link that goes down counts itself, once, however many streams it had.
        if link.is_up and link not in self._blamed:
            self._blamed.add(link)
            link.breaker.record(False)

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
            # If it has just frozen, only a wait for its answer lets the fallback step in.
            must_answer = has_fallback and len(candidates) == 1
            if not (error := await self._ask(stage, link, request, must_answer)):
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

    async def _ask(
        self, stage: Stage, link: Link, request: pb.Reserve, must_answer: bool = False
    ) -> RequestError | None:
        request.speed = self.speed
        try:
            number = await link.reserve(request, must_answer)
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
