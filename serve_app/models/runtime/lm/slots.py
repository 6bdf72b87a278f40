"""What LM engines share: a backbone's slot for each stream, its cache's blocks, and voices."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from typing import TYPE_CHECKING, Protocol, TypeVar

import torch

from serve_app.errors import RequestError, invalid
from serve_app.models.base import Engine, EngineOptions, EngineStream, Output, StreamSpec
from serve_app.models.runtime.backbones.base import BackboneSpec
from serve_app.models.runtime.backbones.build import MAX_BATCH, start_backbone
from serve_app.models.runtime.backbones.paging import TYPICAL_POSITIONS, Paged, Pager
from serve_app.models.runtime.prompt_cache import Prompt
from serve_app.models.runtime.weights import Weights

if TYPE_CHECKING:  # It brings in the telemetry, and the rest of this file needs torch alone.
    from serve_app.models.runtime.clones import Clones

AwaitedVoice = Future[Prompt | RequestError]


class SlotStream(EngineStream, Paged, Protocol):
    """It keeps all its inputs, so it can be replayed whenever its blocks are taken."""

    slot: int
    awaited: AwaitedVoice | None  # Its registered voice, until that has been taken.


S = TypeVar("S", bound=SlotStream)


class SlotEngine(Engine[S]):
    makes_one_frame = True

    def __init__(
        self,
        spec: BackboneSpec,
        weights: Weights,
        options: EngineOptions,
        typical_positions: int = TYPICAL_POSITIONS,
    ) -> None:
        self.backbone = backbone = start_backbone(spec, weights, options)
        self.max_streams, self.max_batch = spec.num_slots, min(spec.num_slots, MAX_BATCH)
        self.runs_on = f"{backbone.name}/{weights.device.type}/{weights.dtype_name}"
        self.clones: Clones | None = None
        self._device = weights.device
        self._pager: Pager[S] = Pager(
            backbone.num_blocks, backbone.block_positions, self._drop, typical_positions
        )
        self._free_slots = list(range(self.max_streams))

    @property
    def num_fitting(self) -> int:
        return min(self.max_streams, self._pager.num_fitting)

    def prepare(self, spec: StreamSpec) -> None:
        if self.clones and spec.clone:
            self.clones.prepare(spec.clone)

    def open(self, spec: StreamSpec) -> S:
        if spec.clone and not self.clones:
            raise invalid("this model cannot clone a voice")
        awaited = self.clones.request(spec.clone) if self.clones and spec.clone else None
        stream = self._open(self._free_slots[-1], spec, awaited)
        self._free_slots.pop()
        return stream

    def close(self, stream: S) -> None:
        self._drop(stream)
        self._free_slots.append(stream.slot)

    @torch.inference_mode()
    def step(self, batch: Mapping[S, int]) -> dict[S, Output | RequestError]:
        if self.clones:
            self.clones.collect(is_idle=all(stream.awaited for stream in batch))
        results: dict[S, Output | RequestError] = {}
        most = min(self.max_batch, self.max_step_frames)
        if streams := self._pager.choose(self._laid_out(batch, results), most, self.standing_of):
            self._advance(streams, results)
        return results

    @abstractmethod
    def _open(self, slot: int, spec: StreamSpec, awaited: AwaitedVoice | None) -> S: ...

    @abstractmethod
    def _laid_out(
        self, batch: Mapping[S, int], results: dict[S, Output | RequestError]
    ) -> Iterator[S]:
        """The streams that have their next inputs. Those that cannot go on get a result."""

    @abstractmethod
    def _advance(self, streams: list[S], results: dict[S, Output | RequestError]) -> None:
        """Each of `streams` has the blocks for its step."""

    def _drop(self, stream: S) -> None:
        self.backbone.release(stream.slot)
        self._pager.release(stream)
        stream.num_positions = 0
