import numpy as np
import pytest
import soxr

from serve_app.audio.pcm import PcmEncoder


@pytest.mark.parametrize("rate", [8000, 48_000])
def test_streamed_resampling_equals_one_shot(rate):
    signal = np.sin(np.arange(22_050) / 9, dtype=np.float32) / 2
    encoder = PcmEncoder(22_050, rate, as_float=True)
    data = b"".join(map(encoder.encode, np.array_split(signal, 13))) + encoder.drain()
    expected = soxr.resample(signal, 22_050, rate)
    np.testing.assert_allclose(np.frombuffer(data, "<f4"), expected, atol=1e-5)
    assert encoder.drain() == b""


def test_loud_samples_clip_and_do_not_wrap():
    data = PcmEncoder(8000, 8000, as_float=False).encode(np.array([2, -2, 0.5], np.float32))
    assert np.frombuffer(data, "<i2").tolist() == [32767, -32767, 16384]
