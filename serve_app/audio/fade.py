"""Changes of level that make no click."""

import numpy as np

from serve_app.audio.pcm import Samples


def fade_out(samples: Samples, start: int, end: int, length: int) -> Samples:
    """`samples` begin at position `start`. The `length` samples before position `end` fade."""
    remaining = end - 1 - np.arange(start, start + len(samples))
    return (samples * np.clip(remaining / length, 0, 1)).astype(np.float32)


def smooth_under(limits: Samples, reach: int) -> Samples:
    """Gains that never pass their limits, and take `reach` samples to move to each side of one."""
    least, span = np.pad(limits, reach - 1, "edge"), 1
    while shift := min(span, reach - span):
        least, span = np.minimum(least[:-shift], least[shift:]), span + shift
    # Each value that is averaged is the least of a span that holds the sample itself.
    sums = np.concatenate([[0], np.cumsum(least, dtype=np.float64)])
    return np.asarray((sums[reach:] - sums[:-reach]) / reach, np.float32)
