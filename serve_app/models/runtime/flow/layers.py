"""Small layers that the flow's networks share."""

from itertools import count

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.runtime.flow.context import Context
from serve_app.models.runtime.products import Linear
from serve_app.models.runtime.weights import Weights


def numbered(weights: Weights, prefix: str, telltale: str) -> list[str]:
    """`prefix.0`, `prefix.1` and so on, while they have that tensor. There is at least one."""
    end = next(i for i in count(1) if f"{prefix}.{i}.{telltale}" not in weights)
    return [f"{prefix}.{i}" for i in range(end)]


def linear(weights: Weights, name: str) -> Linear:
    """Also for a convolution of one tap."""
    weight, bias = weights.with_bias(name)
    return Linear(weight.flatten(1), bias)


class LayerNorm:
    def __init__(self, weights: Weights, name: str, eps: float = 1e-5) -> None:
        self._scale, self._shift = weights.with_bias(name)
        self._eps = eps

    def __call__(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], self._scale, self._shift, self._eps)


class ShortConv:
    """A convolution of a few taps, as one product."""

    def __init__(self, weights: Weights, name: str) -> None:
        kernel, bias = weights.with_bias(name)
        self._name, self.reach = name, kernel.shape[2] - 1
        self._linear = Linear(kernel.transpose(1, 2).flatten(1), bias)

    def unpadded(self, x: Tensor) -> Tensor:
        length = x.shape[1] - self.reach
        return self._linear(torch.cat([x[:, i : i + length] for i in range(self.reach + 1)], 2))

    def causal(self, x: Tensor, context: Context) -> Tensor:
        return self.unpadded(context.with_tail(self._name, x, self.reach))
