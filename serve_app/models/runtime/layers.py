"""A transformer layer, with its attention and its cache left to the caller."""

from collections.abc import Callable

import torch
from torch import Tensor

from serve_app.models.runtime.kernels.choice import Kernels
from serve_app.models.runtime.kernels.plain import Heads, Rotation
from serve_app.models.runtime.products import Linear, after_scale
from serve_app.models.runtime.shape import TransformerConfig
from serve_app.models.runtime.weights import Weights

# From a layer's input to the attended values [B, T, heads * D]. It owns the cache.
Attend = Callable[[Heads, Tensor], Tensor]


class Rope:
    def __init__(self, config: TransformerConfig, weights: Weights) -> None:
        exponents = torch.arange(0, config.head_dim, 2, dtype=torch.float32) / config.head_dim
        self._frequencies = (1 / config.rope_theta**exponents).to(weights.device)
        self._dtype = weights.dtype

    def __call__(self, positions: Tensor) -> Rotation:
        """For positions [B, T], factors [B, T, 1, D] of a vector and of its halves swapped."""
        angles = positions[:, :, None, None].float() * self._frequencies
        cos, sin = angles.cos().to(self._dtype), angles.sin().to(self._dtype)
        return torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1)


class TransformerLayer:
    """Pre-norm attention and a gated MLP, with any head norms, biases or layer scales it has.

    The pre-norms' weights and the layer scales are folded into the products beside them.
    """

    def __init__(
        self, config: TransformerConfig, weights: Weights, name: str, kernels: Kernels
    ) -> None:
        self._eps, self._kernels = config.rms_norm_eps, kernels

        def take(*parts: str) -> Tensor:
            return torch.cat([weights.take(f"{name}.{p}.weight", torch.float32) for p in parts])

        def normed(norm: str, *parts: str) -> Linear:
            return after_scale(take(norm), take(*parts), weights.dtype)

        def scaled(part: str, scale: str) -> Linear:
            weight = take(part)
            if f"{name}.{scale}.scale" in weights:
                weight *= weights.take(f"{name}.{scale}.scale", torch.float32)[:, None]
            return Linear(weight.to(weights.dtype))

        head_norm = None
        if f"{name}.self_attn.q_norm.weight" in weights:
            query = take("self_attn.q_norm").expand(config.num_attention_heads, -1)
            key = take("self_attn.k_norm").expand(config.num_key_value_heads, -1)
            head_norm = torch.cat([query, key]).to(weights.dtype)
        qkv = normed("input_layernorm", *(f"self_attn.{part}_proj" for part in "qkv"))
        bias = None
        if f"{name}.self_attn.q_proj.bias" in weights:
            bias = torch.cat([weights.take(f"{name}.self_attn.{part}_proj.bias") for part in "qkv"])
        self._heads = Heads(config, qkv, head_norm, bias)
        self._out = scaled("self_attn.o_proj", "self_attn_layer_scale")
        self._gate_up = normed("post_attention_layernorm", "mlp.gate_proj", "mlp.up_proj")
        self._down = scaled("mlp.down_proj", "mlp_layer_scale")

    def __call__(self, x: Tensor, attend: Attend) -> Tensor:
        """x is [B, T, H] and contiguous, and is overwritten."""
        x = self._out.add_to(x, attend(self._heads, x))
        return self._down.add_to(x, self._kernels.gate(x, self._gate_up, self._eps))
