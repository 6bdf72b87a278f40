"""Brings speech to a target loudness as it passes, as ITU-R BS.1770 measures it."""

from collections import deque
from functools import lru_cache

import numpy as np

from serve_app.audio.fade import smooth_under
from serve_app.audio.pcm import NO_SAMPLES, Samples

_STEP_S, _STEPS_A_BLOCK, _MEMORY_BLOCKS = 0.1, 4, 600
_OFFSET_DB, _SILENT_LUFS, _PAUSE_SHARE = -0.691, -70, 0.1
# Until there is speech to measure, it is taken to be as loud as voices usually are.
_USUAL_LUFS, _USUAL_BLOCKS = -23, 3
_MOST_GAIN_DB = 24
_LOUDEST_LUFS = -14  # Beyond it, speech is so flattened that Opus overshoots full scale.
_LIMITER_S, _HANDOVER_S = 0.015, 0.002  # The first is longer than a low voice's period.
# The standard's two filters at 48 kHz: a shelf, and a high pass.
_K_FILTERS = (
    ((1.53512486, -2.69169619, 1.19839281), (1, -1.69065929, 0.73248077)),
    ((1, -2, 1), (1, -1.99004745, 0.99007225)),
)


class Leveller:
    """A step of the audio chain. Its gain follows the last minute's speech, and holds none back."""

    def __init__(self, rate: int, target_lufs: float) -> None:
        self._rate, self._size = rate, round(_STEP_S * rate)
        self._target_lufs = min(target_lufs, _LOUDEST_LUFS)
        # A lossy codec, here or at the client, adds about 2 dB to peaks. They must then stay under
        # -3 dB for audiobook shops, and under full scale at louder targets.
        self._ceiling = 10 ** (np.clip(target_lufs + 14, -5, -3) / 20)
        self._unmeasured = self._limits = NO_SAMPLES
        self._steps: deque[float] = deque(maxlen=_STEPS_A_BLOCK)
        self._blocks: deque[float] = deque(maxlen=_MEMORY_BLOCKS)
        self._from_gain = self._to_gain = self._wanted_gain()
        self._last_reduction = 1.0

    def push(self, samples: Samples) -> Samples:
        first_cut = self._size - len(self._unmeasured)
        pieces = np.split(samples, range(first_cut, len(samples), self._size))
        return self._limit(np.concatenate([self._level(piece) for piece in pieces]))

    def drain(self) -> Samples:
        return NO_SAMPLES

    def _level(self, piece: Samples) -> Samples:
        """The gain moves evenly through each step, to what the steps before it called for."""
        progress = (len(self._unmeasured) + np.arange(len(piece), dtype=np.float32)) / self._size
        gains = self._from_gain + (self._to_gain - self._from_gain) * progress
        self._unmeasured = np.concatenate([self._unmeasured, piece])
        if len(self._unmeasured) == self._size:
            powers = np.abs(np.fft.rfft(self._unmeasured)) ** 2
            self._steps.append(float(powers @ _weights(self._size, self._rate)))
            if (block := sum(self._steps) / len(self._steps)) > _power(_SILENT_LUFS):
                self._blocks.append(block)
            self._unmeasured = NO_SAMPLES
            self._from_gain, self._to_gain = self._to_gain, self._wanted_gain()
        return np.asarray(piece * gains, np.float32)

    def _wanted_gain(self) -> float:
        blocks = np.array(self._blocks or [_power(_USUAL_LUFS)])
        speech = blocks[blocks > _PAUSE_SHARE * blocks.mean()]
        trust = len(speech) ** 2 / (len(speech) ** 2 + _USUAL_BLOCKS**2)
        lufs = trust * (10 * np.log10(speech.mean()) + _OFFSET_DB) + (1 - trust) * _USUAL_LUFS
        return float(10 ** (min(self._target_lufs - lufs, _MOST_GAIN_DB) / 20))

    def _limit(self, samples: Samples) -> Samples:
        """It sees a peak coming only within the packet, so at an edge it must turn down sooner."""
        reach = round(_LIMITER_S * self._rate)
        limits = (self._ceiling / np.maximum(np.abs(samples), self._ceiling)).astype(np.float32)
        known = np.concatenate([self._limits, limits])
        self._limits, gains = known[-reach:], smooth_under(known, reach)[-len(samples) :]
        handover = np.maximum(1 - np.arange(len(gains)) / (_HANDOVER_S * self._rate), 0)
        gains = np.minimum(gains + (self._last_reduction - gains[0]) * handover, limits)
        self._last_reduction = gains[-1]
        return np.asarray(samples * gains, np.float32)


def _power(lufs: float) -> float:
    return float(10 ** ((lufs - _OFFSET_DB) / 10))


@lru_cache(maxsize=16)
def _weights(size: int, rate: int) -> Samples:
    """From a step's squared spectrum to its weighted mean square."""
    z = np.exp(2j * np.pi * np.fft.rfftfreq(size, 1 / rate) / 48_000)
    response = np.prod([np.polyval(b, z) / np.polyval(a, z) for b, a in _K_FILTERS], axis=0)
    return np.asarray(2 * np.abs(response) ** 2 / size**2, np.float32)
