"""Chatterbox's decoder stage. Its chunks follow from the frames alone, never from their timing."""

from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from serve_app.errors import RequestError, Status, invalid
from serve_app.models.base import Engine, EngineOptions, Input, Output, StreamSpec
from serve_app.models.chatterbox.config import (
    CHUNK_FRAMES,
    DECODER_WEIGHTS,
    LOOKAHEAD_FRAMES,
    NUM_CODES,
    SAMPLES_PER_FRAME,
    SILENCE,
    TOKEN_MASK,
)
from serve_app.models.chatterbox.decoder.windows import CONTEXT_FRAMES, WindowDecoder
from serve_app.models.chatterbox.voices import FlowVoice, load_built_in
from serve_app.models.runtime.device import claim_device, download, upload
from serve_app.models.runtime.graphs import default_capture
from serve_app.models.runtime.lm.frames import FRAME_DTYPE
from serve_app.models.runtime.prompt_cache import Prompt
from serve_app.models.runtime.weights import Weights

if TYPE_CHECKING:  # It brings in the telemetry, and the rest of this file needs torch alone.
    from serve_app.models.runtime.clones import Clones

# By device: the most streams by default, and the most windows in a step.
_MAX_STREAMS = {"cpu": 64, "cuda": 1024}
_MAX_WINDOWS = {"cpu": 2, "cuda": 16}
_FOR_CLONING = ("tokenizer.", "speaker_encoder.")


class ChunkShape(NamedTuple):
    is_first: bool
    num_frames: int


_SHAPES = (
    *(ChunkShape(False, size) for size in CHUNK_FRAMES[::-1]),
    ChunkShape(True, CHUNK_FRAMES[0]),
)


class DecoderStream:
    def __init__(self, slot: int, spec: StreamSpec) -> None:
        self.slot, self.spec = slot, spec
        self.awaited: Future[Prompt | RequestError] | None = None  # A clone's voice.
        self._tokens = np.zeros(0, np.int64)
        self._position = self._num_chunks = 0
        self._has_ended = False

    def push(self, item: Input) -> None:
        tokens = np.frombuffer(item.frames, FRAME_DTYPE) & TOKEN_MASK
        self._tokens = np.concatenate([self._tokens, np.where(tokens < NUM_CODES, tokens, SILENCE)])
        self._has_ended |= item.end

    @property
    def is_ready(self) -> bool:
        return self._has_ended or self.num_left >= self._scheduled + LOOKAHEAD_FRAMES

    @property
    def num_left(self) -> int:
        return len(self._tokens) - self._position

    @property
    def next_shape(self) -> ChunkShape:
        """A segment's last chunk is the shortest that holds it."""
        wanted = min(self._scheduled, self.num_left)
        return ChunkShape(not self._position, min(size for size in CHUNK_FRAMES if size >= wanted))

    def row(self) -> np.ndarray:
        """For `WindowDecoder.step`. Silence fills the window past the segment's end."""
        start = max(0, self._position - CONTEXT_FRAMES)
        end = self._position + self.next_shape.num_frames + LOOKAHEAD_FRAMES
        filling = np.full(max(0, end - len(self._tokens)), SILENCE)
        return np.concatenate([[self.slot, start], self._tokens[start:end], filling])

    def advance(self, samples: np.ndarray) -> Output:
        count = min(len(samples) // SAMPLES_PER_FRAME, self.num_left)
        self._position += count
        self._num_chunks += 1
        return Output(samples[: count * SAMPLES_PER_FRAME], count, finished=not self.num_left)

    @property
    def _scheduled(self) -> int:
        return CHUNK_FRAMES[min(self._num_chunks, len(CHUNK_FRAMES) - 1)]


Results = dict[DecoderStream, Output | RequestError]


class DecoderEngine(Engine[DecoderStream]):
    def __init__(self, weights: Weights, voice: FlowVoice, options: EngineOptions) -> None:
        self._device = device = weights.device
        if device.type == "cuda":
            # The harmonics' phase sums the pitch's rounding errors over a whole segment.
            torch.backends.cudnn.allow_tf32 = False
        self.max_streams = self.max_batch = options.max_streams or _MAX_STREAMS[device.type]
        self.runs_on = f"torch/{device.type}/{weights.dtype_name}"
        self.clones: Clones | None = None
        self._voice = FlowVoice(*(part.to(device) for part in voice))
        self._decoder = WindowDecoder(weights, self.max_streams)
        weights.check_all_used(except_under=_FOR_CLONING)
        self._free_slots = list(range(self.max_streams))
        self._max_windows = min(self.max_streams, _MAX_WINDOWS[device.type])
        capture = default_capture(device)
        self._steps = {
            shape: self._decoder.bucketed(*shape, self._max_windows, capture) for shape in _SHAPES
        }

    @classmethod
    def load(cls, folder: Path, options: EngineOptions) -> "DecoderEngine":
        device = claim_device(options)
        weights = Weights.load(folder / DECODER_WEIGHTS, device, options.dtype)
        engine = cls(weights, load_built_in(folder)[1], options)
        if options.voices_dir:
            from serve_app.models.chatterbox.cloning.reference import FlowVoiceEncoder
            from serve_app.models.runtime.clones import Clones

            encode = FlowVoiceEncoder(folder)
            engine.clones = Clones(
                options.voices_dir, device, lambda clip, _: encode(clip).trimmed()
            )
        return engine

    def prepare(self, spec: StreamSpec) -> None:
        if self.clones and spec.clone:
            self.clones.prepare(spec.clone)

    def open(self, spec: StreamSpec) -> DecoderStream:
        if spec.clone and not self.clones:
            raise invalid("this replica has no registered voices")
        awaited = self.clones.request(spec.clone) if self.clones and spec.clone else None
        stream = DecoderStream(self._free_slots.pop(), spec)
        stream.awaited = awaited
        if not awaited:
            self._decoder.start(stream.slot, self._voice, spec.rng())
        return stream

    def close(self, stream: DecoderStream) -> None:
        self._free_slots.append(stream.slot)

    @torch.inference_mode()
    def step(self, batch: Mapping[DecoderStream, int]) -> Results:
        results = self._take_voices(batch)
        voiced = [stream for stream in batch if not stream.awaited]
        for stream in voiced:
            if not stream.num_left:
                results[stream] = Output(np.zeros(0, np.float32), 0, finished=True)
        if waiting := [stream for stream in voiced if stream.num_left]:
            results |= self._decode(waiting)
        return results

    def _take_voices(self, batch: Mapping[DecoderStream, int]) -> Results:
        """Starts the streams whose clones have come. Returns those whose clones failed."""
        failures: Results = {}
        if self.clones:
            self.clones.collect(is_idle=all(stream.awaited for stream in batch))
        for stream in batch:
            if stream.awaited and stream.awaited.done():
                if isinstance(voice := stream.awaited.result(), RequestError):
                    failures[stream] = voice
                else:
                    self._decoder.start(stream.slot, FlowVoice(*voice), stream.spec.rng())
                    stream.awaited = None
        return failures

    def _decode(self, streams: list[DecoderStream]) -> Results:
        """The most urgent stream sets the step's shape, and others of that shape come along."""
        shape = streams[0].next_shape
        most = min(self._max_windows, max(1, self.max_step_frames // shape.num_frames))
        chosen = [stream for stream in streams if stream.next_shape == shape][:most]
        rows = upload(np.stack([stream.row() for stream in chosen]), self._device)
        return {
            stream: stream.advance(samples)
            if np.isfinite(samples).all()
            else RequestError(Status.INTERNAL, "the decoder gave a non-finite value")
            for stream, samples in zip(chosen, download(self._steps[shape](rows)), strict=True)
        }
