"""What the flow remembers of earlier chunks, at every solver step.

A page holds all that one chunk leaves behind: its keys and values, and its convolutions' last
inputs. A stream is therefore just a list of pages, whose start it can share and whose end it can
lose and make again.
"""

import torch
from torch import Tensor

from serve_app.models.cosyvoice.decoder.shape import CHUNK_FRAMES

BLANK_PAGE = 0  # Zeros, never written: what precedes a first chunk, and what pads a table.
SCRATCH_PAGE = 1  # For the rows that pad a batch.
NUM_RESERVED_PAGES = 2

Key = tuple[int, str]  # The solver's step, and the layer.


class PageStore:
    """It learns its layout from a first run of the flow, and is then given its size."""

    def __init__(self) -> None:
        self._tensors: dict[Key, Tensor] = {}

    @property
    def page_bytes(self) -> int:
        return sum(tensor[0].nbytes for tensor in self._tensors.values())

    def allocate(self, num_pages: int) -> None:
        """A page is written whole before it is read, so on a CPU an unused one takes no memory."""
        for key, old in self._tensors.items():
            self._tensors[key] = old.new_empty(NUM_RESERVED_PAGES + num_pages, *old.shape[1:])
            self._tensors[key][:NUM_RESERVED_PAGES] = 0

    def write(self, key: Key, pages: Tensor, values: Tensor) -> Tensor:
        """Returns all that layer's pages."""
        if key not in self._tensors:
            self._tensors[key] = values.new_zeros(NUM_RESERVED_PAGES, *values.shape[1:])
        return self._tensors[key].index_copy_(0, pages, values)


class ChunkView:
    """Where a batch's chunks stand, at one rate. With guidance, each has two rows."""

    def __init__(
        self, table: Tensor, chunks: Tensor, num_frames: Tensor, rate: int, copies: int = 1
    ) -> None:
        """`table`, [B, P], lists each stream's pages, up to that of its chunk in `chunks`.

        Only `num_frames` of that chunk are speech. `rate` is the positions that a frame has.
        """
        length, device = CHUNK_FRAMES * rate, table.device
        self.table, self.copies = table, copies
        self.own = table.gather(1, chunks[:, None])[:, 0]
        before = table.gather(1, (chunks[:, None] - 1).clamp(min=0))[:, 0]
        self.previous = before.masked_fill(chunks == 0, BLANK_PAGE)
        starts = (chunks * length).repeat(copies)[:, None]
        ends = starts + (num_frames * rate).repeat(copies)[:, None]
        self.positions = starts + torch.arange(length, device=device)
        self.key_positions = torch.arange(table.shape[1] * length, device=device)
        self.mask = (self.key_positions < ends)[:, None, None]
        self._blocks: dict[int, Tensor] = {}

    def blocks(self, num_heads: int) -> Tensor:
        """Which blocks of [page, 2, copy, head] make [2, copy, stream, head, page], in one read."""
        if num_heads not in self._blocks:
            size = 2 * self.copies * num_heads
            within = torch.arange(size, device=self.table.device).view(-1, 1, num_heads, 1)
            self._blocks[num_heads] = (self.table[:, None] * size + within).flatten()
        return self._blocks[num_heads]


class Cached:
    """The `Context` of one solver step. Its layers write their chunk's page as they run."""

    def __init__(self, store: PageStore, view: ChunkView, step: int = 0) -> None:
        self._store, self._view, self._step = store, view, step
        self.mask: Tensor | None = view.mask

    def with_tail(self, layer: str, x: Tensor, length: int) -> Tensor:
        view = self._view
        tail = x[:, -length:].unflatten(0, (view.copies, -1)).transpose(0, 1)
        pages = self._store.write((self._step, layer), view.own, tail)
        return torch.cat([pages[view.previous].transpose(0, 1).flatten(0, 1), x], 1)

    def keys_values(self, layer: str, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        view, (num_rows, num_heads, length, width) = self._view, keys.shape
        new = torch.stack([keys, values]).unflatten(1, (view.copies, -1)).movedim(2, 0)
        pages = self._store.write((self._step, layer), view.own, new)
        seen = pages.view(-1, length * width).index_select(0, view.blocks(num_heads))
        seen = seen.view(2, num_rows, num_heads, -1, width)
        return seen[0], seen[1]

    def distances(self, length: int, device: torch.device) -> tuple[Tensor, int, int]:
        view = self._view
        between = view.positions[:, :, None] - view.key_positions
        # Keys that lie further ahead are masked.
        return between.clamp(min=1 - length), 1 - length, len(view.key_positions) - 1
