"""A voice: the keys and values that its clip and transcript left in each stack."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from serve_app.models.vibevoice.config import Config

Floats = NDArray[np.float32]


class Voice(NamedTuple):
    """Each cache is [layers, 2, T, key heads, D], with its keys already rotated."""

    lower: Floats
    upper: Floats
    unguided: Floats  # Of the upper stack's twin, which hears the speech but never reads text.
    unguided_hidden: Floats  # [H]: the twin's last output.

    def fits(self, config: Config) -> bool:
        stacks = config.lower, config.upper, config.upper
        return self.unguided_hidden.shape == (config.upper.hidden_size,) and all(
            cache.shape[:2] == (stack.num_hidden_layers, 2)
            and cache.shape[3:] == (stack.num_key_value_heads, stack.head_dim)
            for cache, stack in zip(self[:3], stacks, strict=True)
        )
