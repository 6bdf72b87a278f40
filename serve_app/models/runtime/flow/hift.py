"""The HiFT vocoder: a mel's pitch drives harmonics, which a network filters into a spectrum.

It is centred (Chatterbox, CosyVoice 2) or causal (CosyVoice 3). It keeps no state: a caller decodes
a window with margins, and carries the harmonics' phase.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.runtime.weights import Weights

SAMPLE_RATE = 24_000
SAMPLES_PER_MEL = 480
NUM_HARMONICS = 9
_STRIDES, _DILATIONS, _BLOCKS_PER_STAGE = (8, 5, 3), (1, 3, 5), 3
_FFT, _HOP = 16, 4
_BINS = _FFT // 2 + 1
_VOICED_HZ, _SINE_LEVEL, _VOICED_NOISE = 10, 0.1, 0.003
_MAX_MAGNITUDE, _MAX_SAMPLE = 100, 0.99


def _kernel(weights: Weights, name: str, dtype: torch.dtype) -> Tensor:
    """Most are stored as a direction and a length, under one of torch's two namings."""
    for parts in (("parametrizations.weight.original0", "parametrizations.weight.original1"),
                  ("weight_g", "weight_v")):  # fmt: skip
        if f"{name}.{parts[0]}" in weights:
            length, direction = (weights.take(f"{name}.{part}", torch.float32) for part in parts)
            norm: Tensor = direction.norm(dim=(1, 2), keepdim=True)
            return (direction * (length / norm)).to(dtype)
    return weights.take(f"{name}.weight", dtype)


class _Conv:
    """Of signals [B, C, 1, T], channels last. A causal one sees only back, or only ahead."""

    def __init__(
        self,
        weights: Weights,
        name: str,
        is_causal: bool,
        dilation: int = 1,
        looks_ahead: bool = False,
        dtype: torch.dtype | None = None,
    ) -> None:
        dtype = dtype or weights.dtype
        self._kernel = _as_image(_kernel(weights, name, dtype))
        self._bias, self._dilation = weights.take(f"{name}.bias", dtype), (1, dilation)
        reach = (self._kernel.shape[3] - 1) * dilation
        self._both_sides = 0 if is_causal else reach // 2
        self._one_side = ((0, reach) if looks_ahead else (reach, 0)) if is_causal else None

    def __call__(self, x: Tensor) -> Tensor:
        if self._one_side:
            x = F.pad(x, self._one_side)
        return F.conv2d(x, self._kernel, self._bias, 1, (0, self._both_sides), self._dilation)


class _Snake:
    def __init__(self, weights: Weights, name: str) -> None:
        rate = weights.take(f"{name}.alpha", torch.float32)[:, None, None]
        self._rate, self._gain = rate.to(weights.dtype), (1 / (rate + 1e-9)).to(weights.dtype)

    def __call__(self, x: Tensor) -> Tensor:
        return torch.addcmul(x, (x * self._rate).sin_().square_(), self._gain)


class _ResidualBlock:
    def __init__(self, weights: Weights, name: str, is_causal: bool) -> None:
        self._units = [
            (
                _Snake(weights, f"{name}.activations1.{i}"),
                _Conv(weights, f"{name}.convs1.{i}", is_causal, dilation),
                _Snake(weights, f"{name}.activations2.{i}"),
                _Conv(weights, f"{name}.convs2.{i}", is_causal),
            )
            for i, dilation in enumerate(_DILATIONS)
        ]

    def __call__(self, x: Tensor) -> Tensor:
        for first_snake, first, second_snake, second in self._units:
            x = second(second_snake(first(first_snake(x)))).add_(x)
        return x


class _Stage:
    """Raises the rate, and mixes in the excitation's spectrum."""

    def __init__(self, weights: Weights, name: str, index: int, is_causal: bool) -> None:
        self._stride, self._is_causal = _STRIDES[index], is_causal
        self._source_stride = math.prod(_STRIDES[index + 1 :])
        self._up, self._down = (
            (_as_image(_kernel(weights, part, weights.dtype)), weights.take(f"{part}.bias"))
            for part in (f"{name}ups.{index}", f"{name}source_downs.{index}")
        )
        self._source = _ResidualBlock(weights, f"{name}source_resblocks.{index}", is_causal)
        self._blocks = [
            _ResidualBlock(weights, f"{name}resblocks.{index * _BLOCKS_PER_STAGE + i}", is_causal)
            for i in range(_BLOCKS_PER_STAGE)
        ]

    def __call__(self, x: Tensor, spectrum: Tensor) -> Tensor:
        x, taps, stride = F.leaky_relu(x, 0.1), self._up[0].shape[3], self._source_stride
        if self._is_causal:
            x = F.interpolate(x, size=(1, x.shape[3] * self._stride))
            x = F.conv2d(F.pad(x, (taps - 1, 0)), *self._up)
            source = F.conv2d(F.pad(spectrum, (stride - 1, 0)), *self._down, (1, stride))
        else:
            x = F.conv_transpose2d(x, *self._up, (1, self._stride), (0, (taps - self._stride) // 2))
            source = F.conv2d(spectrum, *self._down, (1, stride), (0, stride // 2))
        if stride == 1:  # A centred spectrum has one column more than it has hops.
            x = torch.cat([x[..., 1:2], x], 3)
        x = self._source(source).add_(x)
        first, *others = (block(x) for block in self._blocks)
        return sum(others, first).div_(_BLOCKS_PER_STAGE)


class Pitch:
    def __init__(
        self, weights: Weights, name: str, is_causal: bool, dtype: torch.dtype = torch.float32
    ) -> None:
        """`name` is the vocoder's prefix. The phase sums any error, so 16 bits are too few."""
        name, self._dtype = f"{name}f0_predictor", dtype
        self._convs = [
            _Conv(weights, f"{name}.condnet.{i}", is_causal, looks_ahead=not i, dtype=dtype)
            for i in range(0, 10, 2)
        ]
        self._out = [weights.take(f"{name}.classifier.{k}", dtype) for k in ("weight", "bias")]

    def __call__(self, mel: Tensor) -> Tensor:
        """[B, T, 80] to hertz [B, T]. It reaches 5 mels each way; if causal, 8 back and 3 on."""
        x = mel.to(self._dtype)[:, None].permute(0, 3, 1, 2)
        for conv in self._convs:
            x = F.elu(conv(x))
        return F.linear(x[:, :, 0].transpose(1, 2), *self._out)[:, :, 0].abs().float()


class Vocoder:
    def __init__(self, weights: Weights, name: str, is_causal: bool) -> None:
        """`name` is a prefix, with its dot if it has one."""
        self._dtype, device = weights.dtype, weights.device
        self._merge = [
            weights.take(f"{name}m_source.l_linear.{k}", torch.float32) for k in ("weight", "bias")
        ]
        self._first = _Conv(weights, f"{name}conv_pre", is_causal, looks_ahead=True)
        self._stages = [_Stage(weights, name, i, is_causal) for i in range(len(_STRIDES))]
        self._last = _Conv(weights, f"{name}conv_post", is_causal)
        # The transforms are products: torch's inverse waits for the device, so no graph holds it.
        window = torch.hann_window(_FFT)
        angles = torch.arange(_BINS)[:, None] * torch.arange(_FFT) * (2 * math.pi / _FFT)
        analysis = torch.cat([angles.cos(), -angles.sin()]) * window
        mirrored = torch.tensor([1, *[2] * (_BINS - 2), 1] * 2)[:, None]
        self._analysis = analysis.T.to(device)
        self._synthesis = (analysis * mirrored / _FFT).to(device)
        self._window_power = window.square().to(device)

    def excite(self, pitch: Tensor, angles: Tensor, noise: Tensor) -> Tensor:
        """[B, 480 T], from hertz [B, T], and each harmonic's radians and noise, [B, 480 T, 9]."""
        is_voiced = (pitch > _VOICED_HZ)[:, :, None, None]
        angles, noise = (x.unflatten(1, (-1, SAMPLES_PER_MEL)) for x in (angles, noise))
        voiced = angles.sin().float() * _SINE_LEVEL + noise * _VOICED_NOISE
        harmonics = torch.where(is_voiced, voiced, noise * (_SINE_LEVEL / 3))
        return F.linear(harmonics, *self._merge).tanh().flatten(1)

    def __call__(self, mel: Tensor, excitation: Tensor, skip: int = 0) -> Tensor:
        """Samples [B, 480 (T - skip)] in float32, as if nothing lay beyond the mel [B, T, 80].

        Only the first stage, which has most of the reach, sees the first `skip` mels. The rest
        reach 4 mels each way; if causal, 7 back.
        """
        padded = F.pad(excitation[:, None], (_FFT // 2, _FFT // 2), "reflect")
        spectrum = (padded.unfold(2, _FFT, _HOP) @ self._analysis).to(self._dtype)
        x = self._first(mel.to(self._dtype)[:, None].permute(0, 3, 1, 2))
        x = self._stages[0](x, spectrum.permute(0, 3, 1, 2))[..., skip * _STRIDES[0] :]
        spectrum = spectrum[:, :, skip * SAMPLES_PER_MEL // _HOP :]
        for stage in self._stages[1:]:
            x = stage(x, spectrum.permute(0, 3, 1, 2))
        level, turn = self._last(F.leaky_relu(x))[:, :, 0].transpose(1, 2).float().chunk(2, 2)
        magnitude, phase = level.exp().clamp(max=_MAX_MAGNITUDE), turn.sin()
        pieces = torch.cat([magnitude * phase.cos(), magnitude * phase.sin()], 2) @ self._synthesis
        coverage = _overlap_add(self._window_power.expand(1, *pieces.shape[1:]))
        return (_overlap_add(pieces) / coverage).clamp(-_MAX_SAMPLE, _MAX_SAMPLE)


def _as_image(kernel: Tensor) -> Tensor:
    return kernel[:, :, None].contiguous(memory_format=torch.channels_last)


def _overlap_add(pieces: Tensor) -> Tensor:
    """[B, N, 16] to [B, 4 (N - 1)], without the half window at each end."""
    hops = pieces.split(_HOP, 2)
    first, *others = (F.pad(hop, (0, 0, i, len(hops) - 1 - i)) for i, hop in enumerate(hops))
    return sum(others, first).flatten(1)[:, _FFT // 2 : -_FFT // 2]
