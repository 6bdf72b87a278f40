"""VibeVoice's decoder stage. It needs nothing of the voice."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from serve_app.errors import RequestError, Status
from serve_app.models.base import Engine, EngineOptions, Input, Output, StreamSpec
from serve_app.models.runtime.device import download, upload
from serve_app.models.runtime.graphs import default_capture
from serve_app.models.runtime.weights import Weights
from serve_app.models.vibevoice.config import DECODER_STEP_FRAMES, FRAME_DTYPE, DecoderConfig
from serve_app.models.vibevoice.decoder import Decoder
from serve_app.models.vibevoice.voice import Floats

# By device. A stream's state is about 140,000 values.
_DEFAULT_STREAMS = {"cpu": 64, "cuda": 1024}
_MAX_BATCH_FRAMES = {"cpu": 48, "cuda": 256}


@dataclass(eq=False)
class DecoderStream:
    slot: int
    latents: Floats  # [T, L], not yet decoded.
    has_ended: bool = False

    def push(self, item: Input) -> None:
        more = np.frombuffer(item.frames, FRAME_DTYPE).reshape(-1, self.latents.shape[1])
        self.latents = np.concatenate([self.latents, more])
        self.has_ended |= item.end

    @property
    def is_ready(self) -> bool:
        return self.has_ended or len(self.latents) > 0


Results = dict[DecoderStream, Output | RequestError]


class DecoderEngine(Engine[DecoderStream]):
    def __init__(self, config: DecoderConfig, weights: Weights, options: EngineOptions) -> None:
        self._latent_size, self._device = config.latent_size, weights.device
        num_slots = options.max_streams or _DEFAULT_STREAMS[self._device.type]
        self.max_streams = self.max_batch = num_slots
        self.runs_on = f"torch/{self._device.type}/{weights.dtype_name}"
        self._decoder = Decoder(config, weights, num_slots)
        self._free_slots = list(range(num_slots))
        self._max_frames = most = _MAX_BATCH_FRAMES[self._device.type]
        capture = default_capture(self._device)
        self._steps = {
            length: self._decoder.bucketed(length, min(num_slots, most // length), capture)
            for length in reversed(DECODER_STEP_FRAMES)
        }

    def open(self, spec: StreamSpec) -> DecoderStream:
        slot = self._free_slots.pop()
        self._decoder.reset(slot)
        return DecoderStream(slot, np.zeros((0, self._latent_size), np.float32))

    def close(self, stream: DecoderStream) -> None:
        self._free_slots.append(stream.slot)

    @torch.inference_mode()
    def step(self, batch: Mapping[DecoderStream, int]) -> Results:
        nothing = np.zeros(0, np.float32)
        results: Results = {s: Output(nothing, 0, True) for s in batch if not len(s.latents)}
        counts = {s: min(most, len(s.latents)) for s, most in batch.items() if s not in results}
        if counts:
            # The most urgent stream sets the step's length, and all that can fill it come along.
            budget = min(self.max_step_frames, self._max_frames)
            wanted = min(budget, next(iter(counts.values())))
            length = max(length for length in self._steps if length <= wanted)
            rows = [stream for stream, count in counts.items() if count >= length]
            results |= self._decode(rows[: budget // length], length)
        return results

    def _decode(self, streams: list[DecoderStream], length: int) -> Results:
        slots = upload(np.array([stream.slot for stream in streams]), self._device)
        latents = upload(np.stack([stream.latents[:length] for stream in streams]), self._device)
        batched = download(self._steps[length](slots, latents))
        are_finite = np.isfinite(batched).all(1).tolist()
        results: Results = {}
        for stream, samples, is_finite in zip(
            streams, batched.clip(-1, 1), are_finite, strict=True
        ):
            stream.latents = stream.latents[length:]
            is_last = stream.has_ended and not len(stream.latents)
            results[stream] = (
                Output(samples, length, is_last)
                if is_finite
                else RequestError(Status.INTERNAL, "the decoder gave a non-finite value")
            )
        return results
