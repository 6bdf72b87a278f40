"""Piper's decoder stage: HiFi-GAN in overlapping pieces."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from serve_app.models.base import Engine, EngineOptions, Input, Output, StreamSpec
from serve_app.models.piper.family import MAX_STREAMS, speaker_ids
from serve_app.models.piper.graph import VoiceGraph
from serve_app.models.piper.window import Window


class VocoderStream:
    def __init__(self, speaker: int, width: int, context: int) -> None:
        self.speaker = speaker
        self.frames = Window(width, context)
        self.has_ended = False
        self._width, self._context = width, context

    def push(self, item: Input) -> None:
        self.frames.append(np.frombuffer(item.frames, np.float32).reshape(-1, self._width))
        self.has_ended |= item.end

    @property
    def num_decodable(self) -> int:
        return self.frames.num_waiting - (0 if self.has_ended else self._context)

    @property
    def is_ready(self) -> bool:
        return self.has_ended or self.num_decodable > 0


class VocoderEngine(Engine[VocoderStream]):
    max_batch = 1  # As in the acoustic engine.

    def __init__(self, path: Path, options: EngineOptions) -> None:
        graph = VoiceGraph(path)
        self._vocoder = graph.vocoder(options.threads)
        self._width, self._context = graph.frame_width, graph.vocoder_context
        self._hop = graph.samples_per_frame
        self._speakers = speaker_ids(path)
        self.max_streams = options.max_streams or MAX_STREAMS

    def open(self, spec: StreamSpec) -> VocoderStream:
        return VocoderStream(self._speakers.get(spec.voice, 0), self._width, self._context)

    def step(self, batch: Mapping[VocoderStream, int]) -> dict[VocoderStream, Output]:
        return {stream: self._advance(stream, most) for stream, most in batch.items()}

    def _advance(self, stream: VocoderStream, max_frames: int) -> Output:
        count = min(stream.num_decodable, max_frames)
        samples = np.zeros(0, np.float32)
        if count:
            frames, start = stream.frames.take(count)
            (decoded,) = self._vocoder(frames, speaker=stream.speaker)
            samples = decoded.ravel()[start * self._hop : (start + count) * self._hop]
        return Output(samples, count, finished=stream.has_ended and not stream.frames.num_waiting)
