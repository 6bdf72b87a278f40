"""Piper's decoder stage: HiFi-GAN in pieces."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from serve_app.models.base import Engine, EngineOptions, Input, Output, StreamSpec
from serve_app.models.piper.graph import VoiceGraph
from serve_app.models.piper.parts import Chain, load_vocoder
from serve_app.models.piper.voice import MAX_STREAMS, speaker_ids


class VocoderStream:
    def __init__(self, chain: Chain, speaker: int, origin: int) -> None:
        self.frames = chain.start(speaker, origin)
        self.has_ended = False
        self._width, self._context = chain.width, chain.context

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
        self.runs_on, self.chain = load_vocoder(graph, options.threads)
        self._replay_frames = graph.replay_frames
        self._speakers = speaker_ids(path)
        self.max_streams = options.max_streams or MAX_STREAMS

    def open(self, spec: StreamSpec) -> VocoderStream:
        origin = max(0, spec.num_done_frames - self._replay_frames)  # Where a replay begins.
        return VocoderStream(self.chain, self._speakers.get(spec.voice, 0), origin)

    def step(self, batch: Mapping[VocoderStream, int]) -> dict[VocoderStream, Output]:
        return {stream: self._advance(stream, most) for stream, most in batch.items()}

    def _advance(self, stream: VocoderStream, max_frames: int) -> Output:
        count = min(stream.num_decodable, max_frames)
        samples = stream.frames.take(count).ravel() if count else np.zeros(0, np.float32)
        return Output(samples, count, finished=stream.has_ended and not stream.frames.num_waiting)
