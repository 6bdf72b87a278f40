"""The LM stage of a family whose frame is one sampled integer. Its graphs have not run on a GPU."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.errors import RequestError, Status, invalid
from serve_app.models.base import EngineOptions, Output, StreamSpec
from serve_app.models.runtime.backbones.base import BackboneSpec
from serve_app.models.runtime.backbones.paging import TYPICAL_POSITIONS
from serve_app.models.runtime.device import download, upload
from serve_app.models.runtime.graphs import BucketedStep, Capture, default_capture
from serve_app.models.runtime.lm.frames import FRAME_DTYPE
from serve_app.models.runtime.lm.slots import AwaitedVoice, SlotEngine
from serve_app.models.runtime.lm.token_stream import TokenStream
from serve_app.models.runtime.sampling import Uniforms
from serve_app.models.runtime.weights import Weights

_NOT_FINITE = -1
_MAX_PROMPT_SHARE = 2 / 3  # Of a slot's positions. The rest is for speech.
_NO_FRAMES = np.zeros((0, 1), FRAME_DTYPE)

Results = dict[TokenStream, Output | RequestError]


class Sampler(ABC):
    """A family's rule for drawing. It is captured in a graph, so reads no value on the host."""

    temperature: float  # For a request that names none.
    num_uniforms = 1
    num_rules = 0

    def start(self, slot: int, drawn: Tensor) -> None:  # noqa: B027
        """For one that keeps state by slot: goes on as if the slot had drawn these tokens.

        A graph's padding uses one slot more than the engine has.
        """

    @abstractmethod
    def __call__(
        self, logits: Tensor, slots: Tensor, rules: Tensor, temperature: Tensor, uniforms: Tensor
    ) -> Tensor:
        """Tokens [B], from float32 logits [B, V] and each stream's `TokenStream.rules`."""


class TokenEngine(SlotEngine[TokenStream]):
    def __init__(
        self,
        spec: BackboneSpec,
        weights: Weights,
        options: EngineOptions,
        table: Tensor,
        head: Callable[[Tensor], Tensor],
        sampler: Sampler,
        new_stream: Callable[[StreamSpec], TokenStream],
        typical_positions: int = TYPICAL_POSITIONS,
    ) -> None:
        """`table` [rows, H] has every embedding, so that a step's inputs are one look-up."""
        super().__init__(spec, weights, options, typical_positions)
        self._table, self._head, self.new_stream = table, head, new_stream
        self.sampler, self._max_positions = sampler, spec.max_positions
        self._temperatures = torch.zeros(spec.num_slots + 1, device=self._device)
        self._uniforms = Uniforms(spec.num_slots + 1, sampler.num_uniforms, self._device)
        self.use_graphs(default_capture(self._device))

    def use_graphs(self, capture: Capture | None) -> None:
        """For the head and the sampler."""
        row = upload(np.array([self.max_streams] + [0] * self.sampler.num_rules), self._device)
        padding = row, torch.zeros_like(self._table[0])
        self._draw = BucketedStep(self.draw, padding, self.max_batch, capture)

    def draw(self, rows: Tensor, hidden: Tensor) -> Tensor:
        """Tokens [B]. Each of `rows` has a stream's slot, and then its rules."""
        slots, logits = rows[:, 0], self._head(hidden).float()
        is_finite = logits.sum(1).isfinite()
        # A sampler may use its token as an index, which on a GPU would fail the whole batch.
        logits = torch.where(is_finite[:, None], logits, 0)
        temperatures, uniforms = self._temperatures[slots], self._uniforms.draw(slots)
        tokens = self.sampler(logits, slots, rows[:, 1:], temperatures, uniforms)
        return torch.where(is_finite, tokens, _NOT_FINITE)

    def _open(self, slot: int, spec: StreamSpec, awaited: AwaitedVoice | None) -> TokenStream:
        stream = self.new_stream(spec)
        stream.slot, stream.awaited = slot, awaited
        return stream

    def _laid_out(
        self, batch: Mapping[TokenStream, int], results: Results
    ) -> Iterator[TokenStream]:
        max_prompt = int(_MAX_PROMPT_SHARE * self._max_positions)
        for stream in batch:
            if stream.awaited:
                stream.lay_out()
            if stream.failure:
                results[stream] = stream.failure
            elif not stream.drawn and stream.num_prompt_positions > max_prompt:
                results[stream] = invalid(
                    f"the voice, style and text take over {max_prompt} tokens in one segment"
                )
            elif stream.num_prompt_positions > self._max_positions:
                results[stream] = Output(_NO_FRAMES, 0, finished=True, truncated=True)
            elif stream.can_draw:
                yield stream

    def _advance(self, streams: list[TokenStream], results: Results) -> None:
        slots, counts = [s.slot for s in streams], [s.num_step_positions for s in streams]
        rules = upload(np.array([(s.slot, *s.rules()) for s in streams]), self._device)
        hidden = self.backbone.step(slots, counts, self._inputs(streams, counts))
        tokens = download(self._draw(rules, hidden)).tolist()
        for stream, count, token in zip(streams, counts, tokens, strict=True):
            stream.num_positions += count
            if token == _NOT_FINITE:
                results[stream] = RequestError(Status.INTERNAL, "the LM gave a non-finite value")
            elif token == stream.end_token:
                results[stream] = Output(_NO_FRAMES, 0, finished=True)
            else:
                frame = stream.take(token)
                frames = _NO_FRAMES if frame is None else np.array([[frame]], FRAME_DTYPE)
                is_cut = stream.num_frames >= stream.max_frames
                results[stream] = Output(frames, len(frames), is_cut, is_cut)
                stream.lay_out()

    def _inputs(self, streams: list[TokenStream], counts: list[int]) -> Tensor:
        rows: list[int] = []
        prefixes = []
        for stream, count in zip(streams, counts, strict=True):
            if not stream.num_positions:
                self._start(stream)
                if stream.prefix is not None:
                    prefixes.append((len(rows), stream.prefix))
                    rows += [0] * len(stream.prefix)
            rows += stream.rows[-count:]
        inputs = F.embedding(upload(np.array(rows), self._device), self._table)
        for start, prefix in prefixes:
            inputs[start : start + len(prefix)] = prefix
        return inputs

    def _start(self, stream: TokenStream) -> None:
        slot, asked = stream.slot, stream.spec.temperature
        self._temperatures[slot].fill_(self.sampler.temperature if asked is None else asked)
        self._uniforms.start(slot, int(stream.spec.rng().integers(2**63)), len(stream.drawn))
        self.sampler.start(slot, upload(np.array(stream.drawn, np.int64), self._device))
