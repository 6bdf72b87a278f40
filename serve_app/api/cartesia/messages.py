"""Cartesia's messages, and what they mean here."""

import re
import secrets
from http import HTTPStatus
from typing import Any, Literal

from pydantic import Field

from firstword.v1 import speech_pb2 as pb
from serve_app.api.http.messages import Message, Seed, VoiceName
from serve_app.api.http.refusals import http_status, message_of
from serve_app.errors import RequestError, invalid

MAX_ID_CHARS = 256
_LOCALE = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8}){0,3}")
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
    locale: str = ""
    normalization: str = "auto"  # Or "off", or the locale to read numbers in.
    output_format: OutputFormat = OutputFormat()
    generation_config: GenerationConfig = GenerationConfig()
    add_timestamps: bool = False
    use_normalized_timestamps: bool = False
    max_buffer_delay_ms: float | None = Field(default=None, ge=0)
    seed: Seed | None = None
    lexicon: dict[str, str] | None = None
    normalize: bool | None = None
    loudness: float | None = None

    def options(self) -> pb.Options:
        form = self.output_format
        return pb.Options(
            model=self.model_id,
            voice=self.voice,
            language=self._language(),
            encoding=pb.ENCODING_MP3 if form.container == "mp3" else ENCODINGS[form.encoding],
            sample_rate=form.sample_rate,
            speed=self.generation_config.speed,
            volume=self.generation_config.volume,
            lexicon=self.lexicon,
            normalize=False if self.normalization.lower() == "off" else self.normalize,
            loudness=self.loudness,
            seed=self.seed,
            word_timings=self.add_timestamps,
            # A context that continues may still end with its very next message.
            text_arrival=pb.TEXT_ARRIVAL_UNSPECIFIED if self.continues else pb.TEXT_ARRIVAL_WHOLE,
        )

    def _language(self) -> str:
        """One tag serves for all three, since its region sets only how numbers are read."""
        pinned = "" if self.normalization.lower() in ("auto", "off") else self.normalization
        if pinned and not _LOCALE.fullmatch(pinned):
            message = "normalization must be auto, off, or a locale such as en-GB"
            raise invalid(message, "normalization")
        given = (self.language, self.locale, pinned)
        tags = [tag.replace("_", "-") for tag in given if tag]
        if len({tag.partition("-")[0].lower() for tag in tags} - {"auto"}) > 1:
            raise invalid("language, locale and normalization may differ only in their region")
        return max(reversed(tags), key=lambda tag: "-" in tag, default="")  # One with a region.


class WholeGeneration(Generation):
    """The body of a request over HTTP."""

    context_id: str | None = Field(default=None, max_length=MAX_ID_CHARS)
    stream: bool = True


def cartesia_error(error: RequestError, request_id: str = "") -> dict[str, Any]:
    """`request_id` is the utterance's, if it got that far."""
    status, message = http_status(error), message_of(error)
    return {
        "status_code": status,
        "error_code": error.status.lower(),
        "title": HTTPStatus(status).phrase,
        "message": message,
        "error": message,  # Its name in older versions of the protocol.
        "request_id": request_id or error.request_id or secrets.token_hex(16),
    }
