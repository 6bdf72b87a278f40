"""The two transformer stacks. A stream has a slot in the lower one, and two in the upper."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
import torch
from torch import Tensor

from serve_app.models.base import EngineOptions
from serve_app.models.runtime.backbones.base import BackboneSpec
from serve_app.models.runtime.backbones.build import plan_backbone
from serve_app.models.runtime.backbones.on_torch import TorchBackbone
from serve_app.models.runtime.device import upload
from serve_app.models.runtime.graphs import default_capture
from serve_app.models.runtime.kernels.plain import rms_norm
from serve_app.models.runtime.products import Linear
from serve_app.models.runtime.weights import Weights
from serve_app.models.vibevoice.config import Config
from serve_app.models.vibevoice.lm_stream import MAX_FRAMES, MAX_TOKENS, LmStream, Pending
from serve_app.models.vibevoice.parts import CONNECTOR, INPUT_TYPES, LOWER, UPPER
from serve_app.models.vibevoice.voice import Voice

# Of the upper stack: a step has room for the longest replay.
MAX_STEP_POSITIONS = MAX_TOKENS + 2 * MAX_FRAMES
_CONNECTOR_EPS = 1e-6


class Stacks:
    """Always on the torch backbone: vLLM cannot start from given keys and values."""

    def __init__(
        self, config: Config, voices: Mapping[str, Voice], weights: Weights, options: EngineOptions
    ) -> None:
        self._device = device = weights.device
        lower, upper = _plan(config, list(voices.values()), weights, options)
        self.num_slots = lower.num_slots
        self._lower = TorchBackbone(lower, weights, default_capture(device))
        self._upper = TorchBackbone(upper, weights, default_capture(device))
        self._embedding = weights.take(f"{LOWER}.embed_tokens.weight")
        speech_type, self._text_type = weights.take(f"{INPUT_TYPES}.weight")
        self._connector_in = Linear(*weights.with_bias(f"{CONNECTOR}.fc1"))
        self._connector_norm = weights.take(f"{CONNECTOR}.norm.weight")
        weight, bias = weights.with_bias(f"{CONNECTOR}.fc2")
        self._connector_out = Linear(weight, bias + speech_type)
        self._voices = {
            name: [torch.tensor(part).to(device, weights.dtype) for part in voice]
            for name, voice in voices.items()
        }

    def start(self, slot: int, voice: str) -> None:
        lower, upper, unguided, _ = self._voices[voice]
        self._lower.start_from(slot, lower)
        self._upper.start_from(slot, upper)
        self._upper.start_from(self._twin(slot), unguided)

    def release(self, slot: int) -> None:
        self._lower.release(slot)
        self._upper.release(slot)
        self._upper.release(self._twin(slot))

    def step(self, streams: Sequence[LmStream]) -> Tensor:
        """Reads what each has pending. Returns [B, 2, H]: its last output, and its twin's."""
        pending = {stream: stream.take_pending() for stream in streams}
        rows = _input_rows(list(pending.values()))
        counts: dict[int, int] = {}  # By slot.
        for stream, own in pending.items():
            counts[stream.slot] = len(own.is_text)
            if own.latents:
                counts[self._twin(stream.slot)] = len(own.latents)
        # Before its first frame a twin has nothing to read. Its last output comes with the voice.
        idle = {
            self._twin(stream.slot): self._voices[stream.voice][-1][None]
            for stream, own in pending.items()
            if not own.latents
        }
        row_of = {slot: row for row, slot in enumerate([*counts, *idle])}
        wanted = [row_of[slot] for s in streams for slot in (s.slot, self._twin(s.slot))]
        inputs, outputs = upload(np.array(rows + wanted), self._device).tensor_split([len(rows)])
        hidden = self._upper.step(list(counts), list(counts.values()), self._embed(pending)[inputs])
        return torch.cat([hidden, *idle.values()])[outputs].view(len(streams), 2, -1)

    def _embed(self, pending: Mapping[LmStream, Pending]) -> Tensor:
        """The upper stack's inputs: for all the tokens, and then for all the latents."""
        parts = []
        if texts := {stream.slot: own.tokens for stream, own in pending.items() if own.tokens}:
            tokens = self._embedding[upload(np.concatenate(list(texts.values())), self._device)]
            hidden = self._lower.step_all(list(texts), list(map(len, texts.values())), tokens)
            parts.append(hidden + self._text_type)
        if latents := [latent for own in pending.values() for latent in own.latents]:
            x = self._connector_in(upload(np.stack(latents), self._device).to(self._embedding))
            parts.append(self._connector_out(rms_norm(x, self._connector_norm, _CONNECTOR_EPS)))
        return torch.cat(parts)

    def _twin(self, slot: int) -> int:
        return self.num_slots + slot


def _input_rows(pending: Sequence[Pending]) -> list[int]:
    """The rows of `_embed` in the order that the upper stack takes: a stream's, then its twin's."""
    rows: list[int] = []
    text_rows, first = count(), sum(len(own.tokens) for own in pending)
    for own in pending:
        speech_rows = count(first)
        rows += [next(text_rows if is_text else speech_rows) for is_text in own.is_text]
        rows += range(first, first + len(own.latents))
        first += len(own.latents)
    return rows


def _plan(
    config: Config, voices: Sequence[Voice], weights: Weights, options: EngineOptions
) -> tuple[BackboneSpec, BackboneSpec]:
    """Each stream has room for the longest segment, so none is ever dropped from the cache.

    Its positions are small enough for that: computing limits the streams before memory does.
    """

    def room(part: int, num_added: int) -> int:
        size = TorchBackbone.block_positions
        longest: int = max(voice[part].shape[2] for voice in voices)
        return math.ceil((longest + num_added) / size) * size

    lower, upper, twin = room(0, MAX_TOKENS), room(1, MAX_TOKENS + MAX_FRAMES), room(2, MAX_FRAMES)
    # Sized as one stack of the upper one's depth.
    lower_share = config.lower.num_hidden_layers / config.upper.num_hidden_layers
    each = upper + twin + int(lower * lower_share) + 1
    both = plan_backbone(config.upper, UPPER, each, weights, options, architecture="qwen2")
    num_slots = both.num_cached_positions // each
    upper_spec = replace(
        both,
        num_slots=2 * num_slots,
        max_positions=max(upper, twin),
        max_step_positions=MAX_STEP_POSITIONS,
        num_cached_positions=num_slots * (upper + twin),
    )
    lower_spec = replace(
        upper_spec,
        config=config.lower,
        prefix=LOWER,
        has_final_norm=False,
        num_slots=num_slots,
        max_positions=lower,
        num_cached_positions=num_slots * lower,
    )
    return lower_spec, upper_spec
