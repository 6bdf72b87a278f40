"""The simulated drills, at 40 replicas of their 100. Their times are on a virtual clock."""

import pytest

from load_tests.drills import simulation
from load_tests.drills.virtual import run_virtually


@pytest.fixture(autouse=True)
def fewer_replicas(monkeypatch):
    monkeypatch.setattr(simulation, "PER_STAGE", 20)


def test_at_three_times_capacity_the_admitted_are_unharmed_but_only_with_the_limit():
    result = run_virtually(simulation.overload(6))
    assert result["without_underrun"] >= 0.99 and not result["failed"]
    assert result["refused"] > 400 and result["refusal_p99_ms"] < 100
    assert result["share_of_capacity_served"] >= 0.7
    assert result["decoders_wanted"] > 40
    unlimited = run_virtually(simulation.overload(1, admission={"max_rtf": None}))
    assert unlimited["without_underrun"] < 0.5


@pytest.mark.parametrize(("count", "is_freeze", "gap_ms"), [(8, False, 200), (2, True, 1500)])
def test_losing_replicas_fails_no_utterance(count, is_freeze, gap_ms):
    result = run_virtually(simulation.losses(count, is_freeze))
    assert (result["failed"], result["refused"]) == (0, 0)
    assert result["failovers"] >= count
    assert result["longest_gap_ms"] <= gap_ms


def test_a_flaky_replica_is_out_within_ten_seconds_and_comes_back():
    result = run_virtually(simulation.flaky_replica())
    assert result["out_after_s"] <= 10 and result["back_after_s"] <= 30
    assert not result["failed"]


def test_an_error_rate_that_all_replicas_share_is_no_outage():
    result = run_virtually(simulation.shared_errors(0.05))
    assert result["failovers"] > 12 and result["refused"] == 0
    assert result["failed"] < 0.02 * result["admitted"]
