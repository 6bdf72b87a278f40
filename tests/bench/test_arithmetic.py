"""Made-up timelines."""

import os
import subprocess
import sys

import numpy as np
import pytest

from serve_app.audio.pcm import wav_header
from serve_app.bench.body import Body
from serve_app.bench.capacity import find_capacity
from serve_app.bench.meters import cpu_seconds
from serve_app.bench.record import Record
from serve_app.bench.report import Report
from serve_app.bench.workload import Workload

SMOOTH, LATE = [(0.1, 0.5), (0.69, 0.5)], [(0.1, 0.5), (1.0, 0.5)]  # The first ends at 0.7.


@pytest.mark.parametrize(
    ("silence_s", "first_audio_s"), [(0, 0.1), (0.2, 0.3), (0.5, 1), (0.6, 1.1)]
)
def test_leading_silence_counts_as_waiting(silence_s, first_audio_s):
    record = Record(7, packets=LATE, leading_silence_s=silence_s)
    assert record.first_audio_s == pytest.approx(first_audio_s)


@pytest.mark.parametrize(
    ("packets", "ready_s", "gaps_s", "underruns_s"),
    [
        (SMOOTH, [], [], []),
        (LATE, [], [0.3], [0.3]),
        (LATE, [0, 0.6], [0.3], [0.3]),
        (LATE, [0, 0.9], [0.4], []),  # The text stalled, and the player starts afresh.
        ([(0.1, 0.5), (3.0, 0.5)], [0, 0.9], [2.3], [2.3]),  # So did the server.
        (SMOOTH, [0, 0.9], [], []),
    ],
)
def test_a_gap_is_an_underrun_only_if_the_server_had_text(packets, ready_s, gaps_s, underruns_s):
    record = Record(7, packets=packets, text_ready_s=ready_s)
    assert record.gaps_s == pytest.approx(gaps_s)
    assert record.underruns_s == pytest.approx(underruns_s)


def test_nothing_is_heard_after_a_cancel():
    record = Record(7, packets=LATE, cancel_s=0.5)
    assert (record.unheard_s, record.gaps_s) == (pytest.approx(0.7), [])


def test_the_summary_counts_each_outcome_once():
    records = [
        Record(0, packets=SMOOTH),
        Record(0, packets=LATE, leading_silence_s=0.1),
        Record(0, error="HTTP 429"),
        Record(0, error="UNAVAILABLE", was_admitted=True),
    ]
    summary = Report(Workload(), records, cpu_s=0.5, lags_s=[0.1]).summary()
    assert (summary["heard"], summary["refusals"], summary["errors"]) == (2, 1, {"UNAVAILABLE": 1})
    assert summary["first_audio_ms"] == {"p50": 150, "p90": 190, "p99": 199, "max": 200}
    assert (summary["on_time_share"], summary["cpu_s_per_audio_s"]) == (0.75, 0.25)
    assert "bottleneck" in summary["warnings"][0]
    plain = Report(Workload(), records, lags_s=[0.001]).summary()
    assert "cpu_s_per_audio_s" not in plain and not plain["warnings"]


@pytest.mark.parametrize("size", [1, 7, 10_000])
@pytest.mark.parametrize(("header", "rate"), [(b"", 4000), (wav_header("s16le", 8000), 8000)])
def test_audio_measures_the_same_however_it_is_cut(size, header, rate):
    data, body = header + np.repeat([0, -9000, 0], [80, 40, 80]).astype("<i2").tobytes(), Body(4000)
    heard_s = sum(body.take(data[at : at + size]) for at in range(0, len(data), size))
    assert (heard_s, body.leading_silence_s) == pytest.approx((200 / rate, 80 / rate))


@pytest.mark.parametrize(
    ("bad", "most", "found"),
    [
        (Record(0, packets=LATE), 64, (11, "underruns")),
        (Record(0, error="HTTP 429"), 64, (11, "refusals")),
        (Record(0, packets=LATE), 6, (6, "max_listeners")),
    ],
)
async def test_capacity_allows_one_utterance_in_a_hundred_an_underrun(bad, most, found):
    async def measure(workload):
        count = 2 if workload.listeners > 11 else 1
        return Report(workload, [bad] * count + [Record(0, packets=SMOOTH)] * (100 - count))

    capacity = await find_capacity(measure, Workload(), most)
    assert (capacity.listeners, capacity.limited_by) == found


def test_cpu_time_includes_living_children():
    burn = "import time\nwhile time.process_time() < 0.2: pass\nprint(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    before = cpu_seconds(os.getpid())
    with subprocess.Popen([sys.executable, "-c", burn], **pipes) as child:
        child.stdout.readline()
        spent = cpu_seconds(os.getpid()) - before
        child.communicate(b"\n")
    assert spent > 0.15
    assert cpu_seconds(child.pid) is None
