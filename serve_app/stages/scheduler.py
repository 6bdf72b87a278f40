"""Who is served next, and how much: earliest playback deadline first."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from serve_app.models.base import DecoderShape

_ROUND_SHARE = 0.7  # The rest of a lead is for the other stage.
_LOW_MEMORY_STEP_S = 0.32  # A step's working memory grows with its length.
_CROWDED_STEP_S = 0.7  # Shorter ones cost more than admission has counted on.


@dataclass(slots=True)
class Pace:
    """A stream's progress against its listener."""

    frame_s: float
    deadline: float  # When the listener will have heard all that was made.
    frame_limit: float = math.inf
    num_frames: int = 0
    fixed_step_s: float | None = None
    head_start_s: float = 0
    speed: float = 1
    first_packet_s: float = 0  # 0 for the scheduler's own, as is the next.
    max_packet_s: float = 0
    num_replayed: int = 0  # Frames that a decoder has yet to take, and that give no output.

    @property
    def credit(self) -> float:
        return self.frame_limit - self.num_frames

    @property
    def num_lead_in_frames(self) -> int:
        """Those that are left of the speech before the segment."""
        return 0 if self.num_frames else self.num_replayed

    def advance(self, num_frames: int, now: float) -> None:
        if num_frames and not self.num_frames:
            self.deadline -= self.head_start_s
        self.num_frames += num_frames
        self.deadline = max(self.deadline, now) + num_frames * self.frame_s / self.speed

    def report(self, heard_s: float, now: float) -> None:
        self.deadline = now + self.num_frames * self.frame_s / self.speed - heard_s
        if not self.num_frames:  # It cannot run dry yet, so it yields to those that can.
            self.deadline += self.head_start_s


Key = TypeVar("Key")


def most_urgent(ready: Iterable[tuple[Key, Pace]], count: int) -> list[tuple[Key, Pace]]:
    """Of those with credit. A first frame alone is often silent, so the second follows at once."""
    allowed = [entry for entry in ready if entry[1].frame_limit > entry[1].num_frames]
    allowed.sort(key=lambda entry: -math.inf if entry[1].num_frames == 1 else entry[1].deadline)
    return allowed[:count]


@dataclass(frozen=True, slots=True)
class Scheduler:
    """A step is short when the listener is waiting, and longer (so cheaper) when it is not."""

    min_step_s: float
    max_step_s: float
    first_extra_s: float = 0
    packets_per_step: float = 1
    shape: DecoderShape = field(default_factory=DecoderShape)  # No step is less than its chunks.

    def plan(
        self,
        ready: Iterable[tuple[Key, Pace]],
        max_batch: int,
        now: float,
        rtf: float = 0,
        is_short_of_memory: bool = False,
    ) -> dict[Key, int]:
        """The streams to step, most urgent first, with the most frames each may advance."""
        urgent = most_urgent(ready, max_batch)
        return {key: self._step_frames(pace, now, rtf, is_short_of_memory) for key, pace in urgent}

    def _step_frames(self, pace: Pace, now: float, rtf: float, is_short_of_memory: bool) -> int:
        least = self.shape.chunk_at(pace.num_frames - pace.num_replayed)
        if not self.shape.is_exact:
            return least
        lead_s = pace.deadline - now
        wanted_s = max(lead_s, pace.num_frames * pace.frame_s)
        # No stream has less lead than this one, so a round of such steps must fit in it.
        # Past real time nothing fits, and short steps would only put everyone further behind.
        if 0 < rtf < 1:
            wanted_s = min(wanted_s, _ROUND_SHARE * lead_s / rtf)
        extra_s = 0 if pace.num_frames else self.first_extra_s
        if pace.num_frames:
            least_s = max(self.min_step_s, _CROWDED_STEP_S * rtf)
        else:
            least_s = max(pace.first_packet_s or self.min_step_s, pace.head_start_s)
        most_s = self.packets_per_step * pace.max_packet_s or self.max_step_s
        step_s = min(max(wanted_s, least_s + extra_s), most_s)
        if is_short_of_memory:
            step_s = min(step_s, _LOW_MEMORY_STEP_S)
        if pace.fixed_step_s:
            step_s = pace.fixed_step_s + extra_s
        count = max(least, (step_s + 1e-6) // pace.frame_s) + pace.num_lead_in_frames
        return int(min(count, pace.credit))


# The LM's first step also covers the frames that a decoder holds back as look-ahead, and the
# decoder's covers all the rest of it.
SCHEDULERS = {
    "lm": Scheduler(0.2, 2.0, first_extra_s=0.15, packets_per_step=2),
    "decoder": Scheduler(0.2, 1.0, first_extra_s=0.03),
}


def scheduler_for(stage: str, shape: DecoderShape) -> Scheduler:
    """An LM's first step gives its decoder enough to start on."""
    own = DecoderShape(first_frames=shape.frames_to_start) if stage == "lm" else shape
    return replace(SCHEDULERS[stage], shape=own)
