"""Turns the bytes of an answer, PCM or WAV and cut anywhere, into seconds of sound."""

import struct

import numpy as np

from serve_app.audio.trim import AUDIBLE
from serve_app.bench.target import Failure

_CODINGS = {(1, 16): ("<i2", 32768), (1, 32): ("<i4", 2**31), (3, 32): ("<f4", 1)}
_EXTENSIBLE = 0xFFFE
_COMPRESSED = (b"ID3", b"OggS", b"fLaC")
_MAX_HEADER = 1 << 16


class Body:
    """Bytes with no WAV header are 16-bit mono at `sample_rate`."""

    def __init__(self, sample_rate: int) -> None:
        self._rate, self._channels = sample_rate, 1
        self._dtype, self._full_scale = np.dtype("<i2"), 32768
        self._held, self._is_in_samples = b"", False
        self.leading_silence_s, self.is_audible = 0.0, False

    def take(self, data: bytes) -> float:
        """The seconds of audio that `data` completes."""
        self._held += data
        if not (self._is_in_samples or self._skip_header()):
            return 0.0
        count = len(self._held) // (self._dtype.itemsize * self._channels)
        samples = np.frombuffer(self._held, self._dtype, count * self._channels)
        self._held = self._held[samples.nbytes :]
        if not self.is_audible:
            loud = np.flatnonzero(np.abs(samples / self._full_scale) > AUDIBLE)
            self.is_audible = bool(len(loud))
            num_silent = int(loud[0]) // self._channels if self.is_audible else count
            self.leading_silence_s += num_silent / self._rate
        return count / self._rate

    def _skip_header(self) -> bool:
        held = self._held
        if len(held) < 4:
            return False
        if held.startswith(_COMPRESSED):
            raise Failure("BAD_AUDIO", "the answer is compressed, not PCM or WAV")
        self._is_in_samples, at = not held.startswith(b"RIFF"), 12
        while not self._is_in_samples and at + 8 <= len(held):
            name, size = struct.unpack_from("<4sI", held, at)
            at += 8
            if name == b"data":  # Its size is ignored: a streaming server cannot know it.
                self._held, self._is_in_samples = held[at:], True
            elif at + size > _MAX_HEADER:
                raise Failure("BAD_AUDIO", "the WAV header has no end")
            elif name == b"fmt " and at + size <= len(held):
                self._read_format(held[at : at + size].ljust(26, b"\0"))
            at += size + size % 2
        return self._is_in_samples

    def _read_format(self, chunk: bytes) -> None:
        tag, self._channels, self._rate, bits, inner = struct.unpack_from("<HHI6xH8xH", chunk)
        coding = _CODINGS.get((inner if tag == _EXTENSIBLE else tag, bits))
        if not (coding and self._channels and self._rate):
            raise Failure("BAD_AUDIO", "the WAV is not 16-bit or 32-bit PCM")
        self._dtype, self._full_scale = np.dtype(coding[0]), coding[1]
