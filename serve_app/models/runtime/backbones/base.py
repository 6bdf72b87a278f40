"""What a family asks of a backbone, and what it gets."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from serve_app.models.runtime.shape import TransformerConfig

Ints = NDArray[np.int64]
Architecture = Literal["qwen3", "qwen2", "gpt2"]


@dataclass(frozen=True)
class BackboneSpec:
    config: TransformerConfig  # GPT-2 has no `rope_theta`, and the epsilon is its LayerNorms'.
    prefix: str  # Of its tensors' names, before `.layers` and `.norm`, or `.h` and `.ln_f`.
    num_slots: int
    max_positions: int  # Of one slot.
    max_step_positions: int  # Of one step, in all its slots.
    num_cached_positions: int  # In all slots: the size of the KV cache.
    architecture: Architecture = "qwen3"
    has_final_norm: bool = True  # Only a Qwen on the torch backbone can do without.


class Backbone(ABC):
    """A slot is one sequence. It takes blocks of the cache as it grows, and keeps them until it is
    released, in a step or not. The caller must not ask for more than there are: see paging.py.
    """

    name: str
    num_blocks: int
    block_positions: int

    def __init__(self, spec: BackboneSpec) -> None:
        self._lengths = np.zeros(spec.num_slots, np.int64)

    def step(self, slots: Sequence[int], counts: Sequence[int], inputs: Tensor) -> Tensor:
        """Adds `counts` positions to each slot, and returns each one's last hidden state [B, H].

        `inputs` [sum of counts, H] are slot after slot, and may be overwritten.
        """
        return self._step(*self._lengthen(slots, counts), inputs)

    def release(self, slot: int) -> None:
        """Empties a slot, in any state."""
        self._lengths[slot] = 0
        self._release(slot)

    @property
    @abstractmethod
    def num_free_blocks(self) -> int: ...

    def _lengthen(self, slots: Sequence[int], counts: Sequence[int]) -> tuple[Ints, Ints, Ints]:
        """Returns the slots, their lengths until now, and the counts."""
        rows, sizes = np.array(slots, np.int64), np.array(counts, np.int64)
        starts = self._lengths[rows]
        self._lengths[rows] += sizes
        return rows, starts, sizes

    @abstractmethod
    def _step(self, slots: Ints, starts: Ints, counts: Ints, inputs: Tensor) -> Tensor: ...

    @abstractmethod
    def _release(self, slot: int) -> None: ...
