"""Looks for the mark in a recording, as its makers' detector does."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import soxr

from serve_app.audio.pcm import Samples
from serve_app.audio.trim import AUDIBLE
from serve_app.audio.watermark import network as perth

LEAST_S = 1  # Of sound. With half as much, one answer in a hundred is wrong.
PART_S = 10  # A recording is judged in parts of about this length.
_STRETCHES = {"slow": 1.25, "normal": 1, "fast": 0.75}
# The makers leave out only digital silence, so a pause's faint noise would outvote the speech.
_SPEECH_RANGE_DB = 30


@dataclass(frozen=True)
class Finding:
    sound_s: float = 0  # Without the silences.
    judged_s: float = 0  # Of the sound, in parts that have enough.
    marked_s: float = 0
    score: float = 0  # From 0 for no mark to 1, over all that was judged.


class Detector:
    def __init__(self) -> None:
        self._branches = {name: perth.Network(f"decoder.{name}_layers") for name in _STRETCHES}

    def examine(self, parts: Iterable[tuple[Samples, int]]) -> Finding:
        """Each part comes with its sample rate."""
        sound_s = judged_s = marked_s = total = 0.0
        for samples, rate in parts:
            sound_s += (own_s := _sound_s(samples, rate))
            if own_s >= LEAST_S:
                score = self.score(samples, rate)
                judged_s, total = judged_s + own_s, total + own_s * score
                marked_s += own_s * (score > 0.5)
        return Finding(sound_s, judged_s, marked_s, total / judged_s if judged_s else 0)

    def score(self, samples: Samples, rate: int) -> float:
        """Three networks read the spectrum at three speeds, and each says how much it counts."""
        padded = np.pad(soxr.resample(samples, rate, perth.RATE), perth.WINDOW // 2, "reflect")
        levels = perth.levels_of(perth.spectra_of(padded, perth.WINDOW, perth.HOP), perth.WINDOW)
        count, peaks = levels.shape[1], levels.max(0)
        is_heard = peaks > peaks.max() - _SPEECH_RANGE_DB / perth.RANGE_DB
        votes = []
        for name, stretch in _STRETCHES.items():
            times = np.linspace(0, count - 1, int(count * stretch))
            rows = [np.interp(times, np.arange(count), row) for row in levels[: perth.NUM_BINS]]
            stretched = np.pad(np.array(rows, np.float32), [(0, 0), (perth.REACH, 0)], "reflect")
            outputs = self._branches[name](stretched)
            votes.append(np.average(outputs, 1, np.interp(times, np.arange(count), is_heard)))
        confidences, scores = np.transpose(votes)
        weights = np.exp(confidences - confidences.max())
        return float(np.clip(np.average(scores, weights=weights), 0, 1))


def _sound_s(samples: Samples, rate: int) -> float:
    """Speech stays above a tenth of the audible level even in a quiet recording."""
    size = rate // 50
    peaks = np.abs(samples[: len(samples) // size * size]).reshape(-1, size).max(1)
    return float(np.sum(peaks > AUDIBLE / 10)) * size / rate
