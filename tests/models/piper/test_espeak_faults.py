"""A crash or a hang in espeak costs one request at most."""

import asyncio
import itertools
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from firstword import FirstwordError
from serve_app.errors import RequestError
from serve_app.models.files import read_json
from serve_app.models.piper import family
from serve_app.models.piper.espeak import pool
from serve_app.models.piper.espeak.pool import Pool, Reading
from tests.support.downloads import piper_voice
from tests.support.fakes import until
from tests.support.hearing import hear
from tests.support.rig import UNHURRIED, family_cluster, piper_engines

SETTINGS = family.config_path(piper_voice())


@pytest.fixture(autouse=True)
def faulty(monkeypatch):
    monkeypatch.setattr(pool, "COMMAND", (sys.executable, "-m", "tests.support.faulty_espeak"))
    monkeypatch.setattr(pool, "CPU_LIMIT_S", 0.1)
    monkeypatch.setattr(pool, "WALL_LIMIT_S", 300)


def read(workers, text):
    return Reading(workers, [text]).result()


def start():
    """A pool that has answered, its answer, and its processes."""
    before = set(psutil.Process().children(recursive=True))
    workers = Pool(read_json(SETTINGS))
    answer = read(workers, "a b")
    return workers, answer, set(psutil.Process().children(recursive=True)) - before


def wait_until_gone(processes):
    for process in processes:
        try:
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)
        except psutil.NoSuchProcess:
            pass


def test_a_text_that_crashes_or_hangs_is_refused_and_not_logged(capfd):
    workers, expected, _ = start()
    for text in ("crash", "spin", "crash"):
        with pytest.raises(RequestError, match="cannot be spoken") as caught:
            read(workers, text)
        assert caught.value.status == "INVALID_ARGUMENT"
        assert read(workers, "a b") == expected
    assert read(workers, "a%b") == expected  # Its words alone do no harm.
    assert capfd.readouterr() == ("", "")


def test_a_slow_or_paused_machine_fails_nothing(monkeypatch):
    workers, *_ = start()
    expected = read(workers, "doze & wake")  # For longer than the limit, but off the CPU.
    times = itertools.chain([0], itertools.repeat(10_000))
    monkeypatch.setattr(pool, "time", SimpleNamespace(monotonic=lambda: next(times)))
    reading = Reading(workers, ["doze & wake"])
    assert (reading.poll() or reading.result()) == expected


def test_a_hang_that_takes_no_cpu_is_refused_too(monkeypatch):
    workers, *_ = start()
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(pool, "time", clock)
    reading = Reading(workers, ["sleep"])
    with pytest.raises(RequestError, match="cannot be spoken"):
        while not reading.poll():
            clock.now += 1000 * reading._worker.has_started
            time.sleep(0.005)


def test_killed_processes_are_replaced():
    workers, expected, processes = start()
    for process in processes:
        process.kill()
    wait_until_gone(processes)
    assert read(workers, "a b") == expected


def test_a_voice_that_espeak_lacks_is_our_fault():
    with pytest.raises(RequestError, match="did not start: .*voice") as caught:
        read(Pool(read_json(SETTINGS) | {"espeak": {"voice": "none-such"}}), "a")
    assert caught.value.status == "INTERNAL"


def test_even_a_hung_worker_ends_with_the_replica():
    script = f"""
import json, sys
from serve_app.models.piper.espeak import pool
pool.COMMAND, pool.CPU_LIMIT_S, pool.WALL_LIMIT_S = {pool.COMMAND}, 600, 600
workers = pool.Pool(json.load(open(sys.argv[1])))
pool.Reading(workers, ["a"]).result()
hung = pool.Reading(workers, ["spin"])
print(flush=True)
input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, SETTINGS], **pipes) as replica:
        replica.stdout.readline()
        processes = psutil.Process(replica.pid).children(recursive=True)
        replica.kill()
    assert len(processes) >= 2
    wait_until_gone(processes)


async def test_others_are_spoken_beside_crashes_and_hangs(monkeypatch):
    monkeypatch.setattr(pool, "CPU_LIMIT_S", 300)  # The hangs outlast the test.
    card, engines = piper_engines.__wrapped__()  # Not the ones that other tests share.
    lm = engines["lm"]
    lm.max_step_frames = 1000  # As a stage sets it.
    text = "Nothing is wrong with this one. Nor with this."
    async with family_cluster(card, engines, **UNHURRIED) as rig:
        expected = await hear(rig, text, seed=1, text_arrival="whole")
        hung = asyncio.create_task(hear(rig, "We spin."))
        await until(lambda: lm.max_batch > 1)
        good = asyncio.create_task(hear(rig, text, seed=1, text_arrival="whole"))
        for _ in range(8):  # More than would trip a breaker.
            with pytest.raises(FirstwordError, match="cannot be spoken"):
                await hear(rig, "We crash.")
        np.testing.assert_allclose((await good).samples, expected.samples, atol=1e-3)
        assert not hung.done()
        hung.cancel()
        await rig.until_idle()
    lm._phonemizer.pool._stop_parent()
