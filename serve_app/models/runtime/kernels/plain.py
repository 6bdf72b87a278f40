"""The operations that have a fused GPU kernel, in plain torch. See choice.py."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.runtime.products import Linear
from serve_app.models.runtime.shape import TransformerConfig

Rotation = tuple[Tensor, Tensor]


def rms_norm(x: Tensor, weight: Tensor | None, eps: float) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], weight, eps)


@dataclass(frozen=True)
class Heads:
    """From a layer's input [B, T, H] to its queries, keys and values, each [B, heads, T, D]."""

    config: TransformerConfig
    product: Linear  # With the input norm's weight folded in.
    norm: Tensor | None  # [query heads + key heads, D]
    bias: Tensor | None = None  # Apart from the product, which a fused kernel scales first.

    def __call__(self, x: Tensor, rotation: Rotation) -> tuple[Tensor, Tensor, Tensor]:
        config, eps = self.config, self.config.rms_norm_eps
        num_q, num_kv = config.num_attention_heads, config.num_key_value_heads
        heads = self.product(rms_norm(x, None, eps))
        if self.bias is not None:
            heads += self.bias
        qk, v = heads.unflatten(-1, (-1, config.head_dim)).split([num_q + num_kv, num_kv], 2)
        if self.norm is not None:
            qk = rms_norm(qk, None, eps) * self.norm
        qk = torch.addcmul(qk * rotation[0], qk.roll(config.head_dim // 2, -1), rotation[1])
        q, k = qk.transpose(1, 2).split([num_q, num_kv], 1)
        return q, k, v.transpose(1, 2)


def attend(cache: Tensor, start: int, rotation: Rotation, heads: Heads, x: Tensor) -> Tensor:
    """Attention in a short sequence, for x at positions from `start`. Several must start at 0.

    `cache` is [2, B, key heads, positions, D], and `rotation` covers all the positions.
    """
    stop = start + x.shape[1]
    q, k, v = heads(x, (rotation[0][:, start:stop], rotation[1][:, start:stop]))
    keys, values = cache[0, :, :, :stop], cache[1, :, :, :stop]
    keys[:, :, start:], values[:, :, start:] = k, v
    y = F.scaled_dot_product_attention(q, keys, values, is_causal=start == 0, enable_gqa=True)
    return y.transpose(1, 2).flatten(2)


@dataclass(frozen=True)
class Pages:
    """Where a step's positions are in a paged cache. A slot's are next to each other."""

    places: Tensor  # [T, 3]: slot, position and block.
    table: Tensor  # [slots, blocks]: each slot's blocks, in order.
    block_positions: int
    rotation: Rotation  # For all positions.


def attend_paged(cache: Tensor, pages: Pages, heads: Heads, x: Tensor) -> Tensor:
    """Stores x [1, T, H] in `cache` [2, cells, key heads, D], and attends to each slot's past.

    It takes the slots in turn, so it is slow on a GPU, and cannot be captured.
    """
    (slots, positions, blocks), size = pages.places.unbind(1), pages.block_positions
    cos, sin = pages.rotation
    q, k, v = heads(x, (cos[:, positions], sin[:, positions]))
    cache[:, blocks * size + positions % size] = torch.cat([k, v]).transpose(1, 2)
    owners, counts = (part.tolist() for part in slots.unique_consecutive(return_counts=True))
    attended = []
    for slot, queries, own in zip(owners, q.split(counts, 2), positions.split(counts), strict=True):
        past = torch.arange(int(own[-1]) + 1, device=x.device)
        cells = pages.table[slot, past // size] * size + past % size
        keys, values = cache[:, cells].transpose(1, 2).split(1)
        mask = past <= own[:, None]
        attended.append(
            F.scaled_dot_product_attention(queries, keys, values, mask, enable_gqa=True)
        )
    return torch.cat(attended, 2).transpose(1, 2).flatten(2)


def gate(x: Tensor, gate_up: Linear, eps: float) -> Tensor:
    """An MLP's norm and first half. The norm's weight is folded into `gate_up`."""
    opening, up = gate_up(rms_norm(x, None, eps)).chunk(2, -1)
    return F.silu(opening) * up


def snake(x: Tensor, frequency: Tensor, gain: Tensor) -> Tensor:
    """SnakeBeta, always in float32: in bfloat16 it gives NaNs."""
    wide = x.float()
    return torch.addcmul(wide, (wide * frequency).sin_().square_(), gain).to(x.dtype)
