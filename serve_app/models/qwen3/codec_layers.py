"""The codec's convolutional layers. Each keeps, per slot, the tail of its input that it will need.

Signals are [B, T, C]. A layer is called with the signal and its rows' slots.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.qwen3.weights import Weights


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
        for tensor in self._tensors:
            tensor[slot] = 0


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
        kernel, self._bias = weights.linear(f"{name}.conv")
        self._groups = len(kernel) if depthwise else 1
        self._dilation = dilation
        self._tail = Tail(state, (kernel.shape[2] - 1) * dilation, kernel.shape[1] * self._groups)
        self._kernel = kernel[:, :, None].contiguous(memory_format=torch.channels_last)

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        image = self._tail.prepend(x, slots)[:, None].permute(0, 3, 1, 2)  # Channels last; no copy.
        y = F.conv2d(
            image, self._kernel, self._bias, dilation=(1, self._dilation), groups=self._groups
        )
        return y[:, :, 0].transpose(1, 2)


class Upsample:
    """A causal transposed convolution, as one product from input frames to `stride` outputs."""

    def __init__(self, weights: Weights, name: str, state: SlotState, stride: int) -> None:
        kernel, bias = weights.linear(f"{name}.conv")  # [in, out, taps * stride]
        self._num_taps, self._channels = kernel.shape[2] // stride, kernel.shape[1]
        self._tail = Tail(state, self._num_taps - 1, len(kernel))
        by_tap = kernel.unflatten(2, (self._num_taps, stride)).flip(2)  # The oldest frame first.
        self._matrix = by_tap.permute(3, 1, 2, 0).flatten(2).flatten(0, 1).contiguous()
        self._bias = bias.repeat(stride)

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        length = x.shape[1]
        x = self._tail.prepend(x, slots)
        taps = torch.cat([x[:, tap : tap + length] for tap in range(self._num_taps)], 2)
        return F.linear(taps, self._matrix, self._bias).view(len(x), -1, self._channels)


class Snake:
    """SnakeBeta, always in float32: in bfloat16 it gives NaNs."""

    def __init__(self, weights: Weights, name: str) -> None:
        self._frequency = weights.take(f"{name}.alpha", torch.float32).exp()
        self._gain = 1 / (weights.take(f"{name}.beta", torch.float32).exp() + 1e-9)

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        wide = x.float()
        return torch.addcmul(wide, (wide * self._frequency).sin_().square_(), self._gain).to(
            x.dtype
        )


class ResidualUnit:
    def __init__(self, weights: Weights, name: str, state: SlotState, dilation: int) -> None:
        self._first, self._second = Snake(weights, f"{name}.act1"), Snake(weights, f"{name}.act2")
        self._conv = CausalConv(weights, f"{name}.conv1", state, dilation)
        mix, self._bias = weights.linear(f"{name}.conv2.conv")
        self._mix = mix[:, :, 0]

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        y = self._second(self._conv(self._first(x, slots), slots), slots)
        return F.linear(y, self._mix, self._bias).add_(x)


class ConvNeXt:
    def __init__(self, weights: Weights, name: str, state: SlotState) -> None:
        self._conv = CausalConv(weights, f"{name}.dwconv", state, depthwise=True)
        self._norm = weights.linear(f"{name}.norm")
        self._up, self._down = weights.linear(f"{name}.pwconv1"), weights.linear(f"{name}.pwconv2")
        self._gamma = weights.take(f"{name}.gamma")

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        y = F.layer_norm(self._conv(x, slots), x.shape[-1:], *self._norm, eps=1e-6)
        return torch.addcmul(x, F.linear(F.gelu(F.linear(y, *self._up)), *self._down), self._gamma)
