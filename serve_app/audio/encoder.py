"""Encodes an utterance's samples, carrying state across packets."""

from typing import cast

import numpy as np

from serve_app.audio.compressed import FORMATS, CompressedCodec
from serve_app.audio.pcm import Coding, PcmCodec, Samples, wav_header

_PUSH_OUT_S = 0.02


def rates_of(encoding: str) -> tuple[int, ...]:
    """Empty if it takes any."""
    return FORMATS[encoding].rates if encoding in FORMATS else ()


class Encoder:
    """`encoding` is a name of speech.proto's, such as "pcm_s16le" or "ogg_opus"."""

    def __init__(self, encoding: str, rate: int) -> None:
        self._rate = rate
        self._codec: PcmCodec | CompressedCodec
        if encoding in FORMATS:
            self._codec = CompressedCodec(encoding, rate)
        elif encoding == "wav":
            self._codec = PcmCodec("s16le", wav_header("s16le", rate))
        else:
            self._codec = PcmCodec(cast(Coding, encoding.removeprefix("pcm_")))
        self._num_in = self._num_owed = 0
        self.padding_s = 0.0  # The silence that `drain` has added.

    @property
    def sent_s(self) -> float:
        return self._codec.num_samples_out / self._rate

    def encode(self, samples: Samples) -> bytes:
        if not len(samples):
            return b""
        self._num_owed = self._num_in = self._num_in + len(samples)
        return self._codec.encode(samples)

    def drain(self) -> bytes:
        """All that is held. More samples may follow, so silence pushes a codec's frames out."""
        data = b""
        while self._codec.num_samples_out < self._num_owed:
            silence = np.zeros(round(_PUSH_OUT_S * self._rate), np.float32)
            data += self._codec.encode(silence)
            self._num_in += len(silence)
            self.padding_s += len(silence) / self._rate
        return data

    def finish(self) -> bytes:
        """Calling it again gives nothing."""
        has_tail, self._num_in = self._num_in > 0, 0
        return self._codec.finish() if has_tail else b""
