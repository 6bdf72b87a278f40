"""A pause of the whole machine is nobody's fault."""

import asyncio
import threading
import time

import pytest

from load_tests.drills.virtual import run_virtually
from serve_app.config import STAGES
from serve_app.timers import LagMeter
from tests.support.fakes import heard, until
from tests.support.rig import UNHURRIED, echo_cluster


def pause(monkeypatch, duration_s):
    """All that a process sees of one: the clock has jumped."""
    clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + duration_s)


@pytest.mark.parametrize("stage", STAGES)
async def test_a_step_that_spans_a_pause_has_not_stalled(monkeypatch, stage):
    has_begun, release = threading.Event(), threading.Event()
    settings = UNHURRIED | {"failover": {"stall_s": 30, "ping_timeout_ms": 30_000}}
    async with echo_cluster(replicas=2, **settings) as rig, rig.client() as client:
        for replica in rig.of(stage):
            replica.engine.before_step = lambda batch: (has_begun.set(), release.wait())
        speech = client.speak("Paused.")
        await until(has_begun.is_set)
        links = rig.router.pool.live()
        pause(monkeypatch, 100)
        try:
            assert rig.busy(stage).server.step_age_s < 30  # What the health check reads.
            for _ in range(2):  # The first may have been on its way.
                loads = {link: link.load for link in links}
                await until(lambda old=loads: all(k.load is not old[k] for k in old))
        finally:
            release.set()
        assert heard(await speech.read()) == "Paused."
        assert speech.done.failovers == 0


async def test_a_hung_step_that_keeps_the_event_loop_from_running_still_ages(monkeypatch):
    has_begun, release = threading.Event(), threading.Event()
    async with echo_cluster(**UNHURRIED) as rig, rig.client() as client:
        rig.lm.before_step = lambda batch: (has_begun.set(), release.wait())
        speech, server = client.speak("Hung."), rig.of("lm")[0].server
        await until(has_begun.is_set)
        for _ in range(50):
            pause(monkeypatch, 1)
            await asyncio.sleep(0.001)
        age_s = server.step_age_s
        release.set()
        assert age_s > 4.5 and await speech.read()


@pytest.mark.parametrize(("num_delays", "is_lagging"), [(1, False), (3, True)])
def test_the_lag_meter_counts_delays_only_when_they_recur(num_delays, is_lagging):
    async def highest_lag_s():
        meter, lags_s = LagMeter(), []
        running = asyncio.create_task(meter.run())
        for _ in range(num_delays):
            await asyncio.sleep(0.3)
            asyncio.get_running_loop()._selector.select(5)  # Moves the virtual clock.
            await asyncio.sleep(0.001)
            lags_s.append(meter.lag_s)
        running.cancel()
        return max(lags_s)

    assert (run_virtually(highest_lag_s()) > 0.2) == is_lagging
