"""Cartesia's messages, and what they mean here."""

from http import HTTPStatus
from typing import Any, Literal

from pydantic import Field

from firstword.v1 import speech_pb2 as pb
from serve_app.api.http.messages import Message, Seed, VoiceName
from serve_app.api.http.refusals import http_status
from serve_app.errors import RequestError

ENCODINGS = {
    "pcm_s16le": pb.ENCODING_PCM_S16LE,
    "pcm_f32le": pb.ENCODING_PCM_F32LE,
    "pcm_mulaw": pb.ENCODING_MULAW,
    "pcm_alaw": pb.ENCODING_ALAW,
}


class OutputFormat(Message):
    container: Literal["raw", "wav", "mp3"] = "raw"
    encoding: Literal["pcm_s16le", "pcm_f32le", "pcm_mulaw", "pcm_alaw"] = "pcm_s16le"
    sample_rate: int = Field(default=24_000, ge=8000, le=48_000)


class GenerationConfig(Message):
    speed: float | None = None
    volume: float | None = None


class Piece(Message):
    """What counts in every message of a context."""

    transcript: str = ""
    continues: bool = Field(default=False, alias="continue")
    flush: bool = False


class Generation(Piece):
    """A context's first message, which fixes its settings."""

    model_id: str = ""
    voice: VoiceName = ""
    language: str = ""
    output_format: OutputFormat = OutputFormat()
    generation_config: GenerationConfig = GenerationConfig()
    add_timestamps: bool = False
    use_normalized_timestamps: bool = False
    max_buffer_delay_ms: float | None = Field(default=None, ge=0)
    seed: Seed | None = None
    lexicon: dict[str, str] | None = None
    normalize: bool | None = None

    def options(self) -> pb.Options:
        form = self.output_format
        return pb.Options(
            model=self.model_id,
            voice=self.voice,
            language=self.language,
            encoding=pb.ENCODING_MP3 if form.container == "mp3" else ENCODINGS[form.encoding],
            sample_rate=form.sample_rate,
            speed=self.generation_config.speed,
            volume=self.generation_config.volume,
            lexicon=self.lexicon,
            normalize=self.normalize,
            seed=self.seed,
            word_timings=self.add_timestamps,
            # A context that continues may still end with its very next message.
            text_arrival=pb.TEXT_ARRIVAL_UNSPECIFIED if self.continues else pb.TEXT_ARRIVAL_WHOLE,
        )


def cartesia_error(error: RequestError) -> dict[str, Any]:
    status = http_status(error)
    return {
        "status_code": status,
        "error_code": error.status.lower(),
        "title": HTTPStatus(status).phrase,
        "message": error.message,
        "error": error.message,  # Its name in older versions of the protocol.
    }


def word_timestamps(words: pb.Words, as_spoken: bool) -> dict[str, list[Any]]:
    """An entry for each word: those that we time together share their time evenly."""
    found: dict[str, list[Any]] = {"words": [], "start": [], "end": []}
    for word in words.words:
        parts = (word.spoken if as_spoken else word.text).split()
        for number, part in enumerate(parts):
            each_ms = (word.end_ms - word.start_ms) / len(parts)
            found["words"].append(part)
            found["start"].append(round((word.start_ms + number * each_ms) / 1000, 4))
            found["end"].append(round((word.start_ms + (number + 1) * each_ms) / 1000, 4))
    return found
