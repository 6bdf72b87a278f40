"""From a recording as someone has it to the samples that the store keeps."""

import io

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from serve_app.audio.recording import mono_pieces, open_recording
from serve_app.errors import invalid
from serve_app.voices.store import SAMPLE_RATE, Pcm

MAX_BYTES = 32 * 2**20
MIN_S, MAX_S = 1, 30
_PADDING_S = 0.25  # What a lossy encoder may add or drop.
_WINDOW = SAMPLE_RATE // 50
_AUDIBLE_DB, _MIN_AUDIBLE_S = -55, 0.5
_STREAMED_WAV_BYTES = 0x7FFF0000  # A writer that cannot seek declares this size, or more.


def check_size(num_bytes: int) -> None:
    if num_bytes > MAX_BYTES:
        raise invalid(f"the clip is too large: the limit is {MAX_BYTES // 2**20} MiB")


def decode_clip(data: bytes) -> Pcm:
    """Raises RequestError with the cause."""
    check_size(len(data))
    if not data:
        raise invalid("the clip is empty")
    mono, rate = _decode(data)
    if len(mono) < MIN_S * rate:
        raise invalid(f"the clip is too short: {len(mono) / rate:.2f} s, and it needs {MIN_S} s")
    mono = mono / max(1, np.abs(mono).max())  # Float formats can pass full scale.
    samples = mono if rate == SAMPLE_RATE else soxr.resample(mono, rate, SAMPLE_RATE)
    windows = samples[: len(samples) // _WINDOW * _WINDOW].reshape(-1, _WINDOW)
    num_audible = np.sum(windows.std(1) > 10 ** (_AUDIBLE_DB / 20))
    if num_audible * _WINDOW < _MIN_AUDIBLE_S * SAMPLE_RATE:
        raise invalid(
            f"the clip is silent: under {_MIN_AUDIBLE_S} s of it is above {_AUDIBLE_DB} dBFS"
        )
    pcm: Pcm = np.rint(samples * 32768).clip(-32768, 32767).astype(np.int16)
    return pcm


def _decode(data: bytes) -> tuple[NDArray[np.float32], int]:
    with open_recording(io.BytesIO(data)) as stream:
        pieces, count, rate = [], 0, 0
        for piece, rate in mono_pieces(stream):
            # As we go: a small file can hold hours.
            if (count := count + len(piece)) > (MAX_S + _PADDING_S) * rate:
                raise invalid(f"the clip is too long: the limit is {MAX_S} s")
            pieces.append(piece)
        if not pieces:
            raise invalid("the clip is damaged or empty: it has no samples")
        if _is_cut_short(data, stream, count / rate):
            raise invalid("the clip is damaged: it is cut short")
        return np.concatenate(pieces), rate


def _is_cut_short(data: bytes, stream: av.AudioStream, decoded_s: float) -> bool:
    """Only for formats that state their length: for the others FFmpeg guesses it."""
    kind = stream.container.format.name.split(",")[0]
    if kind == "wav":
        return 1.02 * len(data) < int.from_bytes(data[4:8], "little") < _STREAMED_WAV_BYTES
    if kind in ("flac", "mov") and stream.duration and stream.time_base:
        return decoded_s < float(stream.duration * stream.time_base) - _PADDING_S
    return False
