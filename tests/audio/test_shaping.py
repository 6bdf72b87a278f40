import numpy as np
import pytest

from serve_app.audio.tempo import Tempo
from serve_app.audio.trim import Trimmer

RATE = 24_000
TONE = (0.5 * np.sin(2 * np.pi * 220 * np.arange(2 * RATE) / RATE)).astype(np.float32)


def stretch(speed, size):
    tempo = Tempo(RATE, speed)
    pieces = [tempo.push(TONE[start : start + size]) for start in range(0, len(TONE), size)]
    return np.concatenate([*pieces, tempo.drain()])


@pytest.mark.parametrize("speed", [0.5, 0.8, 1, 1.3, 2])
def test_speed_changes_the_length_but_not_the_pitch_at_any_packet_size(speed):
    samples = stretch(speed, len(TONE))
    assert len(samples) == round(len(TONE) / speed)
    assert np.abs(np.fft.rfft(samples, 4 * RATE)).argmax() / 4 == pytest.approx(220, abs=1)
    assert np.abs(samples[-RATE // 20 :]).max() > 0.3  # The tail is not lost.
    np.testing.assert_allclose(stretch(speed, 777), samples, atol=1e-6)


@pytest.mark.parametrize("size", [100, 5000, 100_000])
@pytest.mark.parametrize(("silent_s", "dropped_s"), [(0, 0), (0.3, 0.29), (3, 1.99)])
def test_leading_silence_is_dropped_up_to_a_limit(size, silent_s, dropped_s):
    hiss = np.full(round(silent_s * RATE), 0.003, np.float32)
    samples, trimmer = np.concatenate([hiss, TONE[1:999], hiss, TONE]), Trimmer(RATE)
    kept = [trimmer.push(samples[start : start + size]) for start in range(0, len(samples), size)]
    np.testing.assert_array_equal(np.concatenate(kept), samples[round(dropped_s * RATE) :])


@pytest.mark.parametrize("speed", [0.5, 2])
def test_little_is_held_back_however_large_the_packet(speed):
    assert len(Tempo(RATE, speed).push(TONE)) * speed > len(TONE) - 0.1 * RATE
