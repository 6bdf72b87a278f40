"""A replica's seats: who may start, and how hard the replica is pressed."""

import heapq
from collections import Counter, deque
from collections.abc import Callable, Hashable
from typing import NamedTuple

from firstword.v1 import stages_pb2 as pb
from serve_app.config import DEFAULT_MAX_RTF, AdmissionSettings
from serve_app.errors import overloaded, unavailable
from serve_app.stages.load import Cost

SeatKey = tuple[Hashable, int]  # The link, and the seat's number on it.

_MOST_KEPT_SHARE = 0.5  # For resting seats in all, so that they cannot keep everyone out.
_AHEAD_WEIGHT = 0.8  # A listener with plenty in hand needs none of the limit's margin.
_MAX_TAIL_S = 30
_REFUSAL_COUNTS_S = 3  # A refused listener is taken to have wanted about a sentence.


class Verdict(NamedTuple):
    is_full: bool
    num_streams: int  # With one more, as is `rtf`.
    max_streams: float
    rtf: float
    max_rtf: float


class Crowd(NamedTuple):
    """A replica's seats, as its limits count them. Demands are in streams at normal speed."""

    num_speaking: int
    num_resting: int
    demand: float
    ahead_demand: float
    resting_demand: float
    max_streams: int
    is_refusing: bool

    def judge(self, request: pb.Reserve, cost: Cost, settings: AdmissionSettings) -> Verdict:
        most = self.max_streams * (settings.batch_share if request.is_batch else 1)
        wanted, demand = self.num_speaking + 1, self.demand + max(1, request.speed)
        limit = request.max_rtf
        if not request.has_begun:
            wanted += min(self.num_resting, int(_MOST_KEPT_SHARE * most))
            demand += min(self.resting_demand, _MOST_KEPT_SHARE * max(0, cost.capacity(limit)))
            demand -= (1 - _AHEAD_WEIGHT) * self.ahead_demand
            limit *= 1 - settings.hysteresis if self.is_refusing else 1
        rtf = cost.rtf(demand)
        is_full = self.num_speaking > 0 and (rtf > limit or wanted > most)
        return Verdict(is_full, wanted, most, rtf, limit)


class Admission:
    def __init__(
        self, settings: AdmissionSettings, max_streams: int, clock: Callable[[], float]
    ) -> None:
        self._settings, self._num_slots, self._clock = settings, max_streams, clock
        self.max_streams = max_streams  # Fewer than the slots when the KV cache is short.
        self._seats: dict[SeatKey, tuple[pb.Use.ValueType, int]] = {}  # Its use, and its work.
        self._counts = Counter[pb.Use.ValueType]()
        self._work = Counter[pb.Use.ValueType]()  # In hundredths of a stream at normal speed.
        self.is_refusing = False
        self._sizing_rtf = DEFAULT_MAX_RTF
        self._tails: list[float] = []  # When those who have left will have heard their audio.
        self._refusals: deque[float] = deque(maxlen=max_streams)
        self.cost = Cost()
        self.is_draining = False

    @property
    def num_seats(self) -> int:
        return len(self._seats)

    @property
    def has_free_slot(self) -> bool:
        return self._num_speaking < self._num_slots

    @property
    def demand(self) -> float:
        """In streams at normal speed."""
        return (self._work[pb.USE_SPEAKING] + self._work[pb.USE_AHEAD]) / 100

    @property
    def _num_speaking(self) -> int:
        return self._counts[pb.USE_SPEAKING] + self._counts[pb.USE_AHEAD]

    @property
    def pressure(self) -> float:
        """Listeners, admitted and refused, over the number that fit under the limit."""
        self._forget_the_past()
        # Or a replica that starts on the same cores would make this one ask for more as well.
        fitting = self.cost.capacity(self._sizing_rtf / self.cost.working_share)
        capacity = min(max(fitting, 1), self.max_streams)
        # Clients retry, so refusals may at most double the estimate.
        return (self.demand + len(self._tails) + min(len(self._refusals), capacity)) / capacity

    def report(self) -> pb.ReplicaLoad:
        demand = self.demand
        cost = self.cost.near(demand)
        load = pb.ReplicaLoad(
            seats=self.num_seats,
            demand=demand,
            base_rtf=cost.base_rtf,
            rtf_per_stream=cost.rtf_per_stream,
            step_s=cost.step_s,
            core_wait_share=1 - cost.working_share,
            draining=self.is_draining,
            max_streams=self.max_streams,
            has_free_slot=self.has_free_slot,
            num_speaking=self._num_speaking,
            step_streams=self.cost.step_streams,
        )
        # Only where they differ from the default, since every packet carries a report.
        if self._counts[pb.USE_RESTING]:
            load.num_resting = self._counts[pb.USE_RESTING]
            load.resting_demand = self._work[pb.USE_RESTING] / 100
        if self._counts[pb.USE_AHEAD]:
            load.ahead_demand = self._work[pb.USE_AHEAD] / 100
        if self.is_refusing:
            load.is_refusing = True
        return load

    def reserve(self, key: SeatKey, request: pb.Reserve) -> None:
        """Raises RequestError to refuse."""
        self._sizing_rtf = request.sizing_rtf or self._sizing_rtf
        if request.is_taken:
            pass
        elif request.HasField("max_rtf"):
            self._check(request)
        elif not self.has_free_slot:
            # Queueing here while it holds a slot at the other stage could deadlock.
            raise overloaded("max_streams", "it has no free slot")
        self._seat(key, request.use, round(100 * max(1, request.speed)))

    def set_use(self, key: SeatKey, use: pb.Use.ValueType) -> None:
        if work := self._unseat(key):
            self._seat(key, use, work)

    def release(self, key: SeatKey, unheard_s: float = 0) -> None:
        # Stages run ahead of playback, so seats alone would hide how many people are listening.
        if self._unseat(key) and unheard_s > 0:
            self._forget_the_past()
            heapq.heappush(self._tails, self._clock() + min(unheard_s, _MAX_TAIL_S))

    def drop_link(self, link: Hashable) -> None:
        for key in [key for key in self._seats if key[0] is link]:
            self.release(key)

    def _seat(self, key: SeatKey, use: pb.Use.ValueType, work: int) -> None:
        self._seats[key] = use, work
        self._counts[use] += 1
        self._work[use] += work

    def _unseat(self, key: SeatKey) -> int:
        """Its work; 0 if there is no such seat."""
        use, work = self._seats.pop(key, (pb.USE_UNUSED, 0))
        self._counts[use] -= bool(work)
        self._work[use] -= work
        return work

    def _check(self, request: pb.Reserve) -> None:
        if self.is_draining:
            raise unavailable("draining", "the replica is stopping")
        crowd = Crowd(
            self._num_speaking,
            self._counts[pb.USE_RESTING],
            self.demand,
            self._work[pb.USE_AHEAD] / 100,
            self._work[pb.USE_RESTING] / 100,
            self.max_streams,
            self.is_refusing,
        )
        is_full, wanted, most, rtf, limit = crowd.judge(request, self.cost, self._settings)
        resume_share = 1 - self._settings.hysteresis
        if not (request.is_batch or request.has_begun):
            self.is_refusing = is_full
        if not is_full:
            return
        if rtf > self._sizing_rtf * resume_share or wanted > self.max_streams:
            self._refusals.append(self._clock())
        if wanted > most:
            raise overloaded("max_streams", f"it is serving its limit of {int(most)} streams")
        raise overloaded(
            "rtf", f"one more stream would bring its RTF to {rtf:.2f}, over {limit:.2f}"
        )

    def _forget_the_past(self) -> None:
        now = self._clock()
        while self._tails and self._tails[0] <= now:
            heapq.heappop(self._tails)
        while self._refusals and self._refusals[0] <= now - _REFUSAL_COUNTS_S:
            self._refusals.popleft()
