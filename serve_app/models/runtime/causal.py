"""Causal convolutions over streams of any age. Each keeps, per slot, the input that it will need.

Signals are [B, T, C]. A layer is called with the signal and its rows' slots.
"""

import torch
from torch import Tensor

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
        kernel: Tensor,
        bias: Tensor,
        state: SlotState,
        dilation: int = 1,
        depthwise: bool = False,
    ) -> None:
        groups = len(kernel) if depthwise else 1
        self._tail = Tail(state, (kernel.shape[2] - 1) * dilation, kernel.shape[1] * groups)
        self._conv = Conv(kernel, bias, dilation, groups)

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        return self._conv(self._tail.prepend(x, slots))


class Upsample:
    """A causal transposed convolution, as one product from input frames to `stride` outputs."""

    def __init__(self, kernel: Tensor, bias: Tensor, state: SlotState, stride: int) -> None:
        """`kernel` is [in, out, taps * stride]."""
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
