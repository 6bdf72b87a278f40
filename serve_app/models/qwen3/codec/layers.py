"""The codec's convolutional layers. Each keeps, per slot, the tail of its input that it will need.

Signals are [B, T, C]. A layer is called with the signal and its rows' slots.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.runtime.kernels.choice import Kernels
from serve_app.models.runtime.products import Conv, Linear
from serve_app.models.runtime.weights import Weights


class SlotState:
    """Allocates what streams carry between steps. The extra last row is for padding."""

    def __init__(self, num_slots: int, weights: Weights) -> None:
        self.padding_slot = num_slots
        self._weights = weights
        self._tensors: list[Tensor] = []

    def allocate(self, *shape: int, dtype: torch.dtype | None = None) -> Tensor:
        dtype, device = dtype or self._weights.dtype, self._weights.device
        self._tensors.append(torch.zeros(self.padding_slot + 1, *shape, dtype=dtype, device=device))
        return self._tensors[-1]

    def reset(self, slot: int) -> None:
        # A launch for each dtype, and not for each layer: a first packet waits for this.
        for dtype in {tensor.dtype for tensor in self._tensors}:
            torch._foreach_zero_([row[slot] for row in self._tensors if row.dtype == dtype])

    def save(self, slot: int) -> tuple[Tensor, ...]:
        return tuple(tensor[slot].clone() for tensor in self._tensors)

    def restore(self, slot: int, saved: tuple[Tensor, ...]) -> None:
        for tensor, row in zip(self._tensors, saved, strict=True):
            tensor[slot] = row


class Tail:
    def __init__(self, state: SlotState, length: int, channels: int) -> None:
        self._length = length
        self._kept = state.allocate(length, channels)

    def prepend(self, x: Tensor, slots: Tensor) -> Tensor:
        if not self._length:
            return x
        x = torch.cat([self._kept[slots], x], 1)
        self._kept[slots] = x[:, -self._length :]
        return x


class CausalConv:
    def __init__(
        self,
        weights: Weights,
        name: str,
        state: SlotState,
        dilation: int = 1,
        depthwise: bool = False,
    ) -> None:
        kernel, bias = weights.with_bias(f"{name}.conv")
        groups = len(kernel) if depthwise else 1
        self._tail = Tail(state, (kernel.shape[2] - 1) * dilation, kernel.shape[1] * groups)
        self._conv = Conv(kernel, bias, dilation, groups)

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        return self._conv(self._tail.prepend(x, slots))


class Upsample:
    """A causal transposed convolution, as one product from input frames to `stride` outputs."""

    def __init__(self, weights: Weights, name: str, state: SlotState, stride: int) -> None:
        kernel, bias = weights.with_bias(f"{name}.conv")  # [in, out, taps * stride]
        self._num_taps, self._channels = kernel.shape[2] // stride, kernel.shape[1]
        self._tail = Tail(state, self._num_taps - 1, len(kernel))
        by_tap = kernel.unflatten(2, (self._num_taps, stride)).flip(2)  # The oldest frame first.
        self._linear = Linear(
            by_tap.permute(3, 1, 2, 0).flatten(2).flatten(0, 1), bias.repeat(stride)
        )

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        length = x.shape[1]
        x = self._tail.prepend(x, slots)
        taps = torch.cat([x[:, tap : tap + length] for tap in range(self._num_taps)], 2)
        return self._linear(taps).view(len(x), -1, self._channels)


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
        self._conv = CausalConv(weights, f"{name}.conv1", state, dilation)
        mix, bias = weights.with_bias(f"{name}.conv2.conv")
        self._mix = Linear(mix[:, :, 0], bias)

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        y = self._second(self._conv(self._first(x, slots), slots), slots)
        return self._mix(y).add_(x)


class ConvNeXt:
    def __init__(self, weights: Weights, name: str, state: SlotState) -> None:
        self._conv = CausalConv(weights, f"{name}.dwconv", state, depthwise=True)
        self._norm = weights.with_bias(f"{name}.norm")
        self._up = Linear(*weights.with_bias(f"{name}.pwconv1"))
        self._down = Linear(*weights.with_bias(f"{name}.pwconv2"))
        self._gamma = weights.take(f"{name}.gamma")

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        y = F.layer_norm(self._conv(x, slots), x.shape[-1:], *self._norm, eps=1e-6)
        return torch.addcmul(x, self._down(F.gelu(self._up(y))), self._gamma)
