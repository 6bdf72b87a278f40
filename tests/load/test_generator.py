import pytest

from load_tests.generator import Hearing, summarize


def test_a_gap_is_counted_when_the_player_runs_dry():
    smooth = Hearing(7, packets=[(0.05, 0.2), (0.34, 0.2)], leading_silence_s=0.01)
    stuttering = Hearing(7, packets=[(0.05, 0.2), (0.40, 0.2), (0.59, 0.2)], leading_silence_s=0.01)
    assert smooth.gaps_s == []
    assert stuttering.gaps_s == pytest.approx([0.05])
    assert stuttering.heard_between(7.3, 7.5) == pytest.approx(0.15)
    summary = summarize([smooth, stuttering, Hearing(7, error="UNAVAILABLE")])
    assert (summary["with_underrun"], summary["errors"]) == (1, ["UNAVAILABLE"])
    assert summary["first_audio_ms"]["p50"] == 60
