"""Euler steps from noise to a mel."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor

Velocity = Callable[[Tensor, int], Tensor]  # Of the noisy mel joined to its conditions, at a step.


def even_times(num_steps: int) -> list[float]:
    return [step / num_steps for step in range(num_steps + 1)]


def cosine_times(num_steps: int) -> list[float]:
    return [1 - math.cos(time * math.pi / 2) for time in even_times(num_steps)]


def solve(
    velocity: Velocity, noise: Tensor, conditions: Tensor, times: list[float], guidance: float = 0
) -> Tensor:
    """With guidance, `velocity` gets 2B rows: these, and then the same with zero conditions.

    The sum is kept in float32, whatever the conditions' dtype.
    """
    x = noise.float()
    if guidance:
        conditions = torch.cat([conditions, torch.zeros_like(conditions)])
    for step, (start, end) in enumerate(pairwise(times)):
        rows = torch.cat([x, x]) if guidance else x
        slope = velocity(torch.cat([rows.to(conditions.dtype), conditions], 2), step).float()
        if guidance:
            guided, free = slope.chunk(2)
            slope = guided + guidance * (guided - free)
        x = x + (end - start) * slope
    return x
