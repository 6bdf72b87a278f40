"""The keyword arguments of `speak` and `stream`."""

from collections.abc import Mapping
from typing import Any, TypedDict, cast

from firstword.v1 import speech_pb2 as pb


class Options(TypedDict, total=False):
    """The fields of speech.proto's Options. None is the same as leaving one out."""

    model: str | None
    voice: str | None
    language: str | None
    encoding: str | None  # Such as "pcm_f32le", "mulaw" or "mp3".
    sample_rate: int | None
    speed: float | None
    style: str | None
    seed: int | None
    temperature: float | None
    word_timings: bool | None
    allow_fallback: bool | None
    text_arrival: str | None  # "whole", "live" or "unspecified".
    lexicon: Mapping[str, str] | None
    volume: float | None
    normalize: bool | None
    loudness: float | None  # In LUFS.


def to_message(options: Options) -> pb.Options:
    fields = cast(dict[str, Any], dict(options))
    for name in ("encoding", "text_arrival"):
        if value := fields.get(name):
            fields[name] = f"{name}_{value}".upper()
    return pb.Options(**fields, checkpoints=True)
