"""Who is served next, and how much: earliest playback deadline first."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar


@dataclass(slots=True)
class Pace:
    """A stream's progress against its listener."""

    frame_s: float
    deadline: float  # When the listener will have heard all that was made.
    frame_limit: float = math.inf
    num_frames: int = 0
    fixed_step_s: float | None = None

    @property
    def credit(self) -> float:
        return self.frame_limit - self.num_frames

    def advance(self, num_frames: int, now: float) -> None:
        self.num_frames += num_frames
        self.deadline = max(self.deadline, now) + num_frames * self.frame_s

    def report(self, heard_s: float, now: float) -> None:
        self.deadline = now + self.num_frames * self.frame_s - heard_s


Key = TypeVar("Key")


@dataclass(frozen=True, slots=True)
class Scheduler:
    """A step is short when the listener is waiting, and longer (so cheaper) when it is not."""

    min_step_s: float
    max_step_s: float

    def plan(self, ready: Iterable[tuple[Key, Pace]], max_batch: int, now: float) -> dict[Key, int]:
        """The streams to step, most urgent first, with the most frames each may advance."""
        allowed = (entry for entry in ready if entry[1].credit > 0)
        urgent = heapq.nsmallest(max_batch, allowed, key=lambda entry: entry[1].deadline)
        return {key: self.step_frames(pace, now) for key, pace in urgent}

    def step_frames(self, pace: Pace, now: float) -> int:
        # A stream that is behind also gets long steps: short ones would put it further behind.
        wanted_s = max(pace.deadline - now, pace.num_frames * pace.frame_s)
        step_s = pace.fixed_step_s or min(max(wanted_s, self.min_step_s), self.max_step_s)
        return int(min(max(1, step_s // pace.frame_s), pace.credit))


# The LM's first step also covers the frames that a decoder holds back as look-ahead.
SCHEDULERS = {"lm": Scheduler(0.35, 2.0), "decoder": Scheduler(0.2, 1.0)}
