"""Replicas that die, freeze, stall, fail and drain, behind the real router."""

import asyncio
import threading
from functools import partial

import pytest

from firstword import FirstwordError
from serve_app.config import STAGES
from tests.support.fakes import POISON, heard, until
from tests.support.rig import NEVER_IDLE, echo_cluster

each_stage = pytest.mark.parametrize("stage", STAGES)
OPENING, REST = "The first half is said, ", "and then the rest."


async def begin(client, **options):
    """An utterance that has been heard up to its last whole word, and waits for more text."""
    speech, audio = client.stream(**options), b""
    speech.send(OPENING)
    async for packet in speech:
        audio += packet
        if heard(audio).strip() == OPENING.strip():
            return speech, audio
    raise AssertionError(heard(audio))


async def finish(speech, audio):
    speech.send(REST)
    speech.finalize()
    assert heard(audio + await speech.read()) == OPENING + REST
    return speech.done.failovers


def fail(batch):
    raise RuntimeError("a fault")


@each_stage
@pytest.mark.parametrize("fate", ["killed", "frozen"])
async def test_speech_goes_on_from_the_same_sample(stage, fate):
    async with echo_cluster(replicas=2, text=NEVER_IDLE) as rig, rig.client() as client:
        speech, audio = await begin(client)
        await rig.kill(rig.busy(stage)) if fate == "killed" else rig.busy(stage).freeze()
        assert await finish(speech, audio) == 1
        await rig.until_idle()


async def test_a_long_text_outlives_kills_at_any_point():
    text = " ".join(
        f"Sentence number {a}{b} is here." for a in "bcfghjklpqvw" for b in "aeiouykzjq"
    )
    async with (
        echo_cluster(replicas=2, failover={"max_per_utterance": 100}) as rig,
        rig.client() as client,
    ):
        for engine in (stage.engine for stage in rig.stages):
            engine.before_step = lambda batch: threading.Event().wait(0.004)
        speech, sequences, audio = client.speak(text), [], b""
        async for event in speech.events():
            if event.HasField("audio"):
                sequences.append(event.audio.sequence)
                audio += event.audio.data
            stage = STAGES[len(sequences) % 2]
            if len(sequences) % 37 == 36 and (busy := [s for s in rig.of(stage) if s.num_seats]):
                await rig.kill(busy[0])
                (await rig.add_stage(stage)).engine.before_step = engine.before_step
        assert heard(audio) == text
        assert sequences == list(range(len(sequences)))
        assert speech.done.failovers >= 3


@each_stage
async def test_a_stalled_engine_counts_as_failed_though_it_answers_pings(stage):
    release = threading.Event()
    settings = {"text": NEVER_IDLE, "failover": {"stall_s": 0.5}}
    async with echo_cluster(replicas=2, **settings) as rig, rig.client() as client:
        speech, audio = await begin(client)
        rig.busy(stage).engine.before_step = lambda batch: release.wait()
        assert await finish(speech, audio) == 1
        release.set()
        await rig.until_idle()


async def test_with_no_replica_left_it_waits_for_one():
    async with echo_cluster(text=NEVER_IDLE) as rig, rig.client() as client:
        speech, audio = await begin(client)
        await rig.kill(rig.busy("lm"))
        await until(lambda: not rig.router.is_ready)
        with pytest.raises(FirstwordError, match="UNAVAILABLE.*no lm replica") as refusal:
            await client.speak("New work.").read()
        assert refusal.value.retry_after_s == 1
        await rig.add_stage("lm")
        assert await finish(speech, audio) == 1


@pytest.mark.parametrize(("fate", "code"), [("lost", "UNAVAILABLE"), ("stalled", "DEADLINE_EX")])
async def test_the_wait_is_bounded_and_frees_the_other_stage(fate, code):
    release = threading.Event()
    settings = {"text": NEVER_IDLE, "failover": {"wait_s": 0.2, "stall_s": 0.5}}
    async with echo_cluster(**settings) as rig, rig.client() as client:
        speech, audio = await begin(client)
        rig.decoder.before_step = lambda batch: release.wait()
        if fate == "lost":
            await rig.kill(rig.busy("decoder"))
        with pytest.raises(FirstwordError, match=f"{code}.*decoder replica.*{fate}"):
            await finish(speech, audio)
        release.set()
        await rig.until_idle()


async def test_the_listener_with_the_least_audio_in_hand_is_moved_first():
    async with echo_cluster(text=NEVER_IDLE) as rig, rig.client() as client:
        listeners = [(await begin(client, seed=seed))[0] for seed in range(3)]
        for speech, buffered_ms in zip(listeners, [2000, 0, 1000], strict=True):
            speech.report_playback(buffered_ms)
        await asyncio.sleep(0.1)
        old, spare = rig.busy("lm"), await rig.add_stage("lm")
        await rig.kill(old)
        await until(lambda: len(spare.engine.opened) == 3)
        assert [stream.spec.seed for stream in spare.engine.opened] == [1, 2, 0]


@pytest.mark.parametrize(("fatal_step", "num_left"), [(1, 3), (2, 2)])
async def test_a_request_that_kills_replicas_is_not_replayed_into_them_all(fatal_step, num_left):
    async with echo_cluster(replicas=5) as rig, rig.client() as client:
        loop = asyncio.get_running_loop()

        def die(stage, batch):
            if len(stage.engine.batches) == fatal_step:
                threading.Event().wait(0.1)  # So that its earlier output has left.
                asyncio.run_coroutine_threadsafe(rig.kill(stage), loop).result()

        for stage in rig.of("lm"):
            stage.engine.before_step = partial(die, stage)
        with pytest.raises(FirstwordError, match="UNAVAILABLE"):
            await client.speak("Deadly. " * 30).read()
        assert len(rig.of("lm")) == num_left


async def test_failovers_of_one_utterance_are_capped():
    settings = {"text": NEVER_IDLE, "failover": {"max_per_utterance": 1, "max_strikes": 9}}
    async with echo_cluster(replicas=3, **settings) as rig, rig.client() as client:
        speech, audio = await begin(client)
        for _ in range(2):
            await until(lambda: any(stage.engine.live for stage in rig.of("lm")))
            await rig.kill(rig.busy("lm"))
        with pytest.raises(FirstwordError, match="UNAVAILABLE"):
            await finish(speech, audio)


@each_stage
async def test_a_stream_that_breaks_its_batch_harms_no_other(stage):
    async with echo_cluster(text=NEVER_IDLE) as rig, rig.client() as client:
        others = [await begin(client) for _ in range(3)]
        engine, gate = rig.of(stage)[0].engine, threading.Event()

        def before_step(batch):
            gate.wait()
            if any(stream.spec.seed == 13 for stream in batch):
                fail(batch)

        engine.before_step = before_step
        first = asyncio.create_task(finish(*others.pop()))  # Holds a step, so that the rest batch.
        await asyncio.sleep(0.2)
        bad = client.speak("Breaks any step that it is in.", seed=13)
        rest = asyncio.gather(first, *(finish(*other) for other in others))
        await asyncio.sleep(0.2)
        gate.set()
        with pytest.raises(FirstwordError, match="INTERNAL"):
            await bad.read()
        assert await rest == [0, 0, 0]
        assert any(len(b) > 1 and any(s.spec.seed == 13 for s in b) for b in engine.batches)


@each_stage
async def test_a_draining_replica_finishes_its_segment_and_the_next_goes_elsewhere(stage):
    async with echo_cluster(replicas=2, text=NEVER_IDLE) as rig, rig.client() as client:
        speech, audio = await begin(client)
        old = rig.busy(stage)
        draining = asyncio.create_task(old.server.drain(60))
        await until(lambda: any(row["draining"] for row in rig.router.pool.describe()))
        assert heard(await client.speak("New work.").read()) == "New work."
        assert not draining.done()
        speech.flush()
        speech.send("Next ")
        await draining
        speech.finalize()
        assert heard(audio + await speech.read()).replace(" ", "").endswith("issaid,Next")
        assert (len(old.engine.opened), speech.done.failovers) == (1, 0)


async def test_a_drain_that_runs_out_of_time_moves_the_stream_and_is_no_fault():
    settings = {"text": NEVER_IDLE, "failover": {"max_per_utterance": 0}}
    async with echo_cluster(replicas=2, **settings) as rig, rig.client() as client:
        speech, audio = await begin(client)
        await rig.busy("lm").server.drain(0.3)
        await rig.kill(rig.busy("lm"))
        assert await finish(speech, audio) == 1


async def test_a_failing_replica_leaves_the_rotation_and_returns_once_healthy():
    async with echo_cluster(replicas=2, breaker={"open_s": 1}) as rig, rig.client() as client:
        sick = rig.of("decoder")[0]
        sick.engine.before_step = fail

        def state():
            return next(r for r in rig.router.pool.describe() if r["id"] == sick.replica.id)

        async def speak_until(wanted):
            for _ in range(500):
                assert heard(await client.speak("Fine.").read()) == "Fine."
                if state()["breaker"] == wanted:
                    return
            raise AssertionError(state())

        await speak_until("open")
        assert len(sick.engine.opened) <= 5
        sick.engine.before_step = lambda batch: None
        await until(lambda: state()["breaker"] == "half_open")
        await speak_until("closed")


async def test_mistakes_cancels_and_refusals_do_not_count_against_a_breaker():
    async with echo_cluster(1, text=NEVER_IDLE) as rig, rig.client() as client:
        for _ in range(12):
            speech, _ = await begin(client)
            with pytest.raises(FirstwordError, match="RESOURCE_EXHAUSTED"):
                await client.speak("No room.").read()
            speech.cancel()
            await rig.until_idle()
            with pytest.raises(FirstwordError, match="INVALID_ARGUMENT"):
                await client.speak("?!").read()
        assert {row["breaker"] for row in rig.router.pool.describe()} == {"closed"}
        assert rig.router.describe_models() == [
            {"name": "echo", "version": "", "commit": "", "breaker": "closed", "degraded": False}
        ]


async def test_the_only_replica_stays_in_service_until_most_of_its_work_fails():
    async with echo_cluster(breaker={"outage_s": 0}) as rig, rig.client() as client:
        for _ in range(8):
            for _ in range(4):
                assert heard(await client.speak("Fine.").read()) == "Fine."
            with pytest.raises(FirstwordError, match="INTERNAL"):
                await client.speak(POISON).read()
        rig.lm.before_step = fail
        codes = []
        for _ in range(8):
            with pytest.raises(FirstwordError) as caught:
                await client.speak("Fine.").read()
            codes.append(caught.value.code.name)
        assert (codes[0], codes[-1], caught.value.retry_after_s) == ("INTERNAL", "UNAVAILABLE", 1)
        assert "breaker" in caught.value.message


async def test_a_routers_breaker_learns_from_the_other_routers_streams():
    async with echo_cluster(replicas=2, routers=2) as rig, rig.client(0) as client:
        rig.of("lm")[0].engine.before_step = fail
        for _ in range(40):
            await client.speak("Fine.").read()
        await until(lambda: "open" in [row["breaker"] for row in rig.routers[1].pool.describe()])


async def test_listeners_who_find_every_slot_taken_go_to_the_replacements():
    async with echo_cluster(2, replicas=2, text=NEVER_IDLE) as rig, rig.client() as client:
        listeners = [await begin(client) for _ in range(4)]
        for stage in STAGES:
            await rig.kill(rig.of(stage)[0])
        await asyncio.sleep(0.2)
        fresh = [await rig.add_stage(stage) for stage in STAGES]
        await until(lambda: [len(stage.engine.live) for stage in fresh] == [2, 2])
        assert sum(await asyncio.gather(*(finish(*listener) for listener in listeners))) == 4


async def test_one_lost_link_is_one_error_however_many_streams_it_had():
    async with echo_cluster(text=NEVER_IDLE) as rig, rig.client() as client:
        listeners = [await begin(client) for _ in range(8)]
        (silenced,) = rig.of("lm")[0].server._links
        silenced.wake = lambda: None
        await until(lambda: len(rig.lm.opened) == 16)
        assert {row["breaker"] for row in rig.router.pool.describe()} == {"closed"}
        assert await asyncio.gather(*(finish(*listener) for listener in listeners)) == [1] * 8


async def test_an_engine_that_fails_only_in_batches_loses_its_streams():
    async with echo_cluster() as rig, rig.client() as client:
        sick, text = rig.lm, "Some words. " * 20
        sick.before_step = lambda batch: (
            fail(batch) if len(batch) > 1 else threading.Event().wait(0.05)
        )
        speeches = [client.speak(text) for _ in range(4)]
        await until(lambda: len(rig.router.utterances) == 4)
        await rig.add_stage("lm")
        assert [heard(await speech.read()) for speech in speeches] == [text] * 4
        assert sum(speech.done.failovers for speech in speeches) >= 2
