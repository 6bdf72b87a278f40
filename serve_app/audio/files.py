"""Audio files that state their true length, which a stream cannot."""

import contextlib
from collections.abc import Iterator
from typing import BinaryIO, Protocol

import av
import numpy as np

from serve_app.audio.compressed import FORMATS, add_stream
from serve_app.audio.pcm import Coding, wav_header


class Writer(Protocol):
    def write(self, data: bytes, /) -> object: ...


AudioFile = contextlib.AbstractContextManager[Writer]  # Whole once it is left with no error.


def start_file(file: BinaryIO, kind: str, rate: int, coding: Coding = "s16le") -> AudioFile:
    """`kind` is "wav", or one of `FORMATS`, which take s16le. Any other gets the bare samples.

    Lengths are left out of a file that cannot seek.
    """
    if kind in FORMATS:
        return _compressed(file, kind, rate)
    return _wav(file, coding, rate) if kind == "wav" else contextlib.nullcontext(file)


@contextlib.contextmanager
def _wav(file: BinaryIO, coding: Coding, rate: int) -> Iterator[Writer]:
    start = file.tell() if file.seekable() else None
    num_header_bytes = file.write(wav_header(coding, rate))
    yield file
    if start is not None:
        num_bytes = max(0, file.tell() - start - num_header_bytes)
        file.write(bytes(num_bytes % 2))
        file.seek(start)
        file.write(wav_header(coding, rate, num_bytes))


@contextlib.contextmanager
def _compressed(file: BinaryIO, kind: str, rate: int) -> Iterator[Writer]:
    form = FORMATS[kind]
    own_rate = min((r for r in form.rates if r >= rate), default=max(form.rates, default=rate))
    container = av.open(file, "w", form.muxer or "ogg")
    try:
        encoder = _Encoder(container, add_stream(container, form, own_rate), rate)
        yield encoder
        container.mux(encoder.stream.encode(None))
    except BaseException:
        # After a failed write, closing fails too, with an error that would hide the cause.
        with contextlib.suppress(av.FFmpegError, OSError):
            container.close()
        raise
    container.close()


class _Encoder:
    def __init__(
        self, container: av.container.OutputContainer, stream: av.AudioStream, rate: int
    ) -> None:
        self._container, self.stream, self._rate = container, stream, rate
        self._num_samples = 0

    def write(self, data: bytes) -> None:
        if data:
            frame = av.AudioFrame.from_ndarray(np.frombuffer(data, "<i2")[None], "s16", "mono")
            frame.sample_rate, frame.pts = self._rate, self._num_samples
            self._num_samples += frame.samples
            self._container.mux(self.stream.encode(frame))
