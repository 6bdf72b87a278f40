"""Embedded speech tokens to features at twice their rate, by attention with relative positions."""

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.runtime.flow.context import Context
from serve_app.models.runtime.flow.layers import LayerNorm, ShortConv, linear, numbered
from serve_app.models.runtime.products import Linear
from serve_app.models.runtime.weights import Weights

LOOKAHEAD_FRAMES = 3
MELS_PER_FRAME = 2


class Lookahead:
    """Mixes the next three frames into each."""

    def __init__(self, weights: Weights, name: str) -> None:
        self._ahead, self._behind = (ShortConv(weights, f"{name}.conv{i}") for i in (1, 2))

    def __call__(self, x: Tensor, context: Context) -> Tensor:
        """[B, T + 3, C] to [B, T, C]. Past the end of the speech, x is zero."""
        mixed = F.leaky_relu(self._ahead.unpadded(x))
        return self._behind.causal(mixed, context) + x[:, :-LOOKAHEAD_FRAMES]


class _Layer:
    def __init__(self, weights: Weights, name: str, max_distance: int) -> None:
        self._name, self._max_distance = name, max_distance
        attention = f"{name}.self_attn"
        self._norms = [LayerNorm(weights, f"{name}.norm_{part}", 1e-12) for part in ("mha", "ff")]
        parts = [weights.with_bias(f"{attention}.linear_{part}") for part in "qkv"]
        self._qkv = Linear(*(torch.cat(tensors) for tensors in zip(*parts, strict=True)))
        self._out = linear(weights, f"{attention}.linear_out")
        self._up, self._down = (linear(weights, f"{name}.feed_forward.w_{i}") for i in (1, 2))
        self._for_content, self._for_distance = (
            weights.take(f"{attention}.pos_bias_{part}")[:, None] for part in "uv"
        )
        num_heads, _, head_dim = self._for_content.shape
        projection = weights.take(f"{attention}.linear_pos.weight", torch.float32)
        waves = _waves(max_distance, projection.shape[1], weights.device)
        by_head = (waves @ projection.T * head_dim**-0.5).unflatten(1, (num_heads, head_dim))
        self._distance_keys = by_head.transpose(0, 1).to(weights.dtype).contiguous()

    def __call__(self, x: Tensor, context: Context, distances: tuple[Tensor, int, int]) -> Tensor:
        heads = self._qkv(self._norms[0](x)).unflatten(2, (3, len(self._for_content), -1))
        queries, keys, values = heads.permute(2, 0, 3, 1, 4)
        keys, values = context.keys_values(self._name, keys, values)
        between, least, most = distances
        table = self._distance_keys[:, self._max_distance + least : self._max_distance + most + 1]
        by_distance = torch.einsum("bhtd,hrd->bhtr", queries + self._for_distance, table)
        index = (between - least)[:, None].expand(*queries.shape[:3], -1)
        bias = by_distance.gather(3, index)
        if context.mask is not None:
            bias = bias.masked_fill(~context.mask, -torch.inf)
        attended = F.scaled_dot_product_attention(queries + self._for_content, keys, values, bias)
        x = x + self._out(attended.transpose(1, 2).flatten(2))
        return x + self._down(F.silu(self._up(self._norms[1](x))))


class _Stack:
    """The layers at one rate, and the projection that leads into them."""

    def __init__(self, weights: Weights, entry: str, layers: str, max_distance: int) -> None:
        self._project = linear(weights, f"{entry}.out.0")
        self._norm = LayerNorm(weights, f"{entry}.out.1")
        names = numbered(weights, layers, "norm_ff.weight")
        self._layers = [_Layer(weights, name, max_distance) for name in names]

    def enter(self, x: Tensor) -> Tensor:
        x = self._norm(self._project(x))
        return x.mul_(x.shape[2] ** 0.5)

    def __call__(self, x: Tensor, context: Context) -> Tensor:
        distances = context.distances(x.shape[1], x.device)
        for layer in self._layers:
            x = layer(x, context, distances)
        return x


class Conformer:
    def __init__(self, weights: Weights, name: str, max_frames: int) -> None:
        """No key is more than `max_frames` from its query."""
        self._lookahead = Lookahead(weights, f"{name}.pre_lookahead_layer")
        self._slow = _Stack(weights, f"{name}.embed", f"{name}.encoders", max_frames)
        self._upsample = ShortConv(weights, f"{name}.up_layer.conv")
        self._fast = _Stack(
            weights, f"{name}.up_embed", f"{name}.up_encoders", MELS_PER_FRAME * max_frames
        )
        self._norm = LayerNorm(weights, f"{name}.after_norm")

    def __call__(
        self, x: Tensor, frames: Context, mels: Context, is_real: Tensor | None = None
    ) -> Tensor:
        """[B, T + 3, C] to [B, 2T, C], with a context for each rate.

        `is_real`, [B or 1, T + 3], is false past the end of the speech.
        """
        x = self._slow.enter(x)
        if is_real is not None:
            x = x * is_real[:, :, None]
        x = self._slow(self._lookahead(x, frames), frames)
        x = self._upsample.causal(
            x[:, :, None].expand(-1, -1, MELS_PER_FRAME, -1).flatten(1, 2), mels
        )
        return self._norm(self._fast(self._fast.enter(x), mels))


def _waves(max_distance: int, width: int, device: torch.device) -> Tensor:
    """Sines and cosines in turn, for each distance from `-max_distance` up."""
    rates = 10_000 ** (-torch.arange(0, width, 2, device=device) / width)
    angles = torch.arange(-max_distance, max_distance + 1, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)
