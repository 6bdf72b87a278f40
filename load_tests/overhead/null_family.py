"""Engines that take no time, with Qwen3-TTS's sizes. Each word is four frames."""

from pathlib import Path

import numpy as np

from serve_app.models.base import Engine, Input, ModelCard, Output

FILES = EXAMPLE = "null"
RATE, HOP, FRAME_BYTES, WORD_FRAMES = 24_000, 1920, 32, 4
CARD = ModelCard("null", RATE, HOP, FRAME_BYTES, {"null": "en"}, ("en",))


class NullStream:
    num_frames, has_ended = 0, False

    def push(self, item: Input) -> None:
        self.num_frames += WORD_FRAMES * len(item.chunks) + len(item.frames) // FRAME_BYTES
        self.has_ended |= item.end

    @property
    def is_ready(self) -> bool:
        return self.num_frames > 0 or self.has_ended


class NullEngine(Engine[NullStream]):
    max_streams = max_batch = 2048

    def __init__(self, frame: np.ndarray) -> None:
        self._data, self._width = np.tile(frame, 64), len(frame)

    def open(self, spec: object) -> NullStream:
        return NullStream()

    def step(self, batch):
        results = {}
        for stream, most in batch.items():
            count = min(most, stream.num_frames)
            stream.num_frames -= count
            is_finished = stream.has_ended and not stream.num_frames
            results[stream] = Output(self._data[: count * self._width], count, is_finished)
        return results


def locate(source: str, revision: str | None = None) -> Path | None:
    return Path(source) if source == CARD.name else None


def read_card(path: Path) -> ModelCard:
    return CARD


def check(path: Path) -> None:
    pass


def check_installed() -> None:
    pass


def load_phonemizer(path: Path) -> None:
    pass


def load_lm(path: Path, options: object) -> NullEngine:
    return NullEngine(np.zeros(FRAME_BYTES, np.uint8))


def load_decoder(path: Path, options: object) -> NullEngine:
    return NullEngine(np.full(HOP, 0.1, np.float32))
