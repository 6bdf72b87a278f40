"""Each architecture's layers for the torch backbone, with what comes before and after them."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.errors import SetupError
from serve_app.models.runtime.backbones.base import BackboneSpec
from serve_app.models.runtime.kernels.choice import Kernels
from serve_app.models.runtime.kernels.plain import Heads, rms_norm
from serve_app.models.runtime.layers import Attend, Rope, TransformerLayer
from serve_app.models.runtime.products import Linear
from serve_app.models.runtime.shape import TransformerConfig
from serve_app.models.runtime.weights import Weights

Layer = Callable[[Tensor, Attend], Tensor]


class QwenStack:
    """Qwen2 and Qwen3, which its layers tell apart by their tensors."""

    def __init__(self, spec: BackboneSpec, weights: Weights, kernels: Kernels) -> None:
        config, self._eps = spec.config, spec.config.rms_norm_eps
        self.layers: list[Layer] = [
            TransformerLayer(config, weights, f"{spec.prefix}.layers.{index}", kernels)
            for index in range(config.num_hidden_layers)
        ]
        self._norm = weights.take(f"{spec.prefix}.norm.weight") if spec.has_final_norm else None
        positions = torch.arange(spec.max_positions, device=weights.device)
        self.rotation = Rope(config, weights)(positions[None])

    def enter(self, inputs: Tensor, positions: Tensor) -> Tensor:
        return inputs

    def leave(self, x: Tensor) -> Tensor:
        # A copy, since x is the caller's buffer of inputs.
        return x.clone() if self._norm is None else rms_norm(x, self._norm, self._eps)


class Gpt2Stack:
    """GPT-2, on the same kernels as Qwen.

    Only LayerNorms read its residual stream, and they ignore the mean. So all that is added to the
    stream is centred once, in the weights, and then each LayerNorm is an RMS norm and a bias.
    """

    def __init__(self, spec: BackboneSpec, weights: Weights, kernels: Kernels) -> None:
        config, self._eps = spec.config, spec.config.rms_norm_eps
        self.layers: list[Layer] = [
            Gpt2Layer(config, weights, f"{spec.prefix}.h.{index}")
            for index in range(config.num_hidden_layers)
        ]
        table = position_table(spec, weights)
        self._positions = table.to(weights.device, weights.dtype, copy=True)
        self._norm = weights.with_bias(f"{spec.prefix}.ln_f")
        ones = self._positions.new_ones(1, spec.max_positions, 1, config.head_dim)
        self.rotation = ones, torch.zeros_like(ones)

    def enter(self, inputs: Tensor, positions: Tensor) -> Tensor:
        return _centred(inputs + self._positions[positions])

    def leave(self, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *self._norm, self._eps)


class Gpt2Layer:
    def __init__(self, config: TransformerConfig, weights: Weights, name: str) -> None:
        self._eps = config.rms_norm_eps

        def take(part: str) -> tuple[Tensor, Tensor]:
            weight, bias = (f"{name}.{part}.{kind}" for kind in ("weight", "bias"))
            return weights.take(weight, torch.float32), weights.take(bias, torch.float32)

        def normed(norm: str, part: str) -> tuple[Tensor, Tensor]:
            (gain, shift), (matrix, bias) = take(norm), take(part)  # A matrix is [inputs, outputs].
            return (matrix.T * gain).to(weights.dtype), (shift @ matrix + bias).to(weights.dtype)

        def centred(part: str) -> Linear:
            matrix, bias = (_centred(tensor).to(weights.dtype) for tensor in take(part))
            return Linear(matrix.T, bias)

        qkv, qkv_bias = normed("ln_1", "attn.c_attn")
        self._heads = Heads(config, Linear(qkv), None, qkv_bias)
        self._out, self._down = centred("attn.c_proj"), centred("mlp.c_proj")
        self._up = Linear(*normed("ln_2", "mlp.c_fc"))

    def __call__(self, x: Tensor, attend: Attend) -> Tensor:
        x = self._out.add_to(x, attend(self._heads, x))
        inner = F.gelu(self._up(rms_norm(x, None, self._eps)), approximate="tanh")
        return self._down.add_to(x, inner)


def position_table(spec: BackboneSpec, weights: Weights) -> Tensor:
    """GPT-2's, as stored, for as many positions as a slot has."""
    table = weights.claim(name := f"{spec.prefix}.wpe.weight")
    if len(table) < spec.max_positions:
        raise SetupError(f"the model's {name} has fewer than {spec.max_positions} positions")
    return table[: spec.max_positions]


def _centred(x: Tensor) -> Tensor:
    return x - x.mean(-1, keepdim=True)
