"""What is known of an utterance before its text: the call, and its options once checked."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace

from firstword.v1 import speech_pb2 as pb
from firstword.v1.journal_pb2 import Journal
from serve_app.audio.watermark.marker import Marker
from serve_app.models.base import ModelCard, StreamSpec
from serve_app.text.tags import Prosody
from serve_app.voices.store import Voice

SPEEDS = (0.5, 2)


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    made_at: float
    traceparent: str = ""  # Passed on to the stages. Empty unless the call is traced.
    is_shadow: bool = False  # A copy for a version on trial, which nobody hears.
    sign: Callable[[Journal], bytes] | None = None  # Makes a checkpoint for its key.


@dataclass(frozen=True, slots=True)
class Resumption:
    """What a call that goes on from a checkpoint starts with."""

    journal: Journal
    had: pb.Resume

    @property
    def has_begun(self) -> bool:
        return self.journal.HasField("open") or self.journal.text.parts > 0


@dataclass(frozen=True, slots=True)
class Request:
    options: pb.Options  # As the client gave them.
    card: ModelCard
    spec: StreamSpec
    encoding: pb.Encoding.ValueType
    sample_rate: int
    speed: float = 1
    gain: float = 1
    loudness: float | None = None  # A target, in LUFS.
    word_timings: bool = False
    text_arrival: pb.TextArrival.ValueType = pb.TEXT_ARRIVAL_LIVE
    is_fallback: bool = False
    registered: Voice | None = None
    resumption: Resumption | None = None
    marker: Marker | None = None  # If its audio gets the watermark.

    @property
    def text_language(self) -> str:
        """What numbers are read in. The model's own tag may lack the region that was asked for."""
        asked = self.options.language.replace("_", "-")
        if not asked and "auto" in self.card.languages:
            return "auto"
        return asked if "-" in asked else self.spec.language

    def spoken_with(self, prosody: Prosody) -> "Request":
        if prosody == Prosody():
            return self
        speed = changed_speed(self.speed, prosody.rate)
        return replace(self, speed=speed, gain=self.gain * prosody.gain)

    def pinned_options(self) -> pb.Options:
        """With what was chosen for the client filled in, so that they give the same audio again."""
        pinned = pb.Options()
        pinned.CopyFrom(self.options)
        pinned.model, pinned.voice = self.card.name, self.spec.voice
        pinned.seed, pinned.sample_rate = self.spec.seed, self.sample_rate
        pinned.DiscardUnknownFields()
        return pinned

    def voice_digest(self) -> bytes:
        """Changes if the same options come to mean other weights, another recording or style."""
        spec = self.spec
        facts = spec.clone, spec.language, spec.instruction, spec.temperature, self.speed, self.gain
        return hashlib.sha256(repr((self.card.commit, *facts)).encode()).digest()[:8]


def changed_speed(speed: float, factor: float) -> float:
    """A style or a tag takes it no further out of the usual range than it already is."""
    return min(max(speed * factor, min(speed, SPEEDS[0])), max(speed, SPEEDS[1]))


def codec_name(encoding: pb.Encoding.ValueType) -> str:
    return pb.Encoding.Name(encoding).removeprefix("ENCODING_").lower()
