import contextlib

import numpy as np
import pytest

from serve_app.errors import RequestError
from serve_app.voices.clip import MAX_BYTES, decode_clip
from tests.support.qwen3_clips import encode, to_pcm, voiced

SPEECH = voiced(2)


@pytest.mark.parametrize(
    ("container", "codec", "rate", "layout"),
    [
        ("wav", "pcm_u8", 8000, "mono"),
        ("wav", "pcm_s24le", 96_000, "5.1"),
        ("wav", "pcm_f32le", 44_100, "stereo"),
        ("wav", "pcm_mulaw", 8000, "mono"),
        ("aiff", "pcm_s16be", 22_050, "stereo"),
        ("mp3", "libmp3lame", 44_100, "stereo"),
        ("ipod", "aac", 48_000, "stereo"),
        ("ipod", "alac", 44_100, "mono"),
        ("adts", "aac", 32_000, "mono"),
        ("flac", "flac", 16_000, "stereo"),
        ("ogg", "libopus", 48_000, "mono"),
        ("webm", "libopus", 48_000, "stereo"),
    ],
)
def test_any_format_gives_the_same_sound(container, codec, rate, layout):
    samples = decode_clip(encode(voiced(2, rate=rate), container, codec, rate, layout)) / 32768
    assert len(samples) == pytest.approx(len(SPEECH), abs=2400)
    middle = SPEECH[12_000:18_000]
    # At the best lag, since a codec may add a delay.
    gain = np.correlate(samples[11_000:20_000], middle).max() / (middle @ middle)
    assert gain == pytest.approx(1, abs=0.05)


def test_a_clip_in_the_stored_format_is_kept_exactly():
    np.testing.assert_array_equal(decode_clip(encode(SPEECH)), to_pcm(SPEECH))


def test_a_wav_written_to_a_pipe_is_not_cut_short():
    data = bytearray(encode(SPEECH))
    size_at = data.index(b"data") + 4
    data[4:8] = data[size_at : size_at + 4] = b"\xff" * 4
    assert len(decode_clip(bytes(data))) == len(SPEECH)


REFUSED = {
    "nothing": (lambda: b"", "empty"),
    "text": (lambda: b"Dear diary, " * 500, "damaged, or is not WAV"),
    "zeros": (lambda: encode(0 * SPEECH), "silent"),
    "an offset": (lambda: encode(0 * SPEECH + 0.3), "silent"),
    "a click": (lambda: encode(np.pad(SPEECH[:500], 24_000)), "silent"),
    "short": (lambda: encode(SPEECH[:12_000]), "too short: 0.50 s"),
    "long": (lambda: encode(np.zeros(24_000 * 60, "f4"), "flac", "flac"), "too long"),
    "huge": (lambda: bytes(MAX_BYTES + 1), "too large"),
    "NaN": (lambda: encode(SPEECH * np.nan, codec="pcm_f32le"), "not numbers"),
    "a slow rate": (lambda: encode(SPEECH[:200], rate=100), "sample rate"),
    "another codec": (lambda: encode(SPEECH, codec="adpcm_ms"), "not PCM|damaged, or is not"),
    "a cut wav": (lambda: encode(SPEECH)[:70_000], "cut short"),
    "a cut flac": (
        lambda: (flac := encode(voiced(4), "flac", "flac"))[: len(flac) // 2],
        "damaged",
    ),
    "a cut m4a": (lambda: encode(SPEECH, "ipod", "aac")[:-2000], "damaged"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_a_bad_clip_is_refused_with_its_cause(kind):
    make, cause = REFUSED[kind]
    with pytest.raises(RequestError, match=cause):
        decode_clip(make())


@pytest.mark.parametrize(
    "kind", [("wav", "pcm_f32le"), ("mp3", "libmp3lame"), ("ipod", "aac"), ("flac", "flac")]
)
def test_a_clip_with_changed_bytes_is_read_or_refused(kind):
    clip, rng = encode(SPEECH, *kind), np.random.default_rng(0)
    for span in (64, 600, len(clip)) * 10:
        data = np.frombuffer(clip, np.uint8).copy()
        data[rng.integers(span, size=3)] = rng.integers(256, size=3)
        with contextlib.suppress(RequestError):
            decode_clip(data.tobytes())


def test_a_playlist_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.wav").write_bytes(encode(SPEECH))
    with pytest.raises(RequestError, match="is not WAV"):
        decode_clip(b"ffconcat version 1.0\nfile other.wav\n")
