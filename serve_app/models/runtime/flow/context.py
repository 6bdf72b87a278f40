"""What a layer sees beyond the positions that it is given. The layers hold only weights."""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F


class Context(Protocol):
    """For one run of layers, at one rate. `layer` is the caller's name in the checkpoint."""

    @property
    def mask(self) -> Tensor | None:
        """Which of the S keys each of the T positions sees: [B or 1, 1, T or 1, S], or all."""

    def with_tail(self, layer: str, x: Tensor, length: int) -> Tensor:
        """[B, T, C], after the `length` positions that came before it."""

    def keys_values(self, layer: str, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """From those of the new positions, [B, heads, T, D], all that they attend to."""

    def distances(self, length: int, device: torch.device) -> tuple[Tensor, int, int]:
        """A query's position less a key's, [B or 1, T, S]; and bounds on them, both inclusive."""


class OnePass:
    """Nothing came before."""

    def __init__(self, mask: Tensor | None = None) -> None:
        self.mask = mask

    def with_tail(self, layer: str, x: Tensor, length: int) -> Tensor:
        return F.pad(x, (0, 0, length, 0))

    def keys_values(self, layer: str, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        return keys, values

    def distances(self, length: int, device: torch.device) -> tuple[Tensor, int, int]:
        positions = torch.arange(length, device=device)
        return (positions[:, None] - positions)[None], 1 - length, length - 1


def chunk_mask(length: int, chunk: int, device: torch.device) -> Tensor:
    """Each position sees its own chunk and those before."""
    chunks = torch.arange(length, device=device) // chunk
    return (chunks[:, None] >= chunks)[None, None]
