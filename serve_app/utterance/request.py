"""What an utterance is to say it with: a model, a voice and a format, all checked."""

from dataclasses import dataclass

from firstword.v1 import speech_pb2 as pb
from serve_app.models.base import ModelCard, StreamSpec
from serve_app.voices.store import Voice


@dataclass(frozen=True, slots=True)
class Request:
    card: ModelCard
    spec: StreamSpec
    encoding: pb.Encoding.ValueType
    sample_rate: int
    speed: float = 1
    gain: float = 1
    word_timings: bool = False
    text_arrival: pb.TextArrival.ValueType = pb.TEXT_ARRIVAL_LIVE
    is_fallback: bool = False
    registered: Voice | None = None


def codec_name(encoding: pb.Encoding.ValueType) -> str:
    return pb.Encoding.Name(encoding).removeprefix("ENCODING_").lower()
