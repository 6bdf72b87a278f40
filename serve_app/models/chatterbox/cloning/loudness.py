"""Levels a clip by its gated, K-weighted loudness (ITU-R BS.1770)."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.chatterbox.config import SAMPLE_RATE

_TARGET_LUFS, _OFFSET_DB, _SILENT_LUFS = -27, -0.691, -70
_BLOCK, _HOP = int(0.4 * SAMPLE_RATE), int(0.1 * SAMPLE_RATE)


def levelled(samples: Tensor) -> Tensor:
    """A silent clip stays as it is."""
    num_blocks = round((len(samples) - _BLOCK) / _HOP) + 1
    weighted = F.pad(_k_weighted(samples), (0, _HOP))
    powers = weighted.square().unfold(0, _BLOCK, _HOP)[:num_blocks].mean(1)
    powers = powers[10 * powers.log10() + _OFFSET_DB > _SILENT_LUFS]
    if not len(powers):
        return samples
    lufs = 10 * math.log10(powers[powers > powers.mean() / 10].mean()) + _OFFSET_DB
    return samples * math.pow(10, (_TARGET_LUFS - lufs) / 20)


def _k_weighted(samples: Tensor) -> Tensor:
    """A shelf of 4 dB above 1.5 kHz and a high pass at 38 Hz, applied to the spectrum."""
    size = len(samples) + SAMPLE_RATE  # The filters' ringing dies out before it wraps round.
    half_angles = torch.fft.rfftfreq(size, dtype=torch.float64) * math.pi

    def laplace(corner_hz: float) -> Tensor:
        """The bilinear transform's variable, in units of the corner."""
        return 1j * half_angles.tan() / math.tan(math.pi * corner_hz / SAMPLE_RATE)  # type: ignore[no-any-return]

    s, gain = laplace(1500), 10 ** (4 / 40)
    slope = math.sqrt(2 * gain) * s
    shelf = gain * (gain * s**2 + slope + 1) / (s**2 + slope + gain)
    s = laplace(38)
    spectrum = torch.fft.rfft(samples.double(), size) * shelf * (s / (s + 1)) ** 2
    filtered: Tensor = torch.fft.irfft(spectrum, size)
    return filtered[: len(samples)]
