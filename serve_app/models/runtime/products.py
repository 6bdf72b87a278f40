"""Matrix products and convolutions with fixed weights.

On a CPU a matrix is packed for oneDNN once. Stock torch repacks it on every call, which at a step's
small batches takes longer than the product itself. Convolutions gain nothing from packing.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

_ONEDNN = torch.ops.mkldnn
_NO_ACTIVATION: tuple[str, list[float], str] = ("none", [], "")
_TYPICAL_ROWS = 8


def _can_pack(weight: Tensor) -> bool:
    if weight.device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    return weight.dtype == torch.float32 or bool(_ONEDNN._is_mkldnn_bf16_supported())


class Linear:
    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self._is_packed = _can_pack(weight)
        weight = weight.contiguous()
        self._weight = (
            _ONEDNN._reorder_linear_weight(weight, _TYPICAL_ROWS) if self._is_packed else weight
        )
        self._bias = bias

    def __call__(self, x: Tensor) -> Tensor:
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


class Conv:
    """An unpadded convolution along T of signals [B, T, C], run as a channels-last image."""

    def __init__(self, kernel: Tensor, bias: Tensor, dilation: int, groups: int) -> None:
        self._kernel = kernel[:, :, None].contiguous(memory_format=torch.channels_last)
        self._bias, self._dilation, self._groups = bias, (1, dilation), groups

    def __call__(self, x: Tensor) -> Tensor:
        image = x[:, None].permute(0, 3, 1, 2)
        y = F.conv2d(image, self._kernel, self._bias, dilation=self._dilation, groups=self._groups)
        return y[:, :, 0].transpose(1, 2)
