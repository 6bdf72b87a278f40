import numpy as np
import pytest

from serve_app.config import RolloutSettings
from serve_app.errors import SetupError
from serve_app.rollout.decision import Decision, DecisionFile
from serve_app.rollout.judge import Log, find_fault
from tests.support.clock import Clock


def evidence(rng, count, errors=0.002, wait_s=0.1, mos=3.2, defects=0.02):
    return {
        "fault": list(rng.random(count) < errors),
        "first_packet_s": list(wait_s * rng.lognormal(0, 0.3, count)),
        "mos": list(rng.normal(mos, 0.25, 20)),
        "defect": list(rng.random(20) < defects),
    }


def judge(seed, **canary):
    rng = np.random.default_rng(seed)
    return find_fault(evidence(rng, 1000), evidence(rng, 100, **canary), RolloutSettings())


def test_an_equal_canary_is_almost_never_rolled_back():
    assert sum(judge(seed) is not None for seed in range(300)) <= 2


@pytest.mark.parametrize(
    ("canary", "reason"),
    [
        ({"errors": 0.1}, "faults"),
        ({"wait_s": 0.25}, "first-packet p99"),
        ({"mos": 2.6}, "MOS"),
        ({"defects": 0.7}, "defects"),
    ],
)
def test_one_that_falls_behind_is_rolled_back_with_the_reason(canary, reason):
    assert all(judge(seed, **canary).startswith(reason) for seed in range(20))


def test_errors_that_both_versions_share_are_not_the_canarys():
    rng = np.random.default_rng(0)
    both = evidence(rng, 1000, errors=0.1), evidence(rng, 100, errors=0.1)
    assert find_fault(*both, RolloutSettings()) is None


def test_a_decision_file_of_version_1_opens_and_a_damaged_one_is_named(tmp_path):
    file = DecisionFile(tmp_path, "narrator", "v1", "v2")
    assert file.read() == Decision()
    (tmp_path / "rollouts").mkdir()
    stored = (
        '{"version": 1, "number": 2, "state": "rolled_back", "reason": "MOS", "decided_at": "x"}'
    )
    (tmp_path / "rollouts/narrator@v1@v2.json").write_text(stored)
    assert file.read() == Decision(number=2, state="rolled_back", reason="MOS", decided_at="x")
    file.path.write_text(stored[:30])
    with pytest.raises(SetupError, match="is damaged"):
        file.read()
    assert DecisionFile(tmp_path, "../up", "a", "b").path.parent == tmp_path / "rollouts"


def test_a_bad_spell_that_both_versions_shared_is_forgotten_for_both_at_once():
    log = Log(["old", "new"], 600, clock := Clock())
    for second in range(400):
        clock.now += 1
        for version in ["old"] * 19 + ["new"]:
            log.add(version, "fault", 200 <= second < 210)
        assert find_fault(log.evidence("old"), log.evidence("new"), RolloutSettings()) is None
