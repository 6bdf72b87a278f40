"""Chooses between a model's plain operations and the fused ones, by trying them at start-up."""

import logging
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from serve_app.models.runtime import sampling
from serve_app.models.runtime.kernels import fused, plain

logger = logging.getLogger("firstword")
_SWITCH = "QWEN3_FUSED_KERNELS"
# Of a result's largest value. The two round at different points, and a GPU may multiply in TF32.
_TOLERANCES = {torch.float32: 5e-3, torch.bfloat16: 5e-2}


def should_fuse(device: torch.device) -> bool:
    return device.type == "cuda" and os.environ.get(_SWITCH) != "0"


class Kernels:
    def __init__(self) -> None:
        self.use(is_fused=False)

    def use(self, is_fused: bool) -> None:
        self.is_fused = is_fused
        self.attend = fused.attend if is_fused else plain.attend
        self.attend_paged = fused.attend_paged if is_fused else plain.attend_paged
        self.gate = fused.gate if is_fused else plain.gate
        self.snake = fused.snake if is_fused else plain.snake
        self.sample = fused.sample if is_fused else sampling.sample

    def try_fused(self, step: Callable[[], object]) -> None:
        """Keeps the fused kernels if every call in `step` agrees with the plain operation."""
        self.attend, self.sample = _attend_both_ways, _sample_both_ways
        self.attend_paged = partial(_both_ways, plain.attend_paged, fused.attend_paged)
        self.gate = partial(_both_ways, plain.gate, fused.gate)
        self.snake = partial(_both_ways, plain.snake, fused.snake)
        try:
            step()
        except Exception as error:  # Triton also fails where it finds no C compiler.
            logger.warning("the model runs without its fused kernels, and slower: %r", error)
            self.use(is_fused=False)
        else:
            self.use(is_fused=True)


def _both_ways(
    trusted: Callable[..., Tensor], tried: Callable[..., Tensor], *arguments: Any
) -> Tensor:
    found = tried(*arguments)  # First, so that it finds in a cache only what it wrote itself.
    return _agreed(trusted.__name__, trusted(*arguments), found)


def _attend_both_ways(
    cache: Tensor, start: int, rotation: plain.Rotation, heads: plain.Heads, x: Tensor
) -> Tensor:
    # Only the fused kernel's cache is kept, so what it writes is checked apart.
    copy, stop = cache.clone(), start + x.shape[1]
    expected = plain.attend(copy, start, rotation, heads, x)
    found = fused.attend(cache, start, rotation, heads, x)
    _agreed("attend's cache", copy[:, :, :, :stop], cache[:, :, :, :stop])
    return _agreed("attend", expected, found)


def _sample_both_ways(
    logits: Tensor, temperature: Tensor, uniform: Tensor, top_k: int, top_p: float
) -> Tensor:
    arguments = logits, temperature, uniform, top_k, top_p
    expected, found = sampling.sample(*arguments), fused.sample(*arguments)
    # Tokens with equal logits may be ranked in either order.
    if not torch.equal(logits.gather(1, expected[:, None]), logits.gather(1, found[:, None])):
        raise ArithmeticError("the fused sample differs from the plain one")
    return expected


def _agreed(name: str, expected: Tensor, found: Tensor) -> Tensor:
    if not (found - expected).abs().max() <= _TOLERANCES[expected.dtype] * expected.abs().max():
        raise ArithmeticError(f"the fused {name} differs from the plain one")
    return expected
