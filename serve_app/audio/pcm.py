"""Uncompressed audio: PCM, mu-law and A-law, bare or in a WAV file."""

import functools
import struct
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
NO_SAMPLES: Samples = np.zeros(0, np.float32)
Coding = Literal["s16le", "f32le", "mulaw", "alaw"]

# WAV's format tag, and the bytes of a sample.
_LAYOUTS: dict[Coding, tuple[int, int]] = {
    "s16le": (1, 2),
    "f32le": (3, 4),
    "alaw": (6, 1),
    "mulaw": (7, 1),
}
_UNKNOWN_SIZE = 0xFFFFFFFF


def to_int16(samples: Samples) -> NDArray[np.int16]:
    levels = samples * np.float32(32767)
    np.minimum(levels, 32767, out=levels)
    np.maximum(levels, -32767, out=levels)
    np.rint(levels, out=levels)
    return np.asarray(levels, "<i2")


def wav_header(coding: Coding, rate: int, num_bytes: int = _UNKNOWN_SIZE) -> bytes:
    """`num_bytes` are those of the samples. Nobody knows them at a stream's start."""
    tag, width = _LAYOUTS[coding]
    layout = struct.pack("<IHHIIHH", 16, tag, 1, rate, rate * width, width, 8 * width)
    whole, data = (
        struct.pack("<I", min(size, _UNKNOWN_SIZE))
        for size in (36 + num_bytes + num_bytes % 2, num_bytes)
    )
    return b"RIFF" + whole + b"WAVEfmt " + layout + b"data" + data


class PcmCodec:
    def __init__(self, coding: Coding, header: bytes = b"") -> None:
        self._coding, self._header = coding, header
        self.num_samples_out = 0

    def encode(self, samples: Samples) -> bytes:
        self.num_samples_out += len(samples)
        header, self._header = self._header, b""
        if self._coding == "f32le":
            return header + samples.clip(-1, 1).astype("<f4", copy=False).tobytes()
        if self._coding == "s16le":
            return header + to_int16(samples).tobytes()
        return header + bytes(_g711(self._coding)[to_int16(samples).view("<u2")])

    def finish(self) -> bytes:
        return b""


@functools.cache
def _g711(law: str) -> NDArray[np.uint8]:
    """FFmpeg's code for every 16-bit sample."""
    import av

    codec = av.CodecContext.create(f"pcm_{law}", "w")
    assert isinstance(codec, av.AudioCodecContext)
    codec.sample_rate, codec.format, codec.layout = 8000, "s16", "mono"
    levels = np.arange(2**16, dtype="<u2").view("<i2")
    frame = av.AudioFrame.from_ndarray(levels[None], "s16", "mono")
    frame.sample_rate = 8000
    return np.frombuffer(b"".join(map(bytes, codec.encode(frame))), np.uint8)
