"""Reads the samples of an audio file that came from outside."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple, cast

import av
import numpy as np
from av.container import InputContainer

from serve_app.audio.pcm import Samples
from serve_app.errors import invalid

_RATES = range(4000, 384_001)
_CODECS = [
    *("mp3", "mp3float", "aac", "alac", "flac", "vorbis", "libvorbis", "opus", "libopus"),
    *(name for name in av.codecs_available if name.startswith("pcm_")),
]
# Left to itself FFmpeg follows playlists to other files and to URLs, and decodes pictures.
_LIMITS = {
    "format_whitelist": "wav,aiff,mp3,aac,mov,flac,ogg,matroska",
    "codec_whitelist": ",".join(_CODECS),
    "protocol_whitelist": "none",
}


class Headerless(NamedTuple):
    coding: str  # FFmpeg's name for it, such as "mulaw".
    rate: int


@contextmanager
def open_recording(file: BinaryIO, raw: Headerless | None = None) -> Iterator[av.AudioStream]:
    """Raises RequestError with the cause, also for damage that is found while it is read."""
    options = _LIMITS | (
        {"format_whitelist": raw.coding, "sample_rate": str(raw.rate)} if raw else {}
    )
    try:
        with av.open(
            file, "r", raw and raw.coding, container_options=options, metadata_errors="ignore"
        ) as container:
            if not container.streams.audio:
                raise invalid("the clip has no audio track")
            stream = container.streams.audio[0]
            if stream.codec_context is None or stream.codec_context.name not in _CODECS:
                raise invalid("the clip's audio is not PCM, MP3, AAC, ALAC, FLAC, Vorbis or Opus")
            yield stream
    except (av.FFmpegError, ValueError, OSError):
        raise invalid(
            "the clip is damaged, or is not WAV, AIFF, MP3, M4A, AAC, FLAC, Ogg or WebM audio"
        ) from None


def mono_pieces(stream: av.AudioStream) -> Iterator[tuple[Samples, int]]:
    """Each with the sample rate, which is the same for all."""
    to_float, rate = av.AudioResampler("flt"), 0
    for frame in cast("InputContainer", stream.container).decode(stream):
        rate = rate or frame.sample_rate
        if frame.sample_rate != rate or rate not in _RATES:
            raise invalid("the clip needs one sample rate, from 4 to 384 kHz")
        for converted in to_float.resample(frame):
            piece = converted.to_ndarray().reshape(converted.samples, -1)
            if not np.isfinite(piece).all():
                raise invalid("the clip is damaged: it has samples that are not numbers")
            yield piece.mean(1, dtype=np.float64).astype(np.float32), rate
