"""The transformer layer that the code predictor and the codec share."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.qwen3.config import TransformerConfig
from serve_app.models.qwen3.products import Linear
from serve_app.models.qwen3.weights import Weights

# Queries, new keys and values, each [B, heads, T, D], to the attended values. It owns the cache.
Attend = Callable[[Tensor, Tensor, Tensor], Tensor]
Rotation = tuple[Tensor, Tensor]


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


def rms_norm(x: Tensor, weight: Tensor | None, eps: float) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], weight, eps)


class TransformerLayer:
    """Pre-norm attention and a gated MLP, with per-head norms or layer scales if it has them."""

    def __init__(self, config: TransformerConfig, weights: Weights, name: str) -> None:
        self._config = config

        def take(*parts: str) -> Tensor:
            return torch.cat([weights.take(f"{name}.{part}.weight") for part in parts])

        def scaled(part: str, scale: str) -> Tensor:
            if f"{name}.{scale}.scale" not in weights:
                return take(part)
            return take(part) * weights.take(f"{name}.{scale}.scale")[:, None]

        self._attention_norm = take("input_layernorm")
        self._qkv = Linear(take("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"))
        self._out = Linear(scaled("self_attn.o_proj", "self_attn_layer_scale"))
        self._mlp_norm = take("post_attention_layernorm")
        self._gate_up = Linear(take("mlp.gate_proj", "mlp.up_proj"))
        self._down = Linear(scaled("mlp.down_proj", "mlp_layer_scale"))
        self._head_norm = None
        if f"{name}.self_attn.q_norm.weight" in weights:
            query = take("self_attn.q_norm").expand(config.num_attention_heads, -1)
            key = take("self_attn.k_norm").expand(config.num_key_value_heads, -1)
            self._head_norm = torch.cat([query, key])

    def __call__(self, x: Tensor, rotation: Rotation, attend: Attend) -> Tensor:
        """x is [B, T, H]."""
        config, eps = self._config, self._config.rms_norm_eps
        num_q, num_kv = config.num_attention_heads, config.num_key_value_heads
        heads = self._qkv(rms_norm(x, self._attention_norm, eps))
        qk, v = heads.unflatten(-1, (-1, config.head_dim)).split([num_q + num_kv, num_kv], 2)
        if self._head_norm is not None:
            qk = rms_norm(qk, None, eps) * self._head_norm
        qk = torch.addcmul(qk * rotation[0], qk.roll(config.head_dim // 2, -1), rotation[1])
        q, k = qk.transpose(1, 2).split([num_q, num_kv], 1)
        x = x + self._out(attend(q, k, v.transpose(1, 2)).transpose(1, 2).flatten(2))
        gate, up = self._gate_up(rms_norm(x, self._mlp_norm, eps)).chunk(2, -1)
        return x + self._down(F.silu(gate) * up)
