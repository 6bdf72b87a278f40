"""A phrase pack: speech rendered ahead of time, for when no model can answer."""

import json
import unicodedata
import wave
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from firstword.v1 import speech_pb2 as pb
from serve_app.audio.pcm import Samples
from serve_app.errors import SetupError
from serve_app.models.files import read_json, reading
from serve_app.routing.options import Request
from serve_app.utterance.packets import Packetizer
from serve_app.utterance.trace import Story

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


class Recital:
    """Stands in for an utterance whose whole text was a phrase of the pack."""

    def __init__(
        self,
        pack: PhrasePack,
        samples: Samples,
        request: Request,
        story: Story,
        on_close: Callable[[], None],
    ) -> None:
        self._pack, self._samples, self._request = pack, samples, request
        self._story, self._on_close = story, on_close
        self._outcome, self._audio_ms = "cancelled", 0.0
        story.admitted({"model": MODEL_NAME, "version": ""}, pack.voice, is_fallback=True)

    def close(self) -> None:
        self._story.ended(self._outcome, self._audio_ms)
        self._on_close()

    async def events(self) -> AsyncIterator[pb.Event]:
        pack, request = self._pack, self._request
        yield pb.Event(
            started=pb.Started(
                request_id=self._story.request_id,
                model=MODEL_NAME,
                voice=pack.voice,
                encoding=request.encoding,
                sample_rate=request.sample_rate,
                fallback=True,
            )
        )
        packets, size = Packetizer(request, pack.sample_rate), round(_PACKET_S * pack.sample_rate)
        for start in range(0, len(self._samples), size):
            if event := packets.pack(self._samples[start : start + size]):
                yield event
        if event := packets.drain(is_end=True):
            yield event
        self._outcome, self._audio_ms = "completed", packets.audio_ms
        yield packets.last()
        yield pb.Event(done=pb.Done(reason=pb.Done.REASON_COMPLETED, audio_ms=packets.audio_ms))
