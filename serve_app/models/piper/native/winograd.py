"""The tables for c/winograd.c.

Four outputs of a convolution are, transposed, a product of two polynomials. That takes one
multiplication for each coefficient of the result if both are first evaluated at as many points.
The weights are evaluated here, once; with many channels, the rest is small beside the products.
"""

import numpy as np

from serve_app.models.piper.native.abi import Array

GROUP_ROWS = 4
_MOST_PAIRS, _MOST_FLOATS = 6, 6 * 768
_RATIO = 1.6  # Of one point to the next. They lie around 1, where rounding does the least harm.


def fits(taps: int, num_inputs: int) -> bool:
    return 3 <= taps < 2 * _MOST_PAIRS and (taps + GROUP_ROWS - 1) * num_inputs <= _MOST_FLOATS


def transform(kernel: Array) -> tuple[Array, Array]:
    """[outputs, inputs, taps] to [outputs, inputs, points], and the C's `struct points`."""
    taps = kernel.shape[2]
    pairs = (taps + 1) // 2
    # In sixteenths, which floats hold exactly.
    positive = np.round(16 * _RATIO ** (np.arange(pairs) - (pairs - 1) / 2)) / 16
    finite = np.array([0, *np.ravel([positive, -positive], order="F")])
    divisors = np.prod(finite[:, None] - finite + np.eye(len(finite)), axis=1)
    to_points = np.vstack(
        [finite[:, None] ** np.arange(taps) / divisors[:, None], np.eye(taps)[-1]]
    )

    powers, at_ends = np.zeros((_MOST_PAIRS, GROUP_ROWS)), np.zeros(_MOST_PAIRS + 1)
    at_pairs = np.zeros((_MOST_PAIRS, _MOST_PAIRS))
    powers[:pairs] = positive[:, None] ** np.arange(GROUP_ROWS)
    at_ends[: pairs + 1] = np.poly(positive**2)[::-1]
    for index in range(pairs):
        at_pairs[index, :pairs] = np.poly(np.delete(positive, index) ** 2)[::-1]
    return kernel @ to_points.T, np.concatenate([powers.ravel(), at_ends, at_pairs.ravel()])
