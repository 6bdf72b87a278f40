"""Version 3's estimate of the flow's velocity: a transformer that the time modulates."""

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.runtime.flow.context import Context
from serve_app.models.runtime.flow.layers import linear, numbered
from serve_app.models.runtime.products import Conv, Linear
from serve_app.models.runtime.weights import Weights

_EPS = 1e-6

Rotation = tuple[Tensor, Tensor]  # Factors [B, T, 1, D] of a head, and of its pairs swapped.


def _in_float32(weights: Weights, name: str, x: Tensor) -> Tensor:
    return F.linear(x, *(weights.take(f"{name}.{k}", torch.float32) for k in ("weight", "bias")))


def _embed_times(weights: Weights, name: str, times: list[float]) -> Tensor:
    """[steps, H], as every modulation reads it."""
    half = weights.shape(f"{name}.0.weight")[1] // 2
    rates = 1000 * 10_000 ** (-torch.arange(half, dtype=torch.float64) / (half - 1))
    angles = torch.tensor(times, dtype=torch.float64)[:, None] * rates
    waves = torch.cat([angles.sin(), angles.cos()], 1).to(weights.device, torch.float32)
    return F.silu(
        _in_float32(weights, f"{name}.2", F.silu(_in_float32(weights, f"{name}.0", waves)))
    )


class _StepNorm:
    """A norm with a scale and a shift for each solver step."""

    def __init__(self, scales: Tensor, shifts: Tensor, dtype: torch.dtype) -> None:
        self._scales, self._shifts = (1 + scales).to(dtype), shifts.to(dtype).contiguous()

    def __call__(self, x: Tensor, step: int) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], self._scales[step], self._shifts[step], _EPS)


class _Block:
    def __init__(self, weights: Weights, name: str, times: Tensor, head_dim: int) -> None:
        self._name, self._head_dim = name, head_dim
        # The times are fixed, so the modulation's matrix, 40% of the block, is not kept.
        modulation = _in_float32(weights, f"{name}.attn_norm.linear", times)
        halves = modulation.unflatten(1, (2, 3, -1)).permute(1, 2, 0, 3)
        self._norms = [_StepNorm(scale, shift, weights.dtype) for shift, scale, _ in halves]
        self._gates = halves[:, 2].to(weights.dtype).contiguous()
        parts = [weights.with_bias(f"{name}.attn.to_{part}") for part in "qkv"]
        self._qkv = Linear(*(torch.cat(tensors) for tensors in zip(*parts, strict=True)))
        self._out = linear(weights, f"{name}.attn.to_out.0")
        self._up, self._down = (linear(weights, f"{name}.ff.ff.{part}") for part in ("0.0", "2"))

    def __call__(self, x: Tensor, step: int, context: Context, rotation: Rotation) -> Tensor:
        heads = self._qkv(self._norms[0](x, step)).unflatten(2, (3, -1, self._head_dim))
        # The model was trained with only its first head rotated.
        first, (cos, sin) = heads[:, :, :2, 0], rotation
        swapped = first.unflatten(3, (-1, 2)).flip(4).flatten(3)
        first.mul_(cos).addcmul_(swapped, sin)
        queries, keys, values = heads.permute(2, 0, 3, 1, 4)
        keys, values = context.keys_values(self._name, keys, values)
        attended = F.scaled_dot_product_attention(queries, keys, values, context.mask)
        x = x.addcmul_(self._out(attended.transpose(1, 2).flatten(2)), self._gates[0, step])
        hidden = F.gelu(self._up(self._norms[1](x, step)), approximate="tanh")
        return x.addcmul_(self._down(hidden), self._gates[1, step])


class _PositionConv:
    def __init__(self, weights: Weights, name: str) -> None:
        kernel, bias = weights.with_bias(name)
        self._name, self._reach = name, kernel.shape[2] - 1
        self._conv = Conv(kernel, bias, 1, groups=len(kernel) // kernel.shape[1])

    def __call__(self, x: Tensor, context: Context) -> Tensor:
        return F.mish(self._conv(context.with_tail(self._name, x, self._reach)))


class Dit:
    def __init__(self, weights: Weights, name: str, times: list[float]) -> None:
        """`times` bound the solver's steps."""
        self._dtype = weights.dtype
        embedded = _embed_times(weights, f"{name}.time_embed.time_mlp", times[:-1])
        self._rates = weights.take(f"{name}.rotary_embed.inv_freq", torch.float32)
        self._in = linear(weights, f"{name}.input_embed.proj")
        self._convs = [
            _PositionConv(weights, f"{name}.input_embed.conv_pos_embed.conv{i}.0") for i in (1, 2)
        ]
        self._blocks = [
            _Block(weights, block, embedded, head_dim=2 * len(self._rates))
            for block in numbered(weights, f"{name}.transformer_blocks", "attn.to_q.weight")
        ]
        scales, shifts = _in_float32(weights, f"{name}.norm_out.linear", embedded).chunk(2, 1)
        self._norm = _StepNorm(scales, shifts, weights.dtype)
        self._out = linear(weights, f"{name}.proj_out")

    def rotation(self, positions: Tensor) -> Rotation:
        angles = positions[:, :, None, None] * self._rates
        cos, sin = angles.cos().to(self._dtype), angles.sin().to(self._dtype)
        return torch.stack([cos, cos], 4).flatten(3), torch.stack([-sin, sin], 4).flatten(3)

    def __call__(self, x: Tensor, step: int, context: Context, rotation: Rotation) -> Tensor:
        """x is [B, T, 4 * 80]: the noisy mel, the reference's, the tokens' and the speaker."""
        x = self._in(x)
        x = x + self._convs[1](self._convs[0](x, context), context)
        for block in self._blocks:
            x = block(x, step, context, rotation)
        return self._out(self._norm(x, step))
