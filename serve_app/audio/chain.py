"""The steps from a model's samples to a client's bytes. Each carries its state across packets."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import soxr

from serve_app.audio.encoder import Encoder
from serve_app.audio.pcm import NO_SAMPLES, Samples
from serve_app.audio.tempo import Tempo
from serve_app.audio.trim import Trimmer


class Step(Protocol):
    def push(self, samples: Samples) -> Samples:
        """It may hold some back."""

    def drain(self) -> Samples:
        """What it holds. More may be pushed afterwards."""


class Gain:
    def __init__(self, factor: float) -> None:
        self._factor = factor

    def push(self, samples: Samples) -> Samples:
        return samples * self._factor

    def drain(self) -> Samples:
        return NO_SAMPLES


class Resampler:
    def __init__(self, source_rate: int, rate: int) -> None:
        self._stream = soxr.ResampleStream(source_rate, rate, 1)

    def push(self, samples: Samples) -> Samples:
        return np.asarray(self._stream.resample_chunk(samples))

    def drain(self) -> Samples:
        tail = self._stream.resample_chunk(NO_SAMPLES, last=True)
        self._stream.clear()
        return np.asarray(tail)


class AudioChain:
    def __init__(
        self, encoding: str, source_rate: int, rate: int, speed: float = 1, gain: float = 1
    ) -> None:
        self._source_rate, self._speed = source_rate, speed
        self._trimmer, self._encoder = Trimmer(source_rate), Encoder(encoding, rate)
        # These change how long speech lasts, so a pause joins the chain after them.
        self._timing: list[Step] = [self._trimmer]
        self._timing += [Tempo(source_rate, speed)] if speed != 1 else []
        self._shaping: list[Step] = [Gain(gain)] if gain != 1 else []
        self._shaping += [Resampler(source_rate, rate)] if rate != source_rate else []
        self._steps = self._timing + self._shaping
        self._num_silent = 0

    @property
    def num_kept(self) -> int:
        """The samples of speech pushed, less the silence before the first sound."""
        return self._trimmer.num_kept

    @property
    def given_s(self) -> float:
        """Where all that was given so far will end, for the listener. `sent_s` may lag it."""
        num_samples = self.num_kept / self._speed + self._num_silent
        return num_samples / self._source_rate + self._encoder.padding_s

    @property
    def sent_s(self) -> float:
        return self._encoder.sent_s

    def push(self, samples: Samples) -> bytes:
        return self._encoder.encode(_push(self._steps, samples))

    def pause(self, seconds: float) -> bytes:
        silence = np.zeros(round(seconds * self._source_rate), np.float32)
        self._num_silent += len(silence)
        samples = np.concatenate([_drain(self._timing), silence])
        return self._encoder.encode(_push(self._shaping, samples))

    def drain(self, is_end: bool) -> bytes:
        """All that is held. Doing it again gives nothing."""
        data = self._encoder.encode(_drain(self._steps))
        return data + (self._encoder.finish() if is_end else self._encoder.drain())


def _push(steps: Sequence[Step], samples: Samples) -> Samples:
    for step in steps:
        samples = step.push(samples) if len(samples) else samples
    return samples


def _drain(steps: Sequence[Step]) -> Samples:
    samples = NO_SAMPLES
    for step in steps:
        samples = np.concatenate([_push([step], samples), step.drain()])
    return samples
