"""A clip to the flow's speaker vector (CAM++): 2-D convolutions, gated dense blocks, statistics."""

from itertools import count, takewhile

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.runtime.flow.features import centred_fbank
from serve_app.models.runtime.weights import Weights

_DILATIONS = (1, 2, 2)
_SEGMENT = 100


class _BatchNorm:
    def __init__(self, weights: Weights, name: str, is_affine: bool = True) -> None:
        parts = ("running_mean", "running_var", *(("weight", "bias") if is_affine else ()))
        self._mean, self._variance, *self._affine = (weights.take(f"{name}.{p}") for p in parts)

    def __call__(self, x: Tensor) -> Tensor:
        return F.batch_norm(x, self._mean, self._variance, *self._affine)  # type: ignore[arg-type]


class _ImageConv:
    """With its norm. It strides along frequency only."""

    def __init__(self, weights: Weights, conv: str, norm: str, stride: int = 1) -> None:
        self._kernel, self._norm = weights.take(f"{conv}.weight"), _BatchNorm(weights, norm)
        self._stride = stride, 1

    def __call__(self, x: Tensor) -> Tensor:
        return self._norm(F.conv2d(x, self._kernel, None, self._stride, self._kernel.shape[2] // 2))


class _ImageBlock:
    def __init__(self, weights: Weights, name: str, halves: bool) -> None:
        self._first = _ImageConv(weights, f"{name}.conv1", f"{name}.bn1", 1 + halves)
        self._second = _ImageConv(weights, f"{name}.conv2", f"{name}.bn2")
        shortcut = f"{name}.shortcut"
        self._bypass = _ImageConv(weights, f"{shortcut}.0", f"{shortcut}.1", 2) if halves else None

    def __call__(self, x: Tensor) -> Tensor:
        y = self._second(self._first(x).relu())
        return (y + (self._bypass(x) if self._bypass else x)).relu()


class _DenseLayer:
    """New channels, gated by the whole clip and by their own two seconds of it."""

    def __init__(self, weights: Weights, name: str, dilation: int) -> None:
        self._norms = [_BatchNorm(weights, f"{name}.nonlinear{i}.batchnorm") for i in (1, 2)]
        self._narrow, self._dilation = weights.take(f"{name}.linear1.weight"), dilation
        self._local = weights.take(f"{name}.cam_layer.linear_local.weight")
        self._gate = [weights.with_bias(f"{name}.cam_layer.linear{i}") for i in (1, 2)]

    def __call__(self, x: Tensor) -> Tensor:
        y = self._norms[1](F.conv1d(self._norms[0](x).relu(), self._narrow)).relu()
        context = F.avg_pool1d(y, _SEGMENT, ceil_mode=True) + y.mean(2, keepdim=True)
        gate = F.conv1d(F.conv1d(context, *self._gate[0]).relu(), *self._gate[1]).sigmoid()
        new = F.conv1d(y, self._local, padding=self._dilation, dilation=self._dilation)
        return torch.cat([x, new * gate.repeat_interleave(_SEGMENT, 2)[:, :, : x.shape[2]]], 1)


class _DenseBlock:
    def __init__(self, weights: Weights, prefix: str, number: int, dilation: int) -> None:
        names = (f"{prefix}.block{number}.tdnnd{i}" for i in count(1))
        present = takewhile(lambda name: f"{name}.linear1.weight" in weights, names)
        self._layers = [_DenseLayer(weights, name, dilation) for name in present]
        self._norm = _BatchNorm(weights, f"{prefix}.transit{number}.nonlinear.batchnorm")
        self._narrow = weights.take(f"{prefix}.transit{number}.linear.weight")

    def __call__(self, x: Tensor) -> Tensor:
        for layer in self._layers:
            x = layer(x)
        return F.conv1d(self._norm(x).relu(), self._narrow)


class CamPlusPlus:
    def __init__(self, weights: Weights) -> None:
        head, body = "speaker_encoder.head", "speaker_encoder.xvector"
        self._enter, self._leave = (
            _ImageConv(weights, f"{head}.conv{i}", f"{head}.bn{i}", stride=i) for i in (1, 2)
        )
        self._images = [
            _ImageBlock(weights, f"{head}.layer{layer}.{i}", halves=not i)
            for layer in (1, 2)
            for i in (0, 1)
        ]
        self._flatten = weights.take(f"{body}.tdnn.linear.weight")
        self._norms = [
            _BatchNorm(weights, f"{body}.{part}.batchnorm")
            for part in ("tdnn.nonlinear", "out_nonlinear")
        ]
        self._blocks = [_DenseBlock(weights, body, *pair) for pair in enumerate(_DILATIONS, 1)]
        self._out = weights.take(f"{body}.dense.linear.weight")[:, :, 0]
        self._out_norm = _BatchNorm(weights, f"{body}.dense.nonlinear.batchnorm", is_affine=False)

    def __call__(self, samples: Tensor) -> Tensor:
        """[192], from 16 kHz."""
        x = self._enter(centred_fbank(samples).T[None, None]).relu()
        for image in self._images:
            x = image(x)
        x = self._leave(x).relu().flatten(1, 2)
        x = self._norms[0](F.conv1d(x, self._flatten, stride=2, padding=2)).relu()
        for block in self._blocks:
            x = block(x)
        x = self._norms[1](x).relu()
        return self._out_norm(F.linear(torch.cat([x.mean(2), x.std(2)], 1), self._out))[0]
