"""The cost model, the seats and the scaling policy."""

import random
from types import SimpleNamespace

import pytest

from firstword.v1 import stages_pb2 as pb
from serve_app.config import AdmissionSettings
from serve_app.deploy.scaling import METRIC, Policy
from serve_app.errors import RequestError
from serve_app.stages.admission import Admission
from serve_app.stages.load import Cost, CostModel
from tests.support.clock import Clock


def gpu_step(batch, slowness=1):
    return slowness * (0.02 + 0.0002 * batch), 0.08 * batch, batch


def test_a_batching_engine_that_has_run_one_stream_predicts_a_large_batch():
    costs = CostModel([gpu_step(batch) for batch in (1, 4, 16, 64)])
    for _ in range(1000):
        costs.record(*gpu_step(1))
    assert costs.cost.rtf(200) == pytest.approx(0.06 / 0.08, rel=0.02)
    assert costs.cost.capacity(0.8) == pytest.approx(220, rel=0.02)


def test_it_follows_an_engine_that_slows_down_but_not_one_long_pause():
    costs, rng = CostModel([gpu_step(batch) for batch in (1, 4, 16, 64)]), random.Random(0)
    for _ in range(1000):
        costs.record(*gpu_step(rng.randint(20, 100), slowness=2))
    assert costs.cost.rtf(100) == pytest.approx(1.0, rel=0.05)
    costs.record(30, 0.08 * 60, 60)
    assert costs.cost.rtf(100) == pytest.approx(1.0, rel=0.1)


def test_streams_that_take_turns_each_cost_in_full():
    assert CostModel([(0.02, 0.2, 1), (0.08, 0.8, 1)]).cost.rtf(8) == pytest.approx(0.8)


def seats(count, clock, **cost):
    admission = Admission(AdmissionSettings(), 100, clock)
    admission.cost = Cost(0, 0.08, **cost)
    for number in range(count):
        admission.reserve(("link", number), pb.Reserve())
    return admission


@pytest.mark.parametrize(
    ("count", "use", "for_new", "for_begun"),
    [
        (40, pb.USE_UNUSED, 10, 11),
        (3, pb.USE_RESTING, 7, 11),
        (40, pb.USE_RESTING, 5, 11),
        (10, pb.USE_AHEAD, 2, 1),
    ],
)
def test_the_room_that_seats_leave(count, use, for_new, for_begun):
    def room(**request):
        admission = seats(count, Clock())
        for number in range(count):
            admission.set_use(("link", number), use)
        with pytest.raises(RequestError):
            for number in range(99):
                admission.reserve(("other", number), pb.Reserve(**request))
        admission.drop_link("link")
        return admission.demand

    assert (room(max_rtf=0.801), room(max_rtf=0.95, has_begun=True)) == (for_new, for_begun)


def test_pressure_counts_those_still_listening_and_those_refused():
    admission = seats(10, clock := Clock())
    for _ in range(3):
        with pytest.raises(RequestError):
            admission.reserve(("link", 99), pb.Reserve(max_rtf=0.8))
    admission.release(("link", 0), unheard_s=5)
    pressures = []
    for wait_s in (0, 4, 2):
        clock.now += wait_s
        pressures.append(admission.pressure)
    assert pressures == pytest.approx([1.3, 1.0, 0.9])


def test_waiting_for_a_core_is_no_reason_for_another_replica():
    costs = CostModel()
    costs.record(0.08, 1, 1, working_share=0.5)
    assert seats(10, Clock(), working_share=costs.cost.working_share).pressure == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("reports", "headroom", "wanted"),
    [
        ({"a": 0.1, "b": 0.2}, 0, 1),
        ({"a": 0.1, "b": 0.2}, 1, 2),
        ({"a": 0.75, "b": 0.75}, 0, 3),  # Before either has had to refuse.
        ({"a": 0.1, "gone": 9}, 0, 2),
        ({}, 0, 2),
    ],
)
def test_the_scaling_policy(reports, headroom, wanted):
    context = SimpleNamespace(
        aggregated_metrics={METRIC: reports},
        running_replicas=["a", "b"],
        current_num_replicas=2,
        target_num_replicas=2,
    )
    assert Policy(0.7, headroom)(context)[0] == wanted
