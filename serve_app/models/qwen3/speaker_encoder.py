"""A clip to the vector that stands in for a named speaker: log-mels, then ECAPA-TDNN."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.qwen3.config import SpeakerConfig
from serve_app.models.runtime.weights import Weights

_FFT, _HOP = 1024, 256
# Slaney's mel scale is linear up to a knee, and logarithmic above it.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000, 15, math.log(6.4) / 27


class _Conv:
    """Keeps the length of a signal [C, T]."""

    def __init__(self, weights: Weights, name: str, dilation: int = 1) -> None:
        self._kernel = weights.on_host(f"speaker_encoder.{name}.weight")
        self._bias = weights.on_host(f"speaker_encoder.{name}.bias")
        self._dilation = dilation

    def __call__(self, x: Tensor) -> Tensor:
        if reach := self._dilation * (self._kernel.shape[2] // 2):
            x = F.pad(x, (reach, reach), "reflect")
        return F.conv1d(x, self._kernel, self._bias, dilation=self._dilation)


class _Block:
    """Bands of channels that each see the one before, and then a gate for every channel."""

    def __init__(self, weights: Weights, name: str, num_bands: int, dilation: int) -> None:
        self._enter, self._leave = (_Conv(weights, f"{name}.tdnn{i}.conv") for i in (1, 2))
        self._squeeze, self._excite = (_Conv(weights, f"{name}.se_block.conv{i}") for i in (1, 2))
        self._bands = [
            _Conv(weights, f"{name}.res2net_block.blocks.{i}.conv", dilation)
            for i in range(num_bands - 1)
        ]

    def __call__(self, x: Tensor) -> Tensor:
        untouched, *rest = self._enter(x).relu().chunk(len(self._bands) + 1)
        bands, last = [untouched], torch.zeros_like(untouched)
        for conv, band in zip(self._bands, rest, strict=True):
            bands.append(last := conv(band + last).relu())
        y = self._leave(torch.cat(bands)).relu()
        return x + y * self._excite(self._squeeze(y.mean(1, keepdim=True)).relu()).sigmoid()


class SpeakerEncoder:
    def __init__(self, config: SpeakerConfig, weights: Weights) -> None:
        first, *middle, last = config.enc_dilations
        self._filters = _mel_filters(config.mel_dim, config.sample_rate)
        self._stem = _Conv(weights, "blocks.0.conv", first)
        self._blocks = [
            _Block(weights, f"blocks.{index}", config.enc_res2net_scale, dilation)
            for index, dilation in enumerate(middle, 1)
        ]
        self._merge = _Conv(weights, "mfa.conv", last)
        self._look, self._score = _Conv(weights, "asp.tdnn.conv"), _Conv(weights, "asp.conv")
        self._output = _Conv(weights, "fc")

    def __call__(self, samples: Tensor) -> Tensor:
        """Samples [N] to a vector [H]."""
        levels = [self._stem(self._log_mels(samples)).relu()]
        for block in self._blocks:
            levels.append(block(levels[-1]))
        x = self._merge(torch.cat(levels[1:])).relu()
        overall = _moments(x, torch.full_like(x, 1 / x.shape[1])).expand(-1, x.shape[1])
        scores = self._score(self._look(torch.cat([x, overall])).relu().tanh())
        return self._output(_moments(x, scores.softmax(1)))[:, 0]

    def _log_mels(self, samples: Tensor) -> Tensor:
        margin = (_FFT - _HOP) // 2
        frames = F.pad(samples[None], (margin, margin), "reflect")[0].unfold(0, _FFT, _HOP)
        spectrum = torch.fft.rfft(frames * torch.hann_window(_FFT))
        magnitudes: Tensor = (spectrum.real.square() + spectrum.imag.square() + 1e-9).sqrt()
        return (self._filters @ magnitudes.T).clamp(min=1e-5).log()


def _moments(x: Tensor, shares: Tensor) -> Tensor:
    """Each channel's weighted mean, then each one's deviation: [2 C, 1]."""
    mean = (shares * x).sum(1, keepdim=True)
    variance = (shares * (x - mean).square()).sum(1, keepdim=True)
    return torch.cat([mean, variance.clamp(min=1e-12).sqrt()])


def _mel_filters(count: int, sample_rate: int) -> Tensor:
    """Triangles of equal area, up to half the sample rate: [count, bins]."""
    top = _KNEE_MEL + math.log(sample_rate / 2 / _KNEE_HZ) / _LOG_STEP
    mels = torch.linspace(0, top, count + 2, dtype=torch.float64)[:, None]
    above_knee = ((mels - _KNEE_MEL) * _LOG_STEP).exp()
    edges = _KNEE_HZ * torch.where(mels < _KNEE_MEL, mels / _KNEE_MEL, above_knee)
    low, peak, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = torch.linspace(0, sample_rate / 2, _FFT // 2 + 1, dtype=torch.float64)
    triangles = torch.minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak))
    return (triangles.clamp(min=0) * 2 / (high - low)).float()
