import io

import av
import numpy as np
import pytest
import soxr

from serve_app.audio.chain import AudioChain
from serve_app.audio.encoder import Encoder
from serve_app.audio.pcm import wav_header
from tests.support.audio import decode, likeness_db

SOURCE_RATE = 22_050
_TIME = np.arange(SOURCE_RATE + 123) / SOURCE_RATE
CHIRP = (0.5 * np.sin(2 * np.pi * (200 + 400 * _TIME) * _TIME)).astype(np.float32)
RAW = {"pcm_s16le": 70, "pcm_f32le": 90, "mulaw": 33, "alaw": 33}
# The least signal to noise, and a frame plus the encoder's delay and look-ahead, at 24 kHz.
PACKED = {
    "wav": (70, 0),
    "flac": (70, 480),
    "ogg_opus": (20, 480 + 156),
    "mp3": (20, 576 + 1105 + 576),
    "aac": (20, 1024 + 1024 + 1024),
}


def stream(encoding, rate, size):
    chain = AudioChain(encoding, SOURCE_RATE, rate)
    pieces = [chain.push(CHIRP[at : at + size]) for at in range(0, len(CHIRP), size)]
    pieces += [chain.drain(is_end=True), chain.drain(is_end=True)]
    assert chain.sent_s == pytest.approx(len(CHIRP) / SOURCE_RATE, abs=1 / rate)
    return pieces


@pytest.mark.parametrize("rate", [8000, 24_000, 48_000])
@pytest.mark.parametrize("encoding", [*RAW, *PACKED])
def test_streamed_equals_one_shot_and_keeps_its_tail(encoding, rate):
    pieces = stream(encoding, rate, 777)
    streamed, whole = (
        decode(b"".join(data), encoding, rate) for data in (pieces, stream(encoding, rate, 10**6))
    )
    np.testing.assert_allclose(streamed, whole, atol=1e-4)
    wanted = soxr.resample(CHIRP, SOURCE_RATE, rate)
    assert likeness_db(streamed, wanted) > (RAW.get(encoding) or PACKED[encoding][0])
    if encoding not in ("mp3", "aac"):  # Those cannot say where they start and end.
        assert len(streamed) == len(wanted)
    if encoding.startswith("pcm"):
        assert all(len(piece) % (int(encoding[5:7]) // 8) == 0 for piece in pieces)


@pytest.mark.parametrize("encoding", PACKED)
@pytest.mark.parametrize("size", [4799, 4800, 5000, 5300, 5700])
def test_a_codec_holds_one_frame_and_its_delay_at_most(encoding, size):
    encoder = Encoder(encoding, 24_000)
    data = encoder.encode(CHIRP[:size])
    assert size - encoder.sent_s * 24_000 <= PACKED[encoding][1]
    assert len(decode(data, encoding, 24_000)) >= round(encoder.sent_s * 24_000)


@pytest.mark.parametrize("encoding", PACKED)
def test_a_drain_gives_all_so_far_and_the_stream_goes_on(encoding):
    encoder = Encoder(encoding, 24_000)
    data = encoder.encode(CHIRP) + encoder.drain()
    assert likeness_db(decode(data, encoding, 24_000), CHIRP) > 20
    assert encoder.drain() == b"" and encoder.padding_s < 0.15
    data += encoder.encode(CHIRP) + encoder.finish()
    both = np.concatenate([CHIRP, np.zeros(round(encoder.padding_s * 24_000)), CHIRP])
    assert likeness_db(decode(data, encoding, 24_000), both) > 20


@pytest.mark.parametrize("coding", ["s16le", "f32le", "mulaw", "alaw"])
def test_wav_headers_name_their_coding(coding):
    with av.open(io.BytesIO(wav_header(coding, 8000) + bytes(800))) as file:
        assert (file.streams.audio[0].name, file.streams.audio[0].rate) == (f"pcm_{coding}", 8000)


def test_loud_samples_are_clipped():
    data = Encoder("pcm_s16le", 8000).encode(np.array([2, -2, 0.5], np.float32))
    assert np.frombuffer(data, "<i2").tolist() == [32767, -32767, 16384]
