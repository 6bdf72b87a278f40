"""Predicts a replica's real-time factor from its own steps.

A step takes `fixed + slope * audio`, where `audio` is the seconds that it makes in all its streams.
"""

import math
import sys
from collections.abc import Sequence
from statistics import linear_regression
from typing import NamedTuple

_MEMORY_STEPS = 100
_LEAST_STEP_FRAMES = 8
_MAX_SURPRISE = 4  # A step that a pause of the whole process spans must not count in full.
_MAX_LEAD_IN_SHARE = 0.5  # A few steps alone may hold nothing else.

Step = tuple[float, float, int]  # Seconds taken, seconds of audio made, streams.


class Cost(NamedTuple):
    base_rtf: float = 0.0
    rtf_per_stream: float = 0.0
    step_s: float = 0.0  # The audio that a stream gets from a typical step.
    working_share: float = 1.0  # The part of a step not spent waiting for a core.
    step_streams: float = math.inf  # More take further steps, each with its fixed cost.

    def rtf(self, num_streams: float) -> float:
        """Seconds of compute that each stream waits per second of its audio, flat out."""
        num_steps = max(min(num_streams, 1), num_streams / self.step_streams)
        return self.base_rtf * num_steps + self.rtf_per_stream * num_streams

    def near(self, num_streams: float) -> "Cost":
        """Without `step_streams`, and right for about that many streams."""
        if num_streams <= self.step_streams:
            return Cost(self.base_rtf, self.rtf_per_stream, self.step_s, self.working_share)
        each = self.rtf_per_stream + self.base_rtf / self.step_streams
        return Cost(0, each, self.step_s, self.working_share)

    def capacity(self, max_rtf: float) -> float:
        if not self.rtf_per_stream:
            return math.inf
        line = self.near((max_rtf - self.base_rtf) / self.rtf_per_stream)
        return (max_rtf - line.base_rtf) / line.rtf_per_stream

    def frames_within(self, limit_s: float, frame_s: float) -> int:
        """How many frames a step may make in all. Its fixed cost is never more than half of it."""
        fixed_s, each_s = self.base_rtf * self.step_s, self.rtf_per_stream * frame_s
        if not each_s:
            return sys.maxsize
        return max(_LEAST_STEP_FRAMES, int(max(limit_s - fixed_s, fixed_s) / each_s))


class CostModel:
    """Recent steps set the level. They set the slope as far as their sizes vary."""

    def __init__(self, calibration: Sequence[Step] = ()) -> None:
        """`calibration` spans the engine's batch sizes, and gives the first slope."""
        self._shape = _fit_shape(calibration)
        self._num_steps = 0
        self._busy_s = self._audio_s = self._streams = self._waited_s = 0.0  # Means, all six.
        self._variance = self._covariance = 0.0
        self._lead_in_s = 0.0  # The part of `_audio_s` that no listener gets.
        for step in calibration:
            self.record(*step)

    @property
    def cost(self) -> Cost:
        if not self._audio_s:
            return Cost()
        slope = self._slope()
        fixed_s = self._busy_s - slope * self._audio_s
        working_share = 1 - self._waited_s / self._busy_s if self._waited_s else 1
        heard_share = 1 - min(self._lead_in_s / self._audio_s, _MAX_LEAD_IN_SHARE)
        return Cost(
            fixed_s * self._streams / self._audio_s / heard_share,
            slope / heard_share,
            self._audio_s / self._streams,
            working_share,
        )

    def record(
        self,
        busy_s: float,
        audio_s: float,
        num_streams: int,
        working_share: float = 1,
        lead_in_s: float = 0,
    ) -> None:
        if self._audio_s:
            in_proportion_s = self._busy_s * max(1, audio_s / self._audio_s)
            busy_s = min(busy_s, _MAX_SURPRISE * in_proportion_s) if self._busy_s else busy_s
        self._num_steps = min(self._num_steps + 1, _MEMORY_STEPS)
        weight = 1 / self._num_steps
        more_audio, more_busy = audio_s - self._audio_s, busy_s - self._busy_s
        self._audio_s += weight * more_audio
        self._busy_s += weight * more_busy
        self._waited_s += weight * (busy_s * (1 - working_share) - self._waited_s)
        self._lead_in_s += weight * (lead_in_s - self._lead_in_s)
        self._streams += weight * (num_streams - self._streams)
        self._variance = (1 - weight) * (self._variance + weight * more_audio**2)
        self._covariance = (1 - weight) * (self._covariance + weight * more_audio * more_busy)

    def _slope(self) -> float:
        steepest = self._busy_s / self._audio_s
        if self._shape is None:
            return steepest
        fixed_s, slope = self._shape
        prior = self._busy_s * slope / (fixed_s + slope * self._audio_s)
        trust = self._audio_s**2
        fitted = (self._covariance + trust * prior) / (self._variance + trust)
        return min(max(fitted, prior / _MAX_SURPRISE), steepest)


def _fit_shape(steps: Sequence[Step]) -> tuple[float, float] | None:
    """Fixed seconds and slope. None if streams took turns, so that each one costs in full."""
    if len({streams for *_, streams in steps}) < 2 or len({audio for _, audio, _ in steps}) < 2:
        return None
    slope, fixed_s = linear_regression([step[1] for step in steps], [step[0] for step in steps])
    return (fixed_s, max(slope, 0)) if fixed_s > 0 else None
