"""Opus, MP3, AAC and FLAC through PyAV. Each frame leaves as soon as the codec gives it."""

from dataclasses import dataclass, field

import av
import numpy as np
from av.container import OutputContainer

from serve_app.audio.ogg import MAX_PACKETS, OggOpus
from serve_app.audio.pcm import Samples, to_int16

_MPEG_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_OPUS_CLOCK = 48_000
_MIN_BIT_RATE = 32_000
_FLAC_FRAME_S = 0.02


@dataclass(frozen=True)
class Format:
    codec: str
    layout: str
    muxer: str | None
    rates: tuple[int, ...] = ()  # Empty for any.
    bits_per_sample: float = 0
    options: dict[str, str] = field(default_factory=dict)


FORMATS = {
    "ogg_opus": Format(
        "libopus", "flt", None, (8000, 12000, 16000, 24000, 48000), 2, {"compression_level": "5"}
    ),
    # With a bit reservoir, a frame would wait for the frames that borrow from it.
    "mp3": Format("libmp3lame", "fltp", "mp3", _MPEG_RATES, 8 / 3, {"reservoir": "0"}),
    "aac": Format("aac", "fltp", "adts", _MPEG_RATES, 8 / 3, {"aac_coder": "fast"}),
    "flac": Format("flac", "s16", "flac"),
}
# Tags and lengths are only right in a file that can be rewritten afterwards.
_MUXER_OPTIONS = {
    "mp3": {"write_xing": "0", "id3v2_version": "0"},
    "flac": {"metadata_header_padding": "0"},
}


def add_stream(container: OutputContainer, form: Format, rate: int) -> av.AudioStream:
    stream = container.add_stream(form.codec, rate)
    assert isinstance(stream, av.AudioStream)
    codec = stream.codec_context
    codec.layout, codec.format, codec.thread_count = "mono", form.layout, 1
    codec.bit_rate = max(round(form.bits_per_sample * rate), _MIN_BIT_RATE)
    codec.options = dict(form.options)
    return stream


class _Sink:
    def __init__(self) -> None:
        self.data = bytearray()

    def write(self, data: bytes) -> int:
        self.data += data
        return len(data)


class CompressedCodec:
    def __init__(self, name: str, rate: int) -> None:
        form = self._format = FORMATS[name]
        self._rate, self._sink = rate, _Sink()
        self._num_samples_in = self.num_samples_out = 0
        options = {"flush_packets": "1"} | _MUXER_OPTIONS.get(name, {})
        self._container = av.open(self._sink, "w", form.muxer or "null", container_options=options)
        self._stream = add_stream(self._container, form, rate)
        codec = self._stream.codec_context
        if name == "flac":
            codec.options |= {"frame_size": str(round(_FLAC_FRAME_S * rate))}
        self._container.start_encoding()
        self._ogg = None if form.muxer else OggOpus(codec.extradata or b"")
        self._first_pts: int | None = None

    def encode(self, samples: Samples) -> bytes:
        layout = self._format.layout
        values = to_int16(samples) if layout == "s16" else samples.clip(-1, 1).astype(np.float32)
        frame = av.AudioFrame.from_ndarray(values[None], layout, "mono")
        frame.sample_rate, frame.pts = self._rate, self._num_samples_in
        self._num_samples_in += len(samples)
        return self._write(self._stream.encode(frame), is_last=False)

    def finish(self) -> bytes:
        return self._write(self._stream.encode(None), is_last=True)

    def _write(self, packets: list[av.Packet], is_last: bool) -> bytes:  # type: ignore[type-arg]
        for start in range(0, len(packets), MAX_PACKETS):
            batch = packets[start : start + MAX_PACKETS]
            if self._first_pts is None:
                self._first_pts = batch[0].pts or 0  # Negative by the encoder's delay.
            if batch[-1].pts is not None:
                end = batch[-1].pts + (batch[-1].duration or 0)
                self.num_samples_out = min(max(end, self.num_samples_out), self._num_samples_in)
            if self._ogg:
                position = (self.num_samples_out - self._first_pts) * _OPUS_CLOCK // self._rate
                is_end = is_last and batch[-1] is packets[-1]
                self._sink.write(self._ogg.page(list(map(bytes, batch)), position, is_end))
            else:
                self._container.mux(batch)
        if is_last:
            self._container.close()
            self.num_samples_out = self._num_samples_in
        elif not packets:
            return b""  # A header waits for its first frame.
        data, self._sink.data = bytes(self._sink.data), bytearray()
        return data
