"""A fade to silence at a known end, applied packet by packet."""

import numpy as np

from serve_app.audio.pcm import Samples


def fade_out(samples: Samples, start: int, end: int, length: int) -> Samples:
    """`samples` begin at position `start`. The `length` samples before position `end` fade."""
    remaining = end - 1 - np.arange(start, start + len(samples))
    return (samples * np.clip(remaining / length, 0, 1)).astype(np.float32)
