"""Estimates the flow's velocity: causal convolutions and attention, at one rate, with one skip."""

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.runtime.flow.context import Context
from serve_app.models.runtime.flow.layers import LayerNorm, ShortConv, linear, numbered
from serve_app.models.runtime.products import Linear
from serve_app.models.runtime.weights import Weights

HEAD_DIM = 64  # No tensor's shape tells it.


def time_features(weights: Weights, name: str, time: float) -> Tensor:
    """A time in [0, 1] through sinusoids and the two-layer network `name`, in float32."""

    def layer(part: str) -> list[Tensor]:
        return [weights.take(f"{name}.{part}.{kind}", torch.float32) for kind in ("weight", "bias")]

    first, second = layer("linear_1"), layer("linear_2")
    half = first[0].shape[1] // 2
    angles = 1000 * time * 10_000 ** (-torch.arange(half, device=weights.device) / (half - 1))
    return F.linear(F.silu(F.linear(torch.cat([angles.sin(), angles.cos()]), *first)), *second)


class _ConvBlock:
    def __init__(self, weights: Weights, name: str) -> None:
        self._conv = ShortConv(weights, f"{name}.block.0")
        self._norm = LayerNorm(weights, f"{name}.block.2")

    def __call__(self, x: Tensor, context: Context) -> Tensor:
        return F.mish(self._norm(self._conv.causal(x, context)))


class _AttentionBlock:
    def __init__(self, weights: Weights, name: str) -> None:
        self._name = name
        self._norms = [LayerNorm(weights, f"{name}.norm{i}") for i in (1, 3)]
        self._qkv = Linear(torch.cat([weights.take(f"{name}.attn1.to_{p}.weight") for p in "qkv"]))
        self._out = linear(weights, f"{name}.attn1.to_out.0")
        self._up, self._down = (linear(weights, f"{name}.ff.net.{p}") for p in ("0.proj", "2"))

    def __call__(self, x: Tensor, context: Context) -> Tensor:
        heads = self._qkv(self._norms[0](x)).unflatten(2, (3, -1, HEAD_DIM))
        queries, keys, values = heads.permute(2, 0, 3, 1, 4)
        keys, values = context.keys_values(self._name, keys, values)
        attended = F.scaled_dot_product_attention(queries, keys, values, context.mask)
        x = self._out(attended.transpose(1, 2).flatten(2)).add_(x)
        return self._down(F.gelu(self._up(self._norms[1](x)))).add_(x)


class _Stage:
    def __init__(self, weights: Weights, name: str, times: Tensor) -> None:
        self._first, self._second = (_ConvBlock(weights, f"{name}.0.block{i}") for i in (1, 2))
        self._bypass = linear(weights, f"{name}.0.res_conv")
        shift = (weights.take(f"{name}.0.mlp.1.{k}", torch.float32) for k in ("weight", "bias"))
        self._shifts = F.linear(F.mish(times), *shift).to(weights.dtype)
        names = numbered(weights, f"{name}.1", "norm1.weight")
        self._blocks = [_AttentionBlock(weights, block) for block in names]

    def __call__(self, x: Tensor, step: int, context: Context) -> Tensor:
        y = self._first(x, context).add_(self._shifts[step])
        x = self._second(y, context).add_(self._bypass(x))
        for block in self._blocks:
            x = block(x, context)
        return x


class UNet:
    def __init__(self, weights: Weights, name: str, times: list[float]) -> None:
        """`times` bound the solver's steps. All that depends on them alone is computed here."""
        features = torch.stack([time_features(weights, f"{name}.time_mlp", t) for t in times])
        starts = features[:-1]
        if (mixer := f"{name}.time_embed_mixer.weight") in weights:
            # A mean flow gives the average velocity over a step, so it is told both ends.
            starts = F.linear(
                torch.cat([starts, features[1:]], 1), weights.take(mixer, torch.float32)
            )
        self._down = _Stage(weights, f"{name}.down_blocks.0", starts)
        self._after_down = ShortConv(weights, f"{name}.down_blocks.0.2")
        names = numbered(weights, f"{name}.mid_blocks", "0.res_conv.weight")
        self._middle = [_Stage(weights, stage, starts) for stage in names]
        self._up = _Stage(weights, f"{name}.up_blocks.0", starts)
        self._after_up = ShortConv(weights, f"{name}.up_blocks.0.2")
        self._last = _ConvBlock(weights, f"{name}.final_block")
        self._out = linear(weights, f"{name}.final_proj")

    def __call__(self, x: Tensor, step: int, context: Context) -> Tensor:
        """x is [B, T, 4 * 80]: the noisy mel, the encoder's, the speaker and the reference's."""
        skip = self._down(x, step, context)
        x = self._after_down.causal(skip, context)
        for stage in self._middle:
            x = stage(x, step, context)
        x = self._up(torch.cat([x, skip], 2), step, context)
        return self._out(self._last(self._after_up.causal(x, context), context))
