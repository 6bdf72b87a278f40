"""Each cause of an underrun, provoked through the real router and stages on a virtual clock."""

import asyncio
import time
from contextlib import closing
from dataclasses import replace
from unittest import mock

import pytest

from firstword.v1 import speech_pb2 as pb
from load_tests.drills.virtual import VirtualStage, run_virtually
from serve_app.config import STAGES, Settings
from serve_app.models.base import DecoderShape
from serve_app.routing.router import Router
from serve_app.telemetry.catalog import UNDERRUN_CAUSES
from tests.support.fakes import CARD

TEXT = "Many words, one after another. " * 4


class Scene:
    """A listener's utterance, with ways to hold up each party."""

    def __init__(self, card, **settings):
        settings = Settings(quality={"share": 0}, **settings)
        self.stages = {stage: VirtualStage(stage, settings) for stage in STAGES}
        self.router = Router(settings, [card])
        self.stalled_s = 0.0

    def slow(self, stage, extra_s, steps=range(1, 2)):
        server = self.stages[stage]
        engine = server._runner._engine
        step = engine.step

        def slow_step(batch):
            results = step(batch)
            server._step_s += extra_s * (len(engine.batches) - 1 in steps)
            return results

        engine.step = slow_step

    def stall_router(self, seconds):
        self.stalled_s += seconds

    async def hear(self, text=TEXT, after_first_packet=None):
        await self.router.pool.update(stage.replica for stage in self.stages.values())
        watch = asyncio.create_task(self.router.watch())
        await asyncio.sleep(1)
        with closing(await self.router.open(pb.Options())) as self.utterance:
            self.utterance.push_text(text)
            if text is TEXT:
                self.utterance.finalize()
            async for event in self.utterance.events():
                if event.audio.data and after_first_packet:
                    act, after_first_packet = after_first_packet, None
                    await act()
        watch.cancel()
        await self.router.pool.close()


def play(script, card=CARD, **settings):
    async def main():
        clock, scene = time.monotonic, Scene(card, **settings)
        with mock.patch.object(time, "monotonic", lambda: clock() + scene.stalled_s):
            await script(scene)
        return {stage: server.replica.id for stage, server in scene.stages.items()}

    return run_virtually(main())


async def nothing(scene):
    await scene.hear()


async def late_text(scene):
    async def write_later():
        loop = asyncio.get_running_loop()
        loop.call_later(2, scene.utterance.push_text, "last.")
        loop.call_later(2.001, scene.utterance.finalize)

    await scene.hear("At ", write_later)


async def one_slow_lm_step(scene):
    scene.slow("lm", 2)
    await scene.hear()


async def an_lm_slower_than_speech(scene):
    scene.slow("lm", 2.5, range(99))
    scene.slow("decoder", 0.05, range(99))
    await scene.hear()


async def one_slow_decoder_step(scene):
    scene.slow("decoder", 2)
    await scene.hear()


async def a_decoder_slower_than_speech(scene):
    """The LM waits for credit then, and must not be blamed for it."""
    scene.slow("decoder", 1.2, range(99))
    await scene.hear()


async def a_router_that_stalls_while_it_waits(scene):
    async def stall_soon():
        asyncio.get_running_loop().call_later(0.005, scene.stall_router, 2)

    await scene.hear(after_first_packet=stall_soon)


async def a_router_that_stalls_while_it_writes(scene):
    async def stall():
        scene.stall_router(2)

    await scene.hear(after_first_packet=stall)


async def a_short_stall_beside_a_slow_lm(scene):
    async def stall_soon():
        asyncio.get_running_loop().call_later(1, scene.stall_router, 0.3)

    scene.slow("lm", 3)
    await scene.hear(after_first_packet=stall_soon)


async def a_slow_reader(scene):
    await scene.hear(after_first_packet=lambda: asyncio.sleep(2))


async def a_reader_away_until_it_rests(scene):
    await scene.hear(after_first_packet=lambda: asyncio.sleep(20))


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (nothing, None),
        (late_text, "text"),
        (one_slow_lm_step, "lm"),
        (an_lm_slower_than_speech, "lm"),
        (a_short_stall_beside_a_slow_lm, "lm"),
        (one_slow_decoder_step, "decoder"),
        (a_decoder_slower_than_speech, "decoder"),
        (a_router_that_stalls_while_it_waits, "router"),
        (a_router_that_stalls_while_it_writes, "router"),
        (a_slow_reader, "reader"),
        (a_reader_away_until_it_rests, "reader"),
    ],
)
def test_an_underrun_says_its_cause_in_the_metric_and_the_span(told, script, cause):
    replicas = play(script)
    counts = {own: n for own in UNDERRUN_CAUSES if (n := told.total("underrun_causes", cause=own))}
    assert list(counts) == [cause] * bool(cause)
    is_ours = cause not in ("text", "reader")
    assert told.total("underruns") == sum(counts.values()) * is_ours
    events = [event for event in told.spans()[0].events if "underrun" in event.name]
    assert len(events) == sum(counts.values())
    for event in events:
        assert event.name == ("firstword.underrun" if is_ours else "firstword.client_underrun")
        assert event.attributes["cause"] == cause and event.attributes["gap_ms"] > 0
        assert event.attributes.get("replica") == replicas.get(cause)


def test_a_decoder_that_waits_for_its_look_ahead_is_not_blamed(told):
    async def script(scene):
        engine = scene.stages["decoder"]._runner._engine

        class Stream(engine.Stream):
            is_ready = property(lambda self: self.has_ended or len(self.unread) > 2)

        engine.Stream, step = Stream, engine.step
        engine.step = lambda batch: step(
            {s: n if s.has_ended else min(n, len(s.unread) - 2) for s, n in batch.items()}
        )
        scene.slow("lm", 2, range(2, 3))
        await scene.hear()

    play(script, replace(CARD, decoder=DecoderShape(lookahead_frames=2)))
    assert told.total("underruns") == told.total("underrun_causes", cause="lm") > 0


@pytest.mark.parametrize("stage", STAGES)
def test_a_replica_that_freezes_is_blamed_for_the_gap_of_its_failover(told, stage):
    async def script(scene):
        async def freeze():
            scene.stages[stage].is_frozen = True
            scene.stages["spare"] = VirtualStage(stage, scene.router.settings)
            await scene.router.pool.update(server.replica for server in scene.stages.values())

        await scene.hear(after_first_packet=freeze)

    replicas = play(script)
    assert told.total("underruns") == told.total("underrun_causes", cause=stage) == 1
    (event,) = [event for event in told.spans()[0].events if "underrun" in event.name]
    assert event.attributes["replica"] == replicas[stage]
