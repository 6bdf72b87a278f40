import math
import time
from unittest.mock import Mock

import pytest

from firstword.v1 import stages_pb2 as pb
from serve_app.models.base import EngineOptions
from serve_app.stages.load import Cost, CostModel
from serve_app.stages.runner import StageRunner
from serve_app.stages.scheduler import Pace, Scheduler
from serve_app.stages.warm_up import tune
from serve_app.stages.wire import MESSAGE_BYTES, Outbox
from serve_app.text.chunks import Chunk
from tests.support.fakes import CARD, POISON, EchoLm, WholeTextLm


class Bench:
    """The real runner on a virtual clock. Frames last 1/8 s."""

    def __init__(self, **limits):
        self.now, self.engine = 0.0, EchoLm(**limits)
        self.self_test = Mock()
        self.runner = StageRunner(
            self.engine, Scheduler(0.25, 1.0), 0.125, lambda: self.now, CostModel(), self.self_test
        )

    def send(self, stream, link="link", **command):
        self.runner.apply(link, pb.Command(stream=stream, **command), self.now)

    def open(self, stream, text="x" * 100, end=False, link="link", **options):
        self.send(stream, link, open=pb.OpenStream(**options))
        self.send(stream, link, input=pb.StreamInput(chunks=[{"text": text}], end=end))

    def step(self):
        self.runner.step()
        outputs, self.runner.outputs = self.runner.outputs, []
        return [(output.stream, output.failure.status or len(output.data)) for _, output in outputs]


def test_packets_start_small_and_grow():
    bench = Bench()
    bench.open(1)
    assert [bench.step()[0][1] for _ in range(5)] == [2, 2, 4, 8, 8]


def test_a_lead_in_adds_no_step_before_the_first_packet():
    bench = Bench()
    bench.open(1, resume={"context_frames": 8})
    assert [bench.step()[0][1] for _ in range(3)] == [2, 2, 4]


@pytest.mark.parametrize(("num_done", "rtf"), [(0, 1.0), (50, 0.75)])
def test_admission_pays_for_a_lead_in_and_not_for_a_takeover(num_done, rtf):
    bench = Bench()
    bench.engine.before_step = lambda batch: setattr(bench, "now", bench.now + 0.75)
    resume = {"done_frames": num_done, "context_frames": 2}
    bench.open(1, "x" * (num_done + 8), end=True, resume=resume, fixed_step_s=1)
    bench.step()
    assert bench.runner.cost.rtf(1) == pytest.approx(rtf)


def test_a_new_stream_goes_ahead_of_one_that_has_audio_in_hand():
    bench = Bench(max_batch=1)
    bench.open(1)
    for _ in range(4):
        bench.step()
    bench.open(2)
    assert [bench.step()[0][0] for _ in range(5)] == [2, 2, 2, 2, 1]


def test_streams_join_a_running_batch_in_deadline_order():
    bench = Bench()
    bench.open(1)
    bench.step()
    bench.open(2, heard_s=-5)
    bench.open(3)
    assert [stream for stream, _ in bench.step()] == [3, 1, 2]
    bench.send(2, heard_s=1)  # Its listener has run dry.
    assert [stream for stream, _ in bench.step()] == [2, 3, 1]


def test_a_stream_stops_at_its_credit_and_goes_on_with_more():
    bench = Bench()
    bench.open(1, frame_limit=3)
    assert [bench.step() for _ in range(3)] == [[(1, 2)], [(1, 1)], []]
    bench.send(1, frame_limit=4)
    assert bench.step() == [(1, 1)]


def test_a_cancel_or_a_lost_link_frees_state_before_the_next_step():
    bench = Bench()
    bench.open(1)
    bench.open(2)
    bench.open(1, link="other")
    bench.send(1, cancel=True)
    bench.runner.drop_link("other")
    assert len(bench.engine.live) == bench.runner.num_streams == 1
    assert bench.step() == [(2, 2)]


def test_when_full_streams_wait_and_the_most_urgent_goes_first():
    bench = Bench(max_streams=1)
    bench.open(1, "ab", end=True)
    bench.open(2, heard_s=-5)
    bench.open(3)
    assert [bench.step(), bench.step()] == [[(1, 2)], [(3, 2)]]


def test_a_failed_batch_blames_no_stream_and_a_stream_alone_is_blamed():
    bench = Bench()
    bench.engine.before_step = Mock(side_effect=[KeyError, KeyError, None])
    bench.open(1)
    bench.open(2)
    assert bench.step() == [(1, "ABORTED"), (2, "ABORTED")]
    bench.open(1, alone=True)
    bench.open(2, alone=True)
    assert [bench.step(), bench.step()] == [[(1, "INTERNAL")], [(2, 2)]]


def test_an_engine_that_fails_even_its_own_test_stops():
    bench = Bench()
    bench.engine.before_step = Mock(side_effect=KeyError)
    bench.self_test.side_effect = [None, OSError]
    for stream in range(9):
        bench.open(stream)
        assert bench.step() == [(stream, "INTERNAL")]
    bench.open(9)
    with pytest.raises(OSError):
        bench.step()


def test_safe_steps_have_a_fixed_size():
    bench = Bench()
    bench.open(1, fixed_step_s=0.5)
    assert [bench.step()[0][1] for _ in range(4)] == [4, 4, 4, 4]


def test_a_bad_stream_fails_alone_and_its_text_is_not_logged(caplog):
    bench = Bench()
    bench.open(1, POISON + " swordfish")
    bench.open(2)
    assert bench.step() == [(1, "INTERNAL"), (2, 2)]
    assert "ValueError" in caplog.text
    assert "swordfish" not in caplog.text


def test_timing_and_rtf_come_from_the_clock():
    bench = Bench()
    step = bench.engine.step

    def slow_step(batch):
        bench.now += 0.05
        return step(batch)

    bench.engine.step = slow_step
    bench.open(1)
    bench.open(2)
    bench.now += 0.01
    bench.runner.step()
    timing = bench.runner.outputs[0][1].timing
    assert (timing.queue_ms, timing.compute_ms) == pytest.approx((10, 50))
    assert bench.runner.cost.rtf(2) == pytest.approx(0.05 / 0.25)


async def test_an_outbox_cuts_messages_at_the_size_limit_and_keeps_order():
    outbox = Outbox()
    for stream, size in enumerate([0.4, 0.4, 0.4, 2]):
        outbox.put(pb.StreamOutput(stream=stream, data=bytes(int(size * MESSAGE_BYTES))))
    assert [[item.stream for item in await outbox.take()] for _ in range(3)] == [[0, 1], [2], [3]]


def test_on_a_crowded_replica_a_newcomer_yields_to_a_listener_and_then_takes_a_long_step():
    bench = Bench(max_batch=1)
    bench.open(1)
    bench.step()
    bench.open(2, head_start_s=0.75)
    assert [bench.step()[0] for _ in range(4)] == [(1, 2), (1, 4), (2, 6), (2, 6)]


@pytest.mark.parametrize(("rtf", "frames"), [(0.1, 8), (0.4, 3), (0.8, 4), (3, 8)])
def test_a_round_of_steps_fits_in_the_lead_unless_steps_would_get_costly(rtf, frames):
    pace = Pace(0.125, deadline=0.25, num_frames=80)
    assert Scheduler(0.25, 1.0).plan([("stream", pace)], 1, 0, rtf) == {"stream": frames}


def test_a_stream_takes_no_slot_before_its_first_input():
    bench = Bench(max_streams=1)
    bench.send(1, open=pb.OpenStream())
    bench.open(2)
    assert bench.step() == [(2, 2)]


async def test_what_can_wait_shares_a_message_and_what_cannot_overtakes_it():
    outbox = Outbox()

    async def sent():
        return [command.stream for command in await outbox.take()]

    outbox.put_unhurried(pb.Command(stream=1), 0)
    assert await sent() == [1]
    for stream in (2, 3):
        outbox.put_unhurried(pb.Command(stream=stream), 0.05)
    outbox.put(pb.Command(stream=4), send_at=math.inf)
    outbox.put(pb.Command(stream=5))
    assert await sent() + await sent() == [4, 5, 2, 3]


def test_the_second_frame_follows_the_first_ahead_of_everyone():
    bench = Bench(max_batch=1)
    bench.engine.makes_one_frame = True
    for stream in (1, 2):
        bench.open(stream)
    assert [bench.step() for _ in range(4)] == [[(1, 1)], [(1, 1)], [(2, 1)], [(2, 1)]]


def test_the_engine_is_told_who_has_audio_in_hand_and_who_is_paused():
    bench = Bench()
    bench.open(1)
    bench.open(2, text="xx")
    bench.open(3, frame_limit=2)
    bench.step()
    bench.now = 0.125
    standings = map(bench.engine.standing_of, bench.engine.opened)
    assert list(standings) == [(0.125, False), (0.125, True), (0.125, True)]


@pytest.mark.parametrize(("fixed_ms", "frames"), [(2, 80), (4, 60), (20, 200), (0, 100)])
def test_a_step_is_bounded_by_time_but_never_mostly_fixed_cost(fixed_ms, frames):
    cost = Cost(base_rtf=fixed_ms / 80, rtf_per_stream=0.1 / 80, step_s=0.08)
    assert cost.frames_within(0.01, 0.08) == pytest.approx(frames, abs=1)


def test_the_cost_counts_the_extra_steps_of_a_bounded_batch():
    engine, frame_s = EchoLm(), 0.08
    costs = CostModel([(0.004 + 0.0001 * n, n * frame_s, n) for n in (1, 16, 64)])
    runner = StageRunner(engine, Scheduler(0.25, 1.0), frame_s, lambda: 0, costs, None)
    assert runner.cost.rtf(600) * frame_s == pytest.approx(0.004 + 0.06)
    engine.max_step_frames = 60
    assert runner.cost.rtf(600) * frame_s == pytest.approx(10 * 0.004 + 0.06)
    assert runner.cost.rtf(50) * frame_s == pytest.approx(0.004 + 0.005)
    for num_streams in (50, 600):
        rtf = runner.cost.rtf(num_streams)
        assert runner.cost.capacity(rtf) == pytest.approx(num_streams)
        assert runner.cost.near(num_streams).rtf(num_streams) == pytest.approx(rtf)


def test_the_bound_counts_a_wait_for_the_gpu_and_follows_steps_that_grow_slower(monkeypatch):
    engine, scheduler, now, each_s = EchoLm(64, 64), Scheduler(0.1, 0.1), [0.0], [0.0002]

    def wait_for_the_device(batch):
        now[0] += 0.002 + each_s[0] * len(batch)

    engine.before_step = wait_for_the_device
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    costs = tune(engine, CARD, scheduler, [Chunk("x")], EngineOptions(gpu_share=1, max_step_s=0.01))
    assert engine.max_step_frames == pytest.approx(40, abs=1)
    each_s[0] *= 2
    runner = StageRunner(engine, scheduler, CARD.frame_s, lambda: now[0], costs, None, None, 0.01)
    for stream in range(20):
        for command in ({"open": {}}, {"input": {"chunks": [{"text": "x" * 200}]}}):
            runner.apply("link", pb.Command(stream=stream, **command), 0)
    while runner.step():
        pass
    assert engine.max_step_frames == pytest.approx(20, abs=3)


def test_a_stream_that_must_step_alone_takes_turns_with_a_more_urgent_batch():
    bench = Bench()
    bench.open(1)
    bench.open(2)
    bench.open(3, alone=True, heard_s=-60)
    batches = [[stream for stream, _ in bench.step()] for _ in range(6)]
    assert batches == [[3], [1, 2], [3], [1, 2], [3], [1, 2, 3]]


def test_an_engine_that_needs_its_text_whole_is_warmed_up_and_timed():
    engine = WholeTextLm()
    costs = tune(engine, CARD, Scheduler(0.25, 1.0), [Chunk("Short.")], EngineOptions())
    assert costs.cost.step_s > 0 and engine.num_frames and not engine.live
