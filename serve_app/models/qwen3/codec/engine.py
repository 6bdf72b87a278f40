"""Qwen3-TTS's decoder stage."""

from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from serve_app.errors import RequestError, Status, invalid
from serve_app.models.base import Engine, EngineOptions, Input, Output, StreamSpec
from serve_app.models.qwen3.codec.decoder import MAX_STEP_FRAMES, Codec
from serve_app.models.qwen3.codec.encoder import CodecEncoder
from serve_app.models.qwen3.codec.precision import choose_precision
from serve_app.models.qwen3.config import (
    CODEC_STEP_FRAMES,
    CODEC_WEIGHTS,
    FRAME_DTYPE,
    DecoderConfig,
    load_codec_config,
    load_config,
)
from serve_app.models.runtime.device import allowed_bytes, claim_device, download, upload
from serve_app.models.runtime.graphs import default_capture
from serve_app.models.runtime.prompt_cache import Prompt
from serve_app.models.runtime.weights import Weights

if TYPE_CHECKING:  # It brings in the telemetry, and the rest of this file needs torch alone.
    from serve_app.models.runtime.clones import Clones

# By device: the most streams by default, and the most frames that a step has memory for.
_MAX_STREAMS = {"cpu": 64, "cuda": 1024}
MAX_BATCH_FRAMES = {"cpu": 32, "cuda": 256}
_RING_SHARE = 0.3  # Of a GPU replica's memory, by default. The rest is for weights and graphs.


class CodecStream:
    def __init__(self, slot: int, num_codes: int) -> None:
        self.slot = slot
        self.frames = np.zeros((0, num_codes), np.int64)
        self.has_ended = False
        self.awaited: Future[Prompt | RequestError] | None = None  # A clone's starting state.

    def push(self, item: Input) -> None:
        frames = np.frombuffer(item.frames, FRAME_DTYPE).reshape(-1, self.frames.shape[1])
        self.frames = np.concatenate([self.frames, frames])
        self.has_ended |= item.end

    @property
    def is_ready(self) -> bool:
        return len(self.frames) > 0 or self.has_ended


class CodecEngine(Engine[CodecStream]):
    def __init__(self, config: DecoderConfig, weights: Weights, options: EngineOptions) -> None:
        precision = choose_precision(config, weights, options.dtype)
        weights, self._device = precision.apply(weights), weights.device
        max_streams = options.max_streams or _default_streams(config, weights, options)
        self.max_streams, self.max_batch = max_streams, max_streams
        self.runs_on = f"torch/{self._device.type}/{precision.name}"
        self._num_codes = config.num_quantizers
        self.codec = Codec(config, weights, max_streams + 1)
        self._clip_slot = max_streams
        self._clones: Clones | None = None
        self._free_slots = list(range(max_streams))
        capture, most = default_capture(self._device), MAX_BATCH_FRAMES[self._device.type]
        self._steps = {
            length: self.codec.bucketed(length, min(max_streams, most // length), capture)
            for length in reversed(CODEC_STEP_FRAMES)
        }

    @classmethod
    def load(cls, folder: Path, options: EngineOptions) -> "CodecEngine":
        device = claim_device(options)
        config = load_codec_config(folder)
        weights = Weights.load(folder / CODEC_WEIGHTS, device, options.dtype)
        engine = cls(config.decoder_config, weights, options)
        if options.voices_dir and load_config(folder).clones_voices:
            engine._start_cloning(options.voices_dir, device, CodecEncoder(config, weights))
        return engine

    def prepare(self, spec: StreamSpec) -> None:
        if self._clones and spec.clone:
            self._clones.prepare(spec.clone)

    def open(self, spec: StreamSpec) -> CodecStream:
        if spec.clone and not self._clones:
            raise invalid("this model cannot clone a voice")
        awaited = self._clones.request(spec.clone) if self._clones and spec.clone else None
        stream = CodecStream(self._free_slots.pop(), self._num_codes)
        stream.awaited = awaited
        self.codec.reset(stream.slot)
        return stream

    def close(self, stream: CodecStream) -> None:
        self._free_slots.append(stream.slot)

    @torch.inference_mode()
    def step(self, batch: Mapping[CodecStream, int]) -> dict[CodecStream, Output | RequestError]:
        if not self._clones:
            return self._decode(batch)
        self._clones.collect(is_idle=all(stream.awaited for stream in batch))
        failures: dict[CodecStream, Output | RequestError] = {}
        for stream in batch:
            if stream.awaited and stream.awaited.done():
                if isinstance(state := stream.awaited.result(), RequestError):
                    failures[stream] = state
                    continue
                if state:
                    self.codec.restore(stream.slot, state)
                stream.awaited = None
        return failures | self._decode({s: most for s, most in batch.items() if not s.awaited})

    def _start_cloning(self, voices_dir: Path, device: torch.device, encoder: CodecEncoder) -> None:
        from serve_app.models.runtime.clones import Clones

        def encode(samples: torch.Tensor, transcript: str) -> Prompt:
            return self._decode_clip(encoder(samples).to(device)) if transcript else ()

        self._clones = Clones(voices_dir, device, encode)

    def _decode_clip(self, codes: torch.Tensor) -> Prompt:
        """In-context speech continues the clip, so it starts from the state that that leaves.

        This runs beside the engine's steps, so it has a slot of its own and uses no graph.
        """
        slots = codes.new_full([1], self._clip_slot)
        self.codec.reset(self._clip_slot)
        for piece in codes.split(MAX_STEP_FRAMES):
            self.codec.step(slots, piece[None])
        return self.codec.save(self._clip_slot)

    def _decode(self, batch: Mapping[CodecStream, int]) -> dict[CodecStream, Output | RequestError]:
        available = {stream: min(most, len(stream.frames)) for stream, most in batch.items()}
        results: dict[CodecStream, Output | RequestError] = {
            stream: Output(np.zeros(0, np.float32), 0, finished=True)
            for stream, count in available.items()
            if not count
        }
        if not (urgent_count := next(filter(None, available.values()), 0)):
            return results
        # The most urgent stream sets the step's length, and all that can fill it come along.
        budget = min(self.max_step_frames, MAX_BATCH_FRAMES[self._device.type])
        length = max(length for length in self._steps if length <= min(urgent_count, budget))
        rows = [stream for stream, count in available.items() if count >= length]
        del rows[budget // length :]
        slots = upload(np.array([stream.slot for stream in rows]), self._device)
        codes = upload(np.stack([stream.frames[:length] for stream in rows]), self._device)
        batched = download(self._steps[length](slots, codes))
        are_finite = np.isfinite(batched).all(1).tolist()
        for stream, samples, is_finite in zip(rows, batched, are_finite, strict=True):
            stream.frames = stream.frames[length:]
            if is_finite:
                results[stream] = Output(
                    samples, length, stream.has_ended and not len(stream.frames)
                )
            else:
                results[stream] = RequestError(Status.INTERNAL, "the codec gave a non-finite value")
        return results


def _default_streams(config: DecoderConfig, weights: Weights, options: EngineOptions) -> int:
    if weights.device.type == "cpu":
        return _MAX_STREAMS["cpu"]
    ring_values = config.kv_values_per_position * (config.sliding_window + MAX_STEP_FRAMES)
    fitting = _RING_SHARE * allowed_bytes(options) / (ring_values * weights.dtype.itemsize)
    return max(1, min(_MAX_STREAMS["cuda"], int(fitting)))
