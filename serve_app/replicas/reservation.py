"""An utterance's place at a replica of each stage, called a seat.

A seat counts against its replica's limit only once it is claimed for speech, and until it rests.
"""

import time
from dataclasses import dataclass

from firstword.v1 import stages_pb2 as pb
from serve_app.config import STAGES, Settings, Stage
from serve_app.errors import RequestError, Status, overloaded, unavailable
from serve_app.models.base import ModelCard, StreamSpec
from serve_app.replicas.link import Link
from serve_app.replicas.placement import (
    MAX_REFUSALS,
    by_load,
    head_start_s,
    in_rotation,
    request_for,
    share_of_device,
)
from serve_app.replicas.pool import ReplicaPool
from serve_app.replicas.waiting_line import Rank
from serve_app.stages.wire import describe

_AHEAD_S = 4, 5  # A listener is ahead from the second lead, until it falls to the first.


@dataclass(slots=True)
class _Seat:
    link: Link
    number: int
    use: pb.Use.ValueType


class Reservation:
    def __init__(
        self, card: ModelCard, pool: ReplicaPool, settings: Settings, speed: float, rank: Rank
    ) -> None:
        self._speed, self.rank = speed, rank
        self._model, self._pool, self._settings = card.id, pool, settings
        self._name, self._line = f"model {card.name}", pool.lines[card.id]
        self._seats: dict[Stage, _Seat] = {}
        self._use = pb.USE_UNUSED
        self._is_prepared = False
        self._blamed: set[Link] = set()
        self.num_faults = 0  # How often a replica has failed it.

    @property
    def is_claimed(self) -> bool:
        return self._use in (pb.USE_SPEAKING, pb.USE_AHEAD)

    async def admit(self, is_claimed: bool, has_fallback: bool) -> None:
        """Raises a refusal unless one more could speak now. Otherwise it has both seats."""
        if self._line.has_anyone_before(self.rank):
            raise overloaded("queue", f"{self._name} is full, and others are waiting for it")
        self._use = pb.USE_SPEAKING if is_claimed else pb.USE_UNUSED
        try:
            for stage in self._tighter_first():
                await self._admit_at(stage, self._use, has_fallback)
        except BaseException:
            self.release()
            raise

    def claim_at_once(self) -> bool:
        """False if the replicas must be asked."""
        if self.is_claimed:
            return True
        if self._line.has_anyone_before(self.rank):
            return False
        for stage in STAGES:
            link, good = self.link(stage), self._in_rotation(stage)
            if not link or not link.has_room_to_spare(self._request_for(link, len(good), None)):
                return False
        self._set_use(pb.USE_SPEAKING)
        return True

    async def claim(self) -> None:
        """Waits its turn. Past `admission.max_wait_ms` it raises a refusal, unless it has begun."""
        wait_s = self._settings.admission.max_wait_ms / 1000
        try:
            limit_s = None if self.rank is Rank.BEGUN else wait_s
            await self._line.wait(self.rank, self._try_to_claim, limit_s)
        except TimeoutError:
            message = f"{self._name} is full, and had no room for this text within {wait_s:g} s"
            raise overloaded("queue", message) from None

    def note_lead(self, lead_s: float) -> None:
        if self._use == pb.USE_SPEAKING and lead_s > _AHEAD_S[1]:
            self._set_use(pb.USE_AHEAD)
        elif self._use == pb.USE_AHEAD and lead_s < _AHEAD_S[0]:
            self._set_use(pb.USE_SPEAKING)

    def rest(self) -> None:
        self._set_use(pb.USE_RESTING if self.rank is Rank.BEGUN else pb.USE_UNUSED)

    @property
    def turn_s(self) -> float:
        """How long the others' steps at its replicas may keep it waiting."""
        return head_start_s([seat.link for seat in self._seats.values()])

    @property
    def rtf(self) -> float:
        """Of both its replicas, one after the other."""
        return sum(seat.link.rtf() for seat in self._seats.values())

    @property
    def replica_ids(self) -> dict[str, str]:
        return {stage: seat.link.replica.id for stage, seat in self._seats.items()}

    def link(self, stage: Stage) -> Link | None:
        """Where the next segment can start at once. None if the seat should move first."""
        if not (seat := self._seats.get(stage)) or not (link := seat.link).holds(seat.number):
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
                request = pb.Reserve(use=self._use, speed=self._speed)
                if link.is_up and not await self._ask(stage, link, request):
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
            self._is_prepared = True
            for seat in self._seats.values():
                seat.link.send(pb.Command(stream=seat.number, prepare=describe(spec)))

    def release(self, unheard_s: float = 0) -> None:
        for stage in STAGES:
            self._release(stage, unheard_s)

    def _in_rotation(self, stage: Stage, has_fallback: bool = False) -> list[Link]:
        live = self._pool.links(self._model, stage)
        return in_rotation(live, self._settings.breaker, has_fallback)

    def _tighter_first(self) -> list[Stage]:
        """Stages are asked in turn: at once, each could seat what the other refused."""

        def least_rtf(stage: Stage) -> float:
            return min((link.rtf(1) for link in self._pool.links(self._model, stage)), default=2e9)

        return sorted(STAGES, key=least_rtf, reverse=True)

    def _next_stop(self, stage: Stage) -> Link | None:
        """Where the other seat will be asked for, unless it counts there already."""
        uncounted = [other for other in STAGES if other != stage and not self._counts_at(other)]
        return next((link for other in uncounted for link in self._in_rotation(other)), None)

    def _counts_at(self, stage: Stage) -> bool:
        return stage in self._seats and self._seats[stage].use == pb.USE_SPEAKING

    def _request_for(self, link: Link, num_replicas: int, next_stop: Link | None) -> pb.Reserve:
        share = share_of_device(link, self._pool.live(), next_stop)
        request = request_for(link, num_replicas, share, self._settings.admission, self.rank)
        request.speed = self._speed
        return request

    async def _try_to_claim(self) -> bool:
        for stage in self._tighter_first():
            try:
                await self._admit_at(stage, pb.USE_SPEAKING, has_fallback=False)
            except RequestError as error:
                # With no replica in rotation it goes on where it is, or waits as in a failover.
                if error.status is Status.RESOURCE_EXHAUSTED:
                    self._set_use(self._use)
                    return False
        self._set_use(pb.USE_SPEAKING)
        return True

    async def _admit_at(self, stage: Stage, use: pb.Use.ValueType, has_fallback: bool) -> None:
        candidates, refusals = self._in_rotation(stage, has_fallback), list[RequestError]()
        if self._is_prepared:
            candidates.sort(key=lambda link: link is not self.link(stage))
        for link in candidates:
            if not link.is_up or (link.is_late and refusals):
                continue
            request = self._request_for(link, len(candidates), self._next_stop(stage))
            request.use = use
            # If it has just frozen, only a wait for its answer lets the fallback step in.
            must_answer = has_fallback and len(candidates) == 1
            if not (error := await self._ask(stage, link, request, must_answer)):
                return
            if error.status is Status.RESOURCE_EXHAUSTED:
                refusals.append(error)
            if len(refusals) == MAX_REFUSALS:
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
        try:
            number = await link.reserve(request, must_answer)
        except RequestError as error:
            return error
        if not link.holds(number):  # Lost between its answer and our turn.
            return unavailable("no_replica", "the replica was lost")
        self._release(stage)
        self._seats[stage] = _Seat(link, number, request.use)
        return None

    def _set_use(self, use: pb.Use.ValueType) -> None:
        self._use = use
        for seat in self._seats.values():
            if seat.use != use:
                seat.use = use
                seat.link.send(pb.Command(stream=seat.number, use=use), can_wait=True)

    def _release(self, stage: Stage, unheard_s: float = 0) -> None:
        if seat := self._seats.pop(stage, None):
            seat.link.release(seat.number, unheard_s)
