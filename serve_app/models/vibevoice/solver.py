"""Second-order DPM-Solver++ on a cosine schedule, reduced to a few constants for each step."""

import math
from typing import NamedTuple

import numpy as np

_COSINE_OFFSET = 0.008
_LEAST_KEPT = 0.001  # Of the signal's power, from one noise level to the next.


class SolverStep(NamedTuple):
    """With the head's velocity v for a noisy x, `clean = signal * x - noise * v`.

    The next x is a weighted sum of x, that estimate, and the step before's.
    """

    level: int
    signal: float
    noise: float
    of_noisy: float
    of_clean: float
    of_last_clean: float


def solver_steps(num_levels: int, num_steps: int) -> list[SolverStep]:
    times = np.arange(num_levels + 1) / num_levels
    curve = np.cos((times + _COSINE_OFFSET) / (1 + _COSINE_OFFSET) * math.pi / 2) ** 2
    levels = np.linspace(num_levels - 1, 0, num_steps + 1).round().astype(int)[:-1]
    power = np.maximum(curve[1:] / curve[:-1], _LEAST_KEPT).cumprod()[levels]
    signal, noise = np.sqrt(power).tolist(), np.sqrt(1 - power).tolist()
    strides = np.diff(np.log(signal) - np.log(noise)).tolist()
    steps = []
    for index, stride in enumerate(strides):
        gain = -signal[index + 1] * math.expm1(-stride)
        slope = stride / strides[index - 1] / 2 if index else 0
        weights = noise[index + 1] / noise[index], gain * (1 + slope), -gain * slope
        steps.append(SolverStep(int(levels[index]), signal[index], noise[index], *weights))
    return [*steps, SolverStep(int(levels[-1]), signal[-1], noise[-1], 0, 1, 0)]
