"""Packet sizes, the bound on the lead, and set-up ahead of the text."""

import asyncio
import time

import pytest

from firstword.v1 import speech_pb2 as pb
from serve_app.config import Settings
from serve_app.models.base import DecoderShape
from serve_app.stages.scheduler import SCHEDULERS, Pace
from serve_app.telemetry.exposition import snapshot
from serve_app.utterance.playback import Playback
from tests.support.fakes import heard, until
from tests.support.hearing import hear
from tests.support.rig import NEVER_IDLE, echo_cluster

TEXT = "Many words, one after another. " * 5


def sizes_ms(result):
    return [round(event.audio.duration_ms) for event in result.events if event.audio.data]


async def test_packets_start_small_and_grow_unless_they_are_fixed():
    async with echo_cluster(packets={"first_ms": 100, "max_ms": 800}) as rig:
        adaptive = sizes_ms(await hear(rig, TEXT))
    async with echo_cluster(packets={"fixed_ms": 300}) as rig:
        fixed = sizes_ms(await hear(rig, TEXT))
    assert (adaptive[0], max(adaptive), max(fixed)) == (100, 800, 300)
    assert sum(adaptive) == sum(fixed) and fixed.count(300) > 0.8 * len(fixed)


def make_single_frames(rig):
    step = rig.lm.step
    rig.lm.step = lambda batch: time.sleep(0.002) or step(dict.fromkeys(batch, 1))


@pytest.mark.parametrize(("steps", "counts"), [((), {1, 2, 3, 4, 5}), ((1, 2, 4, 8), {1, 2, 4})])
async def test_single_frames_are_gathered_for_a_listener_who_is_ahead(steps, counts):
    async with echo_cluster(card={"decoder": DecoderShape(step_frames=steps)}) as rig:
        make_single_frames(rig)
        result = await hear(rig, TEXT)
    sizes = [len(item.frames) for item in rig.decoder.opened[0].inputs]
    assert heard(result.data) == TEXT
    assert (sizes[0], max(sizes)) == (1, max(counts)) and set(sizes[:-1]) <= counts


async def test_single_frames_are_gathered_to_the_safe_size_but_never_wait_for_text():
    async with echo_cluster(breaker={"safe_step_ms": 700}, text=NEVER_IDLE) as rig:
        make_single_frames(rig)
        utterance = await rig.router.open(pb.Options())
        utterance._playback.num_underruns = 3
        utterance.push_text("x" * 15 + " ")
        made = []
        rig.decoder.before_step = lambda batch: made.append(time.monotonic())
        await until(lambda: rig.decoder.num_frames >= 15)
        utterance.cancel()
    assert [len(item.frames) for item in rig.decoder.opened[0].inputs][:2] == [7, 7]
    assert made[-1] - made[0] < 0.6  # The timer for a full packet is 0.7 s.


def test_jitter_takes_from_the_lead_that_is_counted_on():
    steady, shaky = Playback(Settings(), False), Playback(Settings(), False)
    for now in range(30):
        for playback, noise_s in ((steady, 0), (shaky, 0.1 * (now % 2))):
            playback.sent(2 * (not now), now)
            playback.report(2 - noise_s, now)
            playback.sent(1, now)
    assert steady.lead_s(30) == pytest.approx(2)
    assert shaky.lead_s(30) == pytest.approx(1.9 - 0.2, abs=0.01)


def test_short_memory_keeps_steps_short():
    ready = [("far ahead", Pace(0.08, deadline=9, num_frames=200))]
    sizes = [
        SCHEDULERS["decoder"].plan(ready, 1, 0, is_short_of_memory=lean) for lean in (False, True)
    ]
    assert sizes == [{"far ahead": 12}, {"far ahead": 4}]
    ready[0][1].max_packet_s = 0.2
    assert SCHEDULERS["decoder"].plan(ready, 1, 0, is_short_of_memory=True) == {"far ahead": 2}


async def test_three_failures_fix_an_open_segment_at_the_safe_size():
    async with echo_cluster(breaker={"safe_step_ms": 300}) as rig:
        utterance, sizes = await rig.router.open(pb.Options()), []
        utterance.push_text(TEXT * 2)
        utterance.finalize()
        async for event in utterance.events():
            sizes.append(round(event.audio.duration_ms))
            if len(sizes) == 12:
                utterance._playback.num_underruns = 3
    assert max(sizes[:12]) > 300 == max(sizes[-20:])


async def test_work_stays_a_bounded_lead_ahead_of_a_player_and_a_cancel_drops_it():
    async with echo_cluster(stream={"max_lead_s": 3, "window_s": 2}) as rig:
        utterance, packets = await rig.router.open(pb.Options()), []
        utterance.report_playback(0)
        utterance.push_text(TEXT * 20)

        async def read():
            async for event in utterance.events():
                packets.append(event.audio.duration_ms)

        reader, started = asyncio.create_task(read()), time.monotonic()
        await until(lambda: sum(packets) > 3000)
        await asyncio.sleep(0.2)
        sent_ms = sum(packets)
        assert sent_ms <= 1000 * (3 + 1 + time.monotonic() - started)
        assert 100 * rig.lm.num_frames <= sent_ms + 2000
        utterance.report_playback(0)
        await until(lambda: sum(packets) > sent_ms + 2500, 2)
        utterance.cancel()
        await reader
        await rig.until_idle()


async def test_holding_audio_back_is_not_counted_as_a_wait_for_it(told):
    async with echo_cluster(stream={"max_lead_s": 0.5}) as rig:
        utterance, started = await rig.router.open(pb.Options()), time.monotonic()
        utterance.report_playback(0)
        utterance.push_text(TEXT[:25])
        utterance.finalize()
        async for _ in utterance.events():
            pass
        held_s = time.monotonic() - started
    samples = snapshot(told.reader.get_metrics_data())
    (waited_s,) = [row[3] for row in samples if row[:2] == ("packet_seconds", "_sum")]
    assert held_s > 1 and waited_s < held_s / 2


async def test_the_stages_are_told_of_a_voice_before_its_text():
    async with echo_cluster(card={"takes_instruction": True}, text=NEVER_IDLE) as rig:
        told = []
        rig.lm.prepare = rig.decoder.prepare = told.append
        async with rig.client() as client, client.stream(style="Softly."):
            await until(lambda: len(told) == 2)
    assert {spec.instruction for spec in told} == {"Softly."} and not rig.lm.opened


@pytest.mark.parametrize(
    ("settings", "words", "first_ms"),
    [
        ({}, None, 120),
        ({"profile": "throughput"}, 8, 640),
        ({"profile": "throughput", "text": {"first_chunk_words": 2}}, 2, 640),
    ],
)
async def test_a_profile_sets_defaults(settings, words, first_ms):
    async with echo_cluster(**settings) as rig:
        await hear(rig, "a b c d e f g h i j")
    assert rig.settings.packets.first_ms == first_ms
    assert len(rig.lm.opened[0].inputs[0].chunks[0].text.split()) == (words or 1)


def test_a_wait_for_text_excuses_only_the_packet_that_follows_it():
    playback = Playback(Settings())
    playback.sent(0.1, now=0)
    playback.waited_for_text(10, now=10)
    assert playback.count_gap(now=10.05).excuse.cause == "text"
    playback.sent(0.12, now=10.05)
    playback.asked_for_more(now=10.05)
    gap = playback.count_gap(now=15.27)
    assert (gap.seconds, gap.excuse, playback.num_underruns) == (pytest.approx(5), None, 1)
