"""Resamples and packs an utterance's samples, carrying state across packets."""

import numpy as np
import soxr
from numpy.typing import NDArray

Samples = NDArray[np.float32]


class PcmEncoder:
    def __init__(self, source_rate: int, target_rate: int, as_float: bool) -> None:
        self._as_float = as_float
        self._resampler = (
            soxr.ResampleStream(source_rate, target_rate, 1) if source_rate != target_rate else None
        )
        self.bytes_per_second = target_rate * (4 if as_float else 2)

    def encode(self, samples: Samples) -> bytes:
        return self._pack(self._resampler.resample_chunk(samples) if self._resampler else samples)

    def drain(self) -> bytes:
        """What the resampler still holds. More samples may follow."""
        if self._resampler is None:
            return b""
        tail = self._resampler.resample_chunk(np.zeros(0, np.float32), last=True)
        self._resampler.clear()
        return self._pack(tail)

    def _pack(self, samples: Samples) -> bytes:
        samples = np.clip(samples, -1, 1)
        if self._as_float:
            return samples.astype("<f4").tobytes()
        return np.rint(samples * 32767).astype("<i2").tobytes()
