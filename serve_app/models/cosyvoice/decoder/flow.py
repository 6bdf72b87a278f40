"""One chunk of speech tokens to its mel, over the cache. As a graph it has not run on a GPU."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.cosyvoice.decoder.cache import (
    BLANK_PAGE,
    SCRATCH_PAGE,
    Cached,
    ChunkView,
    PageStore,
)
from serve_app.models.cosyvoice.decoder.dit import Dit
from serve_app.models.cosyvoice.decoder.shape import (
    CHUNK_FRAMES,
    CHUNK_MELS,
    FLOW_LOOKAHEAD,
    MAX_CHUNKS,
    MELS_PER_FRAME,
    NUM_MELS,
    SPEAKER_WIDTH,
)
from serve_app.models.runtime.flow.conformer import Conformer, Lookahead
from serve_app.models.runtime.flow.layers import linear
from serve_app.models.runtime.flow.solver import Velocity, cosine_times, solve
from serve_app.models.runtime.flow.unet import UNet
from serve_app.models.runtime.weights import Weights

PAST_THE_END = -1  # In a token's place.
_TIMES, _GUIDANCE = cosine_times(10), 0.7
_NOISE_MELS = 15_000


def _starting_noise() -> Tensor:
    """[chunks, 50, 80]. The makers start every utterance from this draw, which no file holds."""
    noise = torch.randn(NUM_MELS, _NOISE_MELS, generator=torch.Generator().manual_seed(0))
    return noise.T.reshape(-1, CHUNK_MELS, NUM_MELS)[:MAX_CHUNKS].contiguous()


class Flow(ABC):
    def __init__(self, weights: Weights) -> None:
        self._device, self._dtype = weights.device, weights.dtype
        self._table = weights.take("input_embedding.weight")
        self._speaker = linear(weights, "spk_embed_affine_layer")
        self._noise = _starting_noise().to(weights.device)
        self.store = PageStore()

    def step(
        self, table: Tensor, chunks: Tensor, tokens: Tensor, known: Tensor, speakers: Tensor
    ) -> Tensor:
        """The mel [B, 50, 80] of each stream's chunk, whose page it fills.

        `table` and `chunks` are as for `ChunkView`. `tokens`, [B, 28], includes the look-ahead.
        `known` is the reference's mel where the chunk has any, and else zero.
        """
        is_real = tokens != PAST_THE_END
        place = table, chunks, is_real[:, :CHUNK_FRAMES].sum(1)
        encoded = self._encode(self._table[tokens.clamp(min=0)], is_real, place)
        speakers = self._speaker(F.normalize(speakers).to(self._dtype))[:, None].expand_as(encoded)
        conditions = self._join(encoded, speakers, known.to(self._dtype))
        velocity = self._velocity(ChunkView(*place, MELS_PER_FRAME, copies=2))
        return solve(velocity, self._noise[chunks], conditions, _TIMES, _GUIDANCE)

    def padding(self, num_pages: int) -> list[Tensor]:
        """A row of `step`'s inputs that touches no stream's page."""
        rows = [
            torch.tensor([SCRATCH_PAGE, *[BLANK_PAGE] * (num_pages - 1)]),
            torch.tensor(0),
            torch.zeros(CHUNK_FRAMES + FLOW_LOOKAHEAD, dtype=torch.long),
            torch.zeros(CHUNK_MELS, NUM_MELS),
            torch.zeros(SPEAKER_WIDTH),
        ]
        return [row.to(self._device) for row in rows]

    @abstractmethod
    def _encode(self, x: Tensor, is_real: Tensor, place: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        """Embedded tokens [B, 28, C] to [B, 50, 80]."""

    @abstractmethod
    def _join(self, encoded: Tensor, speakers: Tensor, known: Tensor) -> Tensor: ...

    @abstractmethod
    def _velocity(self, view: ChunkView) -> Velocity: ...


class DitFlow(Flow):
    """Version 3."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        self._lookahead = Lookahead(weights, "pre_lookahead_layer")
        self._dit = Dit(weights, "decoder.estimator", _TIMES)

    def _encode(self, x: Tensor, is_real: Tensor, place: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        x = self._lookahead(x * is_real[:, :, None], Cached(self.store, ChunkView(*place, 1)))
        return x[:, :, None].expand(-1, -1, MELS_PER_FRAME, -1).flatten(1, 2)

    def _join(self, encoded: Tensor, speakers: Tensor, known: Tensor) -> Tensor:
        return torch.cat([known, encoded, speakers], 2)

    def _velocity(self, view: ChunkView) -> Velocity:
        rotation = self._dit.rotation(view.positions)
        return lambda x, step: self._dit(x, step, Cached(self.store, view, step), rotation)


class UNetFlow(Flow):
    """Version 2."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        self._conformer = Conformer(weights, "encoder", MAX_CHUNKS * CHUNK_FRAMES)
        self._to_mel = linear(weights, "encoder_proj")
        self._unet = UNet(weights, "decoder.estimator", _TIMES)

    def _encode(self, x: Tensor, is_real: Tensor, place: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        frames, mels = (Cached(self.store, ChunkView(*place, rate)) for rate in (1, MELS_PER_FRAME))
        return self._to_mel(self._conformer(x, frames, mels, is_real))

    def _join(self, encoded: Tensor, speakers: Tensor, known: Tensor) -> Tensor:
        return torch.cat([encoded, speakers, known], 2)

    def _velocity(self, view: ChunkView) -> Velocity:
        return lambda x, step: self._unet(x, step, Cached(self.store, view, step))


FLOWS: dict[int, type[Flow]] = {2: UNetFlow, 3: DitFlow}
