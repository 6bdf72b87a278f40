"""Qwen3-TTS's decoder stage."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from serve_app.errors import RequestError, Status
from serve_app.models.base import Engine, EngineOptions, Input, Output, StreamSpec
from serve_app.models.qwen3.codec import MAX_STEP_FRAMES, Codec
from serve_app.models.qwen3.config import (
    CODEC_WEIGHTS,
    FRAME_DTYPE,
    DecoderConfig,
    load_codec_config,
)
from serve_app.models.qwen3.device import claim_device
from serve_app.models.qwen3.graphs import Capture, batch_buckets, default_capture
from serve_app.models.qwen3.weights import Weights

# By device: the default limit on streams, and the most frames in one step, which bounds its time.
_MAX_STREAMS = {"cpu": 64, "cuda": 256}
_MAX_BATCH_FRAMES = {"cpu": 32, "cuda": 256}


class CodecStream:
    def __init__(self, slot: int, num_codes: int) -> None:
        self.slot = slot
        self.frames = np.zeros((0, num_codes), np.int64)
        self.has_ended = False

    def push(self, item: Input) -> None:
        frames = np.frombuffer(item.frames, FRAME_DTYPE).reshape(-1, self.frames.shape[1])
        self.frames = np.concatenate([self.frames, frames])
        self.has_ended |= item.end

    @property
    def is_ready(self) -> bool:
        return len(self.frames) > 0 or self.has_ended


class CodecEngine(Engine[CodecStream]):
    def __init__(
        self, config: DecoderConfig, weights: Weights, max_streams: int, capture: Capture | None
    ) -> None:
        self.max_streams = self.max_batch = max_streams
        self._num_codes = config.num_quantizers
        self._codec = Codec(config, weights, max_streams)
        self._free_slots = list(range(max_streams))
        self._max_rows = {
            length: min(max_streams, _MAX_BATCH_FRAMES[weights.device.type] // length)
            for length in reversed(batch_buckets(MAX_STEP_FRAMES))
        }
        self._steps = {
            length: self._codec.bucketed(length, rows, capture)
            for length, rows in self._max_rows.items()
        }

    @classmethod
    def load(cls, folder: Path, options: EngineOptions) -> "CodecEngine":
        device = claim_device(options)
        return cls(
            load_codec_config(folder).decoder_config,
            Weights.load(folder / CODEC_WEIGHTS, device, options.dtype),
            options.max_streams or _MAX_STREAMS[device.type],
            default_capture(device),
        )

    def open(self, spec: StreamSpec) -> CodecStream:
        stream = CodecStream(self._free_slots.pop(), self._num_codes)
        self._codec.reset(stream.slot)
        return stream

    def close(self, stream: CodecStream) -> None:
        self._free_slots.append(stream.slot)

    @torch.inference_mode()
    def step(self, batch: Mapping[CodecStream, int]) -> dict[CodecStream, Output | RequestError]:
        available = {stream: min(most, len(stream.frames)) for stream, most in batch.items()}
        results: dict[CodecStream, Output | RequestError] = {
            stream: Output(np.zeros(0, np.float32), 0, finished=True)
            for stream, count in available.items()
            if not count
        }
        if not (urgent_count := next(filter(None, available.values()), 0)):
            return results
        # The most urgent stream sets the step's length, and all that can fill it come along.
        length = max(length for length in self._steps if length <= urgent_count)
        rows = [stream for stream, count in available.items() if count >= length]
        rows = rows[: self._max_rows[length]]
        slots = torch.tensor([stream.slot for stream in rows])
        codes = torch.from_numpy(np.stack([stream.frames[:length] for stream in rows]))
        for stream, samples in zip(rows, self._steps[length](slots, codes).numpy(), strict=True):
            stream.frames = stream.frames[length:]
            if np.isfinite(samples).all():
                results[stream] = Output(
                    samples, length, stream.has_ended and not len(stream.frames)
                )
            else:
                results[stream] = RequestError(Status.INTERNAL, "the codec gave a non-finite value")
        return results
