"""plain.py's operations and sampling, each as one Triton kernel. Not yet run on a GPU."""

from typing import Any

import torch
from torch import Tensor

from serve_app.models.runtime import sampling
from serve_app.models.runtime.kernels.plain import Heads, Pages, Rotation
from serve_app.models.runtime.products import Linear

_MAX_TOP_K = 128  # The kernel takes one pass over the logits for each.
_SNAKE_BLOCK = 1024
_ATTENTION_TILE = 64


def attend(cache: Tensor, start: int, rotation: Rotation, heads: Heads, x: Tensor) -> Tensor:
    config, (batch, length, _) = heads.config, x.shape
    num_q, size = config.num_attention_heads, config.head_dim
    qkv, out = heads.product(x), x.new_empty(batch, length, num_q * size)
    tensors = x, qkv, heads.bias, heads.norm, *rotation, cache[0], cache[1], out
    constants = _head_shape(heads, x) | {"CELLS": cache.shape[3]}
    for offset in range(length):
        launch("attend", (batch, num_q), *tensors, length, offset, start + offset, **constants)
    return out


def attend_paged(cache: Tensor, pages: Pages, heads: Heads, x: Tensor) -> Tensor:
    config, length = heads.config, x.shape[1]
    qkv, out = (
        heads.product(x),
        x.new_empty(1, length, config.num_attention_heads * config.head_dim),
    )
    tensors = x, qkv, heads.bias, heads.norm, *pages.rotation, cache[0], cache[1], pages.places
    constants = _head_shape(heads, x) | {"PAGE": pages.block_positions}
    # Two launches, since a prompt's positions read each other's keys.
    launch("store_paged", (config.num_key_value_heads, length), *tensors, **constants)
    constants |= {"PAGES": pages.table.shape[1], "TILE": _ATTENTION_TILE}
    grid = config.num_attention_heads, length
    launch("attend_paged", grid, *tensors, pages.table, out, **constants)
    return out


def gate(x: Tensor, gate_up: Linear, eps: float) -> Tensor:
    both, norm = gate_up(x), _norm(x, eps)
    inner = both.shape[-1] // 2
    out = x.new_empty(*x.shape[:-1], inner)
    grid = out.numel() // inner, -(-inner // norm["BLOCK"])
    launch("gate", grid, x, both, out, INNER=inner, **norm)
    return out


def sample(
    logits: Tensor, temperature: Tensor, uniform: Tensor, top_k: int, top_p: float
) -> Tensor:
    batch, vocabulary = logits.shape
    if not 0 < top_k <= min(_MAX_TOP_K, vocabulary):
        return sampling.sample(logits, temperature, uniform, top_k, top_p)
    out = logits.new_empty(batch, dtype=torch.long)
    arguments = logits, temperature, uniform, out, temperature.stride(0), uniform.stride(0)
    sizes = {"VOCABULARY": vocabulary, "BLOCK": _block(vocabulary), "RANKS": _block(top_k)}
    launch("sample", (batch,), *arguments, TOP_K=top_k, TOP_P=top_p, **sizes)
    return out


def snake(x: Tensor, frequency: Tensor, gain: Tensor) -> Tensor:
    x = x.contiguous()
    out, count = torch.empty_like(x), x.numel()
    grid = (-(-count // _SNAKE_BLOCK),)
    launch("snake", grid, x, frequency, gain, out, count, CHANNELS=len(gain), BLOCK=_SNAKE_BLOCK)
    return out


def launch(name: str, grid: tuple[int, ...], *arguments: Any, **constants: Any) -> None:
    from serve_app.models.runtime.kernels import (
        triton_kernels,  # Triton comes only with a GPU's torch.
    )

    getattr(triton_kernels, name)[grid](*arguments, **constants)


def _head_shape(heads: Heads, x: Tensor) -> dict[str, Any]:
    config = heads.config
    counts = {"NUM_Q": config.num_attention_heads, "NUM_KV": config.num_key_value_heads}
    return _norm(x, config.rms_norm_eps) | counts | {"D": config.head_dim}


def _norm(x: Tensor, eps: float) -> dict[str, Any]:
    return {"WIDTH": x.shape[-1], "BLOCK": _block(x.shape[-1]), "EPS": eps}


def _block(size: int) -> int:
    return 1 << (size - 1).bit_length()
