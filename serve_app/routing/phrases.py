"""A phrase pack: speech rendered ahead of time, for when no model can answer."""

import json
import unicodedata
import wave
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from serve_app.audio.pcm import Samples
from serve_app.errors import SetupError
from serve_app.models.base import ModelCard
from serve_app.models.files import read_json, reading
from serve_app.text.chunker import Release, SegmentEnd
from serve_app.text.chunks import Chunk
from serve_app.utterance.journal import SegmentJournal
from serve_app.utterance.messages import Post
from serve_app.utterance.request import Request
from serve_app.utterance.source import Segment

MODEL_NAME = "phrase-pack"
_INDEX = "phrases.json"
_FORMAT_VERSION = 1
_PACKET_S = 0.5


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


@dataclass(frozen=True)
class PhrasePack:
    voice: str
    sample_rate: int
    phrases: Mapping[str, bytes]  # Text to 16-bit PCM.

    def find(self, text: str) -> Samples | None:
        """Only that very text, in any case and spacing: a pack never says something else."""
        pcm = self.phrases.get(_plain(text))
        return None if pcm is None else np.frombuffer(pcm, "<i2") / np.float32(32767)

    @classmethod
    def load(cls, folder: Path) -> Self:
        index = read_json(folder / _INDEX)
        if index.get("version") != _FORMAT_VERSION:
            raise SetupError(f"{folder / _INDEX} is not a phrase pack of version {_FORMAT_VERSION}")
        with reading(folder / _INDEX):
            rate = int(index["sample_rate"])
            files = {_plain(entry["text"]): folder / entry["file"] for entry in index["phrases"]}
            return cls(str(index["voice"]), rate, {t: _read_wav(f, rate) for t, f in files.items()})

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        entries = [{"text": text, "file": f"{n:04}.wav"} for n, text in enumerate(self.phrases)]
        for entry, pcm in zip(entries, self.phrases.values(), strict=True):
            with wave.open(str(folder / entry["file"]), "wb") as wav:
                wav.setparams((1, 2, self.sample_rate, 0, "NONE", ""))
                wav.writeframes(pcm)
        head = {"version": _FORMAT_VERSION, "voice": self.voice, "sample_rate": self.sample_rate}
        content = json.dumps(head | {"phrases": entries}, indent=2, ensure_ascii=False)
        (folder / _INDEX).write_text(content, "utf-8")


def _read_wav(path: Path, sample_rate: int) -> bytes:
    with reading(path), wave.open(str(path)) as wav:
        if wav.getparams()[:3] != (1, 2, sample_rate):
            raise ValueError(f"it is not 16-bit mono at {sample_rate} Hz")
        pcm: bytes = wav.readframes(wav.getnframes())
        if len(pcm) != 2 * wav.getnframes():
            raise ValueError("it is cut short")
        return pcm


class PhraseSource:
    """Answers an utterance whose whole text is a phrase of the pack."""

    num_faults = 0

    def __init__(self, pack: PhrasePack, samples: Samples, asked: Request) -> None:
        card = ModelCard(MODEL_NAME, pack.sample_rate, 1, 1, {pack.voice: ""}, ())
        spec = replace(asked.spec, voice=pack.voice)
        self.request = replace(asked, card=card, spec=spec, word_timings=False, is_fallback=True)
        self.chunker, self._samples = _Uncut(), samples

    def open(self, request: Request, journal: SegmentJournal, post: Post, now: float) -> Segment:
        return _Recording(request, journal, self._samples)

    def take_turn(self, post: Post) -> bool:
        return True

    def note_audio(self, lead_s: float) -> None:
        """It holds no seat."""

    def rest(self) -> None:
        """It holds no seat."""

    def close(self, unheard_s: float) -> None:
        """It holds no seat."""


class _Uncut:
    """The phrase was recorded whole, with its breaks."""

    is_skipping, num_spoken_pieces = False, 0

    def push(self, text: str) -> list[Release]:
        return []

    def stall(self) -> list[Release]:
        return []

    def flush(self, may_go_on: bool = False, is_last: bool = True) -> list[Release]:
        return [] if may_go_on else [SegmentEnd()]


class _Recording(Segment):
    def __init__(self, request: Request, journal: SegmentJournal, samples: Samples) -> None:
        super().__init__(request, journal)
        self._samples = samples

    def send_text(self, chunks: Sequence[Chunk], is_end: bool) -> None:
        size = round(_PACKET_S * self._card.sample_rate)
        for start in range(0, len(self._samples), size):
            self._add_samples(self._samples[start : start + size])
        self.is_decoded = True
