"""The codec's own layers, which are called as those of runtime/causal.py are."""

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.runtime.causal import CausalConv, SlotState
from serve_app.models.runtime.kernels.choice import Kernels
from serve_app.models.runtime.products import Linear
from serve_app.models.runtime.weights import Weights


class Snake:
    def __init__(self, weights: Weights, name: str, kernels: Kernels) -> None:
        self._kernels = kernels
        self._frequency = weights.take(f"{name}.alpha", torch.float32).exp()
        self._gain = 1 / (weights.take(f"{name}.beta", torch.float32).exp() + 1e-9)

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        return self._kernels.snake(x, self._frequency, self._gain)


class ResidualUnit:
    def __init__(
        self, weights: Weights, name: str, state: SlotState, kernels: Kernels, dilation: int
    ) -> None:
        self._first, self._second = (Snake(weights, f"{name}.act{i}", kernels) for i in (1, 2))
        self._conv = CausalConv(*weights.with_bias(f"{name}.conv1.conv"), state, dilation)
        mix, bias = weights.with_bias(f"{name}.conv2.conv")
        self._mix = Linear(mix[:, :, 0], bias)

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        y = self._second(self._conv(self._first(x, slots), slots), slots)
        return self._mix(y).add_(x)


class ConvNeXt:
    def __init__(self, weights: Weights, name: str, state: SlotState) -> None:
        self._conv = CausalConv(*weights.with_bias(f"{name}.dwconv.conv"), state, depthwise=True)
        self._norm = weights.with_bias(f"{name}.norm")
        self._up = Linear(*weights.with_bias(f"{name}.pwconv1"))
        self._down = Linear(*weights.with_bias(f"{name}.pwconv2"))
        self._gamma = weights.take(f"{name}.gamma")

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        y = F.layer_norm(self._conv(x, slots), x.shape[-1:], *self._norm, eps=1e-6)
        return torch.addcmul(x, self._down(F.gelu(self._up(y))), self._gamma)
