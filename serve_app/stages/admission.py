"""A replica's seats: who may start, and how hard the replica is pressed."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Hashable

from firstword.v1 import stages_pb2 as pb
from serve_app.config import DEFAULT_MAX_RTF, AdmissionSettings
from serve_app.errors import overloaded, unavailable
from serve_app.stages.load import Cost

SeatKey = tuple[Hashable, int]  # The link, and the seat's number on it.

_DUTY_MEMORY_S = 20
_MIN_WAITING_SHARE = 0.05
_MAX_TAIL_S = 30
_REFUSAL_COUNTS_S = 3  # A refused listener is taken to have wanted about a sentence.


class Admission:
    def __init__(
        self, settings: AdmissionSettings, max_streams: int, clock: Callable[[], float]
    ) -> None:
        self._settings, self._num_slots, self._clock = settings, max_streams, clock
        self.max_streams = max_streams  # Fewer than the slots when the KV cache is short.
        self._seats: set[SeatKey] = set()
        self._waiting: set[SeatKey] = set()
        self._haste: dict[SeatKey, float] = {}  # The work of fast speech, beyond one stream.
        self._seat_s = self._waiting_s = 0.0  # Recent totals, which give a waiting seat's share.
        self._counted_at = clock()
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
        return len(self._seats) - len(self._waiting) < self._num_slots

    @property
    def demand(self) -> float:
        """In streams at normal speed."""
        haste = sum(extra for key, extra in self._haste.items() if key not in self._waiting)
        return self._num_streams() + haste

    def _num_streams(self) -> float:
        """A seat that waits for text counts by how much of the time seats speak."""
        self._count_time()
        duty = 1 - self._waiting_s / self._seat_s if self._seat_s else 1
        return len(self._seats) - len(self._waiting) * (1 - max(duty, _MIN_WAITING_SHARE))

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
        return pb.ReplicaLoad(
            seats=self.num_seats,
            demand=demand,
            base_rtf=cost.base_rtf,
            rtf_per_stream=cost.rtf_per_stream,
            step_s=cost.step_s,
            core_wait_share=1 - cost.working_share,
            draining=self.is_draining,
            max_streams=self.max_streams,
            has_free_slot=self.has_free_slot,
        )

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
        self._count_time()
        self._seats.add(key)
        if request.speed > 1:
            self._haste[key] = request.speed - 1

    def set_speaking(self, key: SeatKey, is_speaking: bool) -> None:
        self._count_time()
        if is_speaking:
            self._waiting.discard(key)
        elif key in self._seats:
            self._waiting.add(key)

    def release(self, key: SeatKey, unheard_s: float = 0) -> None:
        self.set_speaking(key, True)
        # Stages run ahead of playback, so seats alone would hide how many people are listening.
        if key in self._seats and unheard_s > 0:
            self._forget_the_past()
            heapq.heappush(self._tails, self._clock() + min(unheard_s, _MAX_TAIL_S))
        self._seats.discard(key)
        self._haste.pop(key, None)

    def drop_link(self, link: Hashable) -> None:
        for key in [key for key in self._seats if key[0] is link]:
            self.release(key)

    def _check(self, request: pb.Reserve) -> None:
        if self.is_draining:
            raise unavailable("draining", "the replica is stopping")
        wanted, rtf = self._num_streams() + 1, self.cost.rtf(self.demand + max(1, request.speed))
        resume_share = 1 - self._settings.hysteresis
        limit = request.max_rtf * (resume_share if self.is_refusing else 1)
        most = self.max_streams * (self._settings.batch_share if request.is_batch else 1)
        is_full = bool(self._seats) and (rtf > limit or wanted > most)
        if not request.is_batch:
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

    def _count_time(self) -> None:
        now = self._clock()
        kept = math.exp((self._counted_at - now) / _DUTY_MEMORY_S)
        self._seat_s = kept * self._seat_s + (1 - kept) * len(self._seats)
        self._waiting_s = kept * self._waiting_s + (1 - kept) * len(self._waiting)
        self._counted_at = now

    def _forget_the_past(self) -> None:
        now = self._clock()
        while self._tails and self._tails[0] <= now:
            heapq.heappop(self._tails)
        while self._refusals and self._refusals[0] <= now - _REFUSAL_COUNTS_S:
            self._refusals.popleft()
