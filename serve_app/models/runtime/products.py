"""Matrix products and convolutions with fixed weights.

On a CPU a matrix is packed for oneDNN once. Stock torch repacks it on every call, which at a step's
small batches takes longer than the product itself. Convolutions gain nothing from packing.
Such a product mostly waits for memory, so a float32 matrix that was published in 16 bits is kept in
16, and FBGEMM widens it as it goes. The arithmetic is float32's.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

_ONEDNN = torch.ops.mkldnn
_NO_ACTIVATION: tuple[str, list[float], str] = ("none", [], "")
_TYPICAL_ROWS = 8
_FBGEMM = torch.ops.quantized
_LEAST_NARROW_VALUES = 2**18  # Smaller matrices gain nothing.
_NARROW_ERROR = 1e-5  # Of the largest value. Float16 lacks only bfloat16's tiniest values.


def _can_pack(weight: Tensor) -> bool:
    if weight.device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    return weight.dtype == torch.float32 or bool(_ONEDNN._is_mkldnn_bf16_supported())


def _can_narrow(weight: Tensor) -> bool:
    if weight.numel() < _LEAST_NARROW_VALUES or weight.dtype != torch.float32:
        return False
    if not _can_pack(weight) or torch.backends.quantized.engine not in ("x86", "fbgemm"):
        return False
    return all(  # The first row settles most.
        (part.half() - part).abs_().max() <= _NARROW_ERROR * part.abs().max()
        for part in (weight[0], weight)
    )


class Linear:
    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self._is_packed, self._is_narrow = _can_pack(weight), _can_narrow(weight)
        self._weight, self._bias = weight.contiguous(), bias
        if self._is_narrow:
            self._weight = _FBGEMM.linear_prepack_fp16(self._weight, bias)
        elif self._is_packed:
            self._weight = _ONEDNN._reorder_linear_weight(self._weight, _TYPICAL_ROWS)

    def __call__(self, x: Tensor) -> Tensor:
        if self._is_narrow:
            wide: Tensor = _FBGEMM.linear_dynamic_fp16(x, self._weight)
            return wide
        if not self._is_packed:
            return F.linear(x, self._weight, self._bias)
        y: Tensor = _ONEDNN._linear_pointwise(x, self._weight, self._bias, *_NO_ACTIVATION)
        return y

    def add_to(self, total: Tensor, x: Tensor) -> Tensor:
        """In place, which on a GPU is part of the product's own kernel."""
        if self._is_packed or self._bias is not None:
            return total.add_(self(x))
        total.view(-1, total.shape[-1]).addmm_(x.flatten(0, -2), self._weight.T)
        return total


class _AfterScale(Linear):
    def __init__(self, scale: Tensor, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__(weight, bias)
        self._scale = scale

    def __call__(self, x: Tensor) -> Tensor:
        return super().__call__(x * self._scale)


def after_scale(
    scale: Tensor, weight: Tensor, dtype: torch.dtype, bias: Tensor | None = None
) -> Linear:
    """The product of `x * scale`. Both are float32, and `weight` may be overwritten.

    The scale is folded in, unless that would cost the matrix its 16 bits.
    """
    if dtype == torch.float32 and _can_narrow(weight):
        return _AfterScale(scale, weight, bias)
    return Linear(weight.mul_(scale).to(dtype), bias)


class Conv:
    """An unpadded convolution along T of signals [B, T, C], run as a channels-last image."""

    def __init__(self, kernel: Tensor, bias: Tensor, dilation: int, groups: int) -> None:
        self._kernel = kernel[:, :, None].contiguous(memory_format=torch.channels_last)
        self._bias, self._dilation, self._groups = bias, (1, dilation), groups

    def __call__(self, x: Tensor) -> Tensor:
        image = x[:, None].permute(0, 3, 1, 2)
        y = F.conv2d(image, self._kernel, self._bias, dilation=self._dilation, groups=self._groups)
        return y[:, :, 0].transpose(1, 2)
