"""The steps from a model's samples to a client's bytes. Each carries its state across packets."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
import soxr

from serve_app.audio.encoder import Encoder
from serve_app.audio.pcm import NO_SAMPLES, Samples
from serve_app.audio.tempo import Tempo
from serve_app.audio.trim import Trimmer

_WARM_UP_S = 0.1  # Longer than the resampler's filter.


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


class Restart(NamedTuple):
    """A place from which a new chain gives the same samples, once its resampler has warmed up."""

    num_in: int = 0  # Of the segment.
    num_out: int = 0  # Of the utterance, as are the rest.
    num_kept: int = 0
    num_trimmed: int = 0


class AudioChain:
    """No step carries anything from one segment or pause into the next, except the encoder."""

    def __init__(
        self,
        encoding: str,
        source_rate: int,
        rate: int,
        speed: float = 1,
        gain: float = 1,
        last_steps: Sequence[Step] = (),
    ) -> None:
        """`last_steps` work at the output's rate, and hold nothing back."""
        self._source_rate, self._rate = source_rate, rate
        self._trimmer, self._encoder = Trimmer(source_rate), Encoder(encoding, rate)
        resampler: list[Step] = [Resampler(source_rate, rate)] if rate != source_rate else []
        self._lasting_steps = [*resampler, *last_steps]
        self.begin_segment(speed, gain)
        self._start = Restart()
        self._num_in = self.num_out = 0
        self._num_to_skip = self._first_out = 0

    @property
    def num_kept(self) -> int:
        """The samples of speech pushed, less the silence before the first sound."""
        return self._trimmer.num_kept

    @property
    def given_s(self) -> float:
        """Where all that was given so far will end, for the listener. `sent_s` may lag it."""
        speech_s = (self.num_kept - self._start.num_kept) / self.speed / self._source_rate
        return self._start.num_out / self._rate + speech_s + self._encoder.padding_s

    @property
    def sent_s(self) -> float:
        return self._first_out / self._rate + self._encoder.sent_s

    @property
    def restart(self) -> Restart:
        """The latest one. The tempo filter has none within a segment."""
        start, source_rate, rate = self._start, self._source_rate, self._rate
        period = source_rate // math.gcd(source_rate, rate)
        warm_up = round(_WARM_UP_S * source_rate) * (rate != source_rate)
        count = ((self.num_out - start.num_out) * source_rate // rate - warm_up) // period * period
        if self.speed != 1 or count <= 0:
            return start
        return start._replace(
            num_in=self._num_in - (self.num_kept - start.num_kept - count),
            num_out=start.num_out + count * rate // source_rate,
            num_kept=start.num_kept + count,
        )

    def go_on_from(self, restart: Restart, num_to_skip: int, first_out: int) -> None:
        """The input begins `num_to_skip` before the restart, and the output at `first_out`."""
        self._start, self._num_to_skip, self._first_out = restart, num_to_skip, first_out
        self._num_in, self.num_out = restart.num_in, restart.num_out
        self._trimmer.go_on_from(restart.num_trimmed, restart.num_kept)

    def begin_segment(self, speed: float, gain: float) -> None:
        self.speed = speed
        self._steps: list[Step] = [self._trimmer]
        self._steps += [Tempo(self._source_rate, speed)] if speed != 1 else []
        self._steps += [Gain(gain)] if gain != 1 else []
        self._steps += self._lasting_steps

    def push(self, samples: Samples) -> bytes:
        if skipped := min(self._num_to_skip, len(samples)):
            samples, self._num_to_skip = samples[skipped:], self._num_to_skip - skipped
        self._num_in += len(samples)
        return self._encode(_push(self._steps, samples))

    def end_segment(self) -> bytes:
        data = self._encode(_drain(self._steps))
        self._num_in, dropped = 0, self._trimmer.num_dropped
        self._start = Restart(0, self.num_out, self.num_kept, dropped)
        return data

    def pause(self, seconds: float) -> bytes:
        data, silence = self.end_segment(), np.zeros(round(seconds * self._rate), np.float32)
        return data + self._encode(silence) + self.end_segment()

    def drain(self, is_end: bool) -> bytes:
        """All that is held. Doing it again gives nothing."""
        return self.end_segment() + (self._encoder.finish() if is_end else self._encoder.drain())

    def _encode(self, samples: Samples) -> bytes:
        num_sent_before = max(0, self._first_out - self.num_out)
        self.num_out += len(samples)
        return self._encoder.encode(samples[num_sent_before:])


def _push(steps: Sequence[Step], samples: Samples) -> Samples:
    for step in steps:
        samples = step.push(samples) if len(samples) else samples
    return samples


def _drain(steps: Sequence[Step]) -> Samples:
    samples = NO_SAMPLES
    for step in steps:
        samples = np.concatenate([_push([step], samples), step.drain()])
    return samples
