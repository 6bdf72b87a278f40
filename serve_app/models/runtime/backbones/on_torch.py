"""The backbone in torch and Triton alone. Its CUDA graphs have not run on a GPU."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from serve_app.models.runtime.backbones.base import Backbone, BackboneSpec, Ints
from serve_app.models.runtime.backbones.stacks import Gpt2Stack, QwenStack
from serve_app.models.runtime.device import check_compiler, upload
from serve_app.models.runtime.graphs import BucketedStep, Capture
from serve_app.models.runtime.kernels.choice import Kernels, should_fuse
from serve_app.models.runtime.kernels.plain import Pages
from serve_app.models.runtime.weights import Weights

_TRIAL_POSITIONS = 66  # More than the attention kernel reads at once.


class TorchBackbone(Backbone):
    """A step is a flat list of positions, so one graph serves any mix of prompts and frames."""

    name = "torch"
    block_positions = 16

    def __init__(self, spec: BackboneSpec, weights: Weights, capture: Capture | None) -> None:
        super().__init__(spec)
        config, device = spec.config, weights.device
        self._spec, self.kernels = spec, Kernels()
        stack = Gpt2Stack if spec.architecture == "gpt2" else QwenStack
        self._stack: Gpt2Stack | QwenStack = stack(spec, weights, self.kernels)

        # One more block and one more slot, for a graph's padding.
        self.num_blocks = -(-spec.num_cached_positions // self.block_positions)
        cells = (self.num_blocks + 1) * self.block_positions
        shape = (config.num_hidden_layers, 2, cells, config.num_key_value_heads, config.head_dim)
        self._cache = torch.empty(shape, dtype=weights.dtype, device=device)
        self._free = list(range(self.num_blocks))
        width = -(-spec.max_positions // self.block_positions)
        self._blocks = np.full((spec.num_slots + 1, width), -1)
        self._table = torch.zeros(self._blocks.shape, dtype=torch.long, device=device)

        self.use_graphs(None)
        if should_fuse(device):
            check_compiler()
            self.kernels.try_fused(self.trial_step)
        if self.kernels.is_fused:  # Plain attention reads its lengths on the host.
            self.use_graphs(capture)

    @property
    def num_free_blocks(self) -> int:
        return len(self._free)

    def use_graphs(self, capture: Capture | None) -> None:
        place = self._table.new_tensor([self._spec.num_slots, 0, self.num_blocks])
        padding = place, self._cache.new_zeros(self._spec.config.hidden_size)
        self._forward = BucketedStep(self.forward, padding, self._spec.max_step_positions, capture)

    def trial_step(self) -> Tensor:
        """A prompt, on varied inputs. The first slot must be empty, and is left so."""
        rng = torch.Generator().manual_seed(0)
        shape = _TRIAL_POSITIONS, self._spec.config.hidden_size
        inputs = torch.randn(shape, generator=rng).to(self._cache)
        try:
            return self.step([0], [len(inputs)], inputs)
        finally:
            self.release(0)

    def step_all(self, slots: Sequence[int], counts: Sequence[int], inputs: Tensor) -> Tensor:
        """As `step`, but gives every position's state [T, H]. Read it before the next step."""
        places = self._place(*self._lengthen(slots, counts))
        return self._forward(upload(places, inputs.device), inputs)

    def start_from(self, slot: int, keys_values: Tensor) -> None:
        """Fills an empty slot from [layers, 2, T, key heads, D], whose keys have been rotated."""
        assert not self._lengths[slot]
        places = self._place(*self._lengthen([slot], [keys_values.shape[2]]))
        _, positions, blocks = upload(places, self._cache.device).unbind(1)
        self._table[slot, positions // self.block_positions] = blocks
        cells = blocks * self.block_positions + positions % self.block_positions
        self._cache[:, :, cells] = keys_values.to(self._cache)

    def forward(self, places: Tensor, inputs: Tensor) -> Tensor:
        """`places` [T, 3] has each input's slot, its position, and the block that it goes in."""
        slots, positions, blocks = places.unbind(1)
        self._table[slots, positions // self.block_positions] = blocks
        pages = Pages(places, self._table, self.block_positions, self._stack.rotation)
        x = self._stack.enter(inputs, positions)[None]
        for layer, cache in zip(self._stack.layers, self._cache, strict=True):
            x = layer(x, partial(self.kernels.attend_paged, cache, pages))
        return self._stack.leave(x[0])

    def _step(self, slots: Ints, starts: Ints, counts: Ints, inputs: Tensor) -> Tensor:
        hidden = self._forward(upload(self._place(slots, starts, counts), inputs.device), inputs)
        return hidden[upload(counts.cumsum() - 1, inputs.device)]

    def _place(self, slots: Ints, starts: Ints, counts: Ints) -> Ints:
        """Takes blocks for the new positions, and returns their places."""
        ends = counts.cumsum()
        owners = slots.repeat(counts)
        positions = np.arange(ends[-1]) + (starts + counts - ends).repeat(counts)
        columns, offsets = np.divmod(positions, self.block_positions)
        for row in np.flatnonzero(offsets == 0):
            self._blocks[owners[row], columns[row]] = self._free.pop()
        return np.stack([owners, positions, self._blocks[owners, columns]], 1)

    def _release(self, slot: int) -> None:
        blocks = self._blocks[slot]
        self._free += blocks[blocks >= 0].tolist()
        blocks[:] = -1
