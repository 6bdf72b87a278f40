"""An utterance goes on at another router, from a checkpoint that its client holds."""

import base64
import json
import threading
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from firstword import FirstwordError
from firstword.resume import Outage
from firstword.v1 import speech_pb2 as pb
from serve_app.access import seal
from serve_app.access.keys import Key, digest
from serve_app.api.requests import apply_request
from serve_app.config import Settings
from serve_app.errors import RequestError
from serve_app.routing.router import Router
from tests.support.clock import Clock
from tests.support.doors import native_turn, send, socket
from tests.support.fakes import CARD, heard, until
from tests.support.hearing import Heard, resumed_after
from tests.support.rig import NEVER_IDLE, echo_cluster, piper_cluster

FLUSH, END = pb.StreamRequest(flush={}), pb.StreamRequest(finalize={})
BEFORE_A_STALL = pb.StreamRequest(text='<break time="0.2s"/>It costs $5 to')
SCRIPT = [
    BEFORE_A_STALL,
    pb.StreamRequest(text="day, and more than that by next week."),
    FLUSH,
    FLUSH,
    pb.StreamRequest(text='Wait. <break time="0.7s"/> Now go.'),
    END,
]
LONG = " ".join(f"word{chr(97 + n % 26)}" for n in range(100))


async def record(router, key=None, script=SCRIPT, **options):
    with closing(await router.open(pb.Options(checkpoints=True, **options), key)) as utterance:
        for request in script:
            apply_request(request, utterance)
            if request is BEFORE_A_STALL:
                await until(lambda: utterance.journal.text.idle_cuts)
        return Heard([event async for event in utterance.events()])


def assert_same(ours, whole, tolerance):
    def outline(one):
        return [e.WhichOneof("kind") for e in one.events if not (e.audio.data or e.words.words)]

    assert ours.data[:44] == whole.data[:44]
    np.testing.assert_allclose(ours.samples, whole.samples, atol=tolerance)
    assert outline(ours) == outline(whole)
    assert [word.text for word in ours.words] == [word.text for word in whole.words]
    numbers = [event.audio.sequence for event in ours.events if event.HasField("audio")]
    assert numbers == list(range(len(numbers)))
    assert ours.events[-1].done.audio_ms == pytest.approx(whole.events[-1].done.audio_ms)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"encoding": pb.ENCODING_WAV},
        {"sample_rate": 22_050},
        {"sample_rate": 8001},
        {"speed": 1.3, "sample_rate": 16_000, "style": "alert"},
    ],
    ids=str,
)
async def test_after_any_event_the_rest_follows_as_if_nothing_had_happened(options):
    async with echo_cluster(routers=2, text={"idle_ms": 10}) as rig:
        whole = await record(rig.router, word_timings=True, **options)
        for count in range(2, len(whole.events)):
            ours = await resumed_after(rig.routers[1], whole.events[:count], SCRIPT)
            assert_same(ours, whole, tolerance=4e-5 * ("sample_rate" in options))
        await rig.until_idle()


@pytest.mark.parametrize("options", [{}, {"sample_rate": 24_000}], ids=str)
async def test_piper_goes_on_with_the_same_samples_and_timings(options):
    async with piper_cluster(text={"idle_ms": 10}) as rig:
        whole = await record(rig.router, word_timings=True, seed=1, **options)
        for count in range(2, len(whole.events), 5):
            ours = await resumed_after(rig.router, whole.events[:count], SCRIPT)
            assert_same(ours, whole, tolerance=4e-5)
            np.testing.assert_allclose(ours.spans, whole.spans, atol=0.1)


async def test_it_survives_a_second_loss_in_any_place():
    script = [pb.StreamRequest(text="Hi."), FLUSH, pb.StreamRequest(text=LONG[:40]), END]
    async with echo_cluster() as rig:
        whole = await record(rig.router, script=script, word_timings=True)
        for first in range(2, len(whole.events), 3):
            once = await resumed_after(rig.router, whole.events[:first], script)
            for second in range(first + 1, len(once.events), 2):
                assert_same(await resumed_after(rig.router, once.events[:second], script), whole, 0)


async def test_a_key_is_not_refused_for_the_debt_of_the_text_that_it_resumes():
    key = Key(name="ann", sha256=digest("ann"), chars_per_minute=100)
    async with echo_cluster() as rig:
        events = (await record(rig.router, key, [pb.StreamRequest(text=LONG), END])).events
        checkpoint = [event.checkpoint for event in events if event.checkpoint][-1]
        (await rig.router.resume(pb.Resume(checkpoint=checkpoint, sample=10**6), key)).close()
        with pytest.raises(RequestError, match="characters a minute"):
            await rig.router.open(pb.Options(), key)


def test_tries_that_are_slow_to_fail_do_not_go_on_for_ever(monkeypatch):
    monkeypatch.setattr(time, "monotonic", clock := Clock())
    outage, delays = Outage(patience_s=15), []
    for is_answered in (False, False, True):
        if is_answered:
            outage.note_answer()
        clock.now += 20
        delays.append(outage.next_delay_s())
    assert delays == [0, None, 0]


async def test_little_is_made_again_and_a_checkpoint_holds_no_text():
    script = [pb.StreamRequest(text=LONG), END]
    async with echo_cluster() as rig:
        whole = await record(rig.router, script=script)
        before = rig.decoder.num_frames
        assert heard((await resumed_after(rig.router, whole.events[:-3], script)).data)
        assert rig.decoder.num_frames - before < 40
    assert all(len(e.checkpoint) < 200 and b"word" not in e.checkpoint for e in whole.events)


async def test_a_client_that_does_not_ask_gets_none():
    async with echo_cluster() as rig:
        utterance = await rig.router.open(pb.Options())
        for request in SCRIPT:
            apply_request(request, utterance)
        assert not any([event.HasField("checkpoint") async for event in utterance.events()])


async def test_a_checkpoint_that_would_be_too_large_is_withdrawn(monkeypatch):
    async with echo_cluster(text={"idle_ms": 10}) as rig:
        smallest = len((await record(rig.router, seed=1)).events[0].checkpoint)
        monkeypatch.setattr(seal, "MAX_CHECKPOINT_BYTES", smallest)
        events = (await record(rig.router, seed=1)).events
    assert [len(e.checkpoint) for e in events if e.HasField("checkpoint")] == [smallest, 0]


async def test_a_checkpoint_is_good_only_as_it_was_made(monkeypatch):
    ann, bob = (Key(name=name, sha256=digest(name)) for name in ("ann", "bob"))
    async with echo_cluster(text={"idle_ms": 10}) as rig:
        events = (await record(rig.router, ann, style="alert")).events
        good = [event.checkpoint for event in events if event.checkpoint][-1]

        async def refusal(router=rig.router, key=ann, script=SCRIPT, **fields):
            with pytest.raises(RequestError) as raised:
                had = pb.Resume(**{"checkpoint": good, "sample": 10**6} | fields)
                utterance = await router.resume(had, key)
                for request in script:
                    apply_request(request, utterance)
                _ = [event async for event in utterance.events()]
            return f"{raised.value.status}: {raised.value.message}"

        def elsewhere(card=CARD, secret=b"secret", **settings):
            return Router(Settings(**settings), [card], secret=secret)

        flipped = [good[:n] + bytes([good[n] ^ 1]) + good[n + 1 :] for n in range(len(good))]
        for bad in (b"", good[:-1], good + b"\0", good * 1000, *flipped):
            assert (await refusal(checkpoint=bad)).startswith("INVALID_ARGUMENT: the checkpoint")
        assert "not made by this cluster" in await refusal(elsewhere(secret=b"other"))
        for key in (bob, None):
            assert (await refusal(key=key)).startswith("PERMISSION_DENIED")
        assert "resumes at sample" in await refusal(sample=0)
        assert "past the end" in await refusal(sample=2**63)
        assert "packets is more" in await refusal(sample=2**63, packets=2**32 - 1)
        assert "no longer served" in await refusal(elsewhere(replace(CARD, version="2")))
        assert "model's commit" in await refusal(elsewhere(replace(CARD, commit="a" * 40)))
        assert "style has changed" in await refusal(elsewhere(styles={"alert": {"gain_db": 1}}))
        for script in ([END], [pb.StreamRequest(text=LONG), END]):
            assert "text is not the checkpoint's" in await refusal(script=script)
        other_rules = elsewhere(text={"lexicon": {"week": "month"}})
        assert (await refusal(other_rules)).startswith("FAILED_PRECONDITION")
        later = time.time() + 901
        monkeypatch.setattr(time, "time", lambda: later)
        assert "over 900 s old" in await refusal()
        await rig.until_idle()


@pytest.mark.parametrize("loss", ["crash", "drain"])
@pytest.mark.parametrize("is_whole", [False, True])
async def test_the_client_goes_on_by_itself(loss, is_whole):
    settings = {"text": NEVER_IDLE, "stream": {"drain_s": 0}}
    async with echo_cluster(**settings) as rig, rig.client() as client:
        held = threading.Semaphore(3)  # So that it cannot finish first.
        rig.decoder.before_step = lambda batch: held.acquire()
        speech, ours = client.speak(LONG if is_whole else [LONG], word_timings=True), Heard()
        async for event in speech.events():
            ours.events.append(event)
            if event.audio.sequence == 1:
                await rig.replace_router(is_draining=loss == "drain")
                held.release(10_000)
    assert heard(ours.data).split() == [word.text for word in ours.words] == LONG.split()
    assert sum(event.HasField("started") for event in ours.events) == speech.done.failovers == 1
    assert not any(event.HasField("checkpoint") for event in ours.events)


async def test_text_that_is_written_while_the_router_is_away_is_spoken():
    async with echo_cluster(text=NEVER_IDLE) as rig, rig.client() as client:
        speech = client.stream()
        speech.send("One ")
        speech.flush()
        events = speech.events()
        ours = Heard([await anext(events)])
        while not ours.events[-1].HasField("flushed"):
            ours.events.append(await anext(events))
        await rig.replace_router()
        speech.send("Two")
        speech.finalize()
        ours.events += [event async for event in events]
    assert heard(ours.data).replace(" ", "") == "OneTwo"
    assert sum(event.HasField("flushed") for event in ours.events) == 1


@pytest.mark.parametrize(("encoding", "resume_s"), [("mp3", 600), ("pcm_s16le", 0), ("mulaw", 0.1)])
async def test_the_client_fails_when_it_cannot_go_on(encoding, resume_s):
    async with echo_cluster(text=NEVER_IDLE) as rig, rig.client(resume_s=resume_s) as client:
        speech = client.stream(encoding=encoding)
        speech.send(LONG)
        await anext(aiter(speech))
        await rig.stop_router()
        with pytest.raises(FirstwordError, match="UNAVAILABLE|CANCELLED"):
            await speech.read()


async def test_the_client_asks_again_for_text_that_found_no_room():
    settings = {"text": NEVER_IDLE, "admission": {"max_wait_ms": 0}}
    async with echo_cluster(1, **settings) as rig, rig.client(max_retries=5) as client:
        late, early = client.stream(), client.stream()
        late.flush()
        events = late.events()
        assert [(await anext(events)).WhichOneof("kind") for _ in range(2)] == [
            "started",
            "flushed",
        ]
        early.send("Holding on ")
        await anext(aiter(early))
        late.send("Late.")
        late.finalize()
        await until(lambda: len(rig.router.utterances) == 1)
        early.cancel()
        rest = Heard([event async for event in events])
    assert heard(rest.data) == "Late." and late.done.failovers == 0
    assert {event.WhichOneof("kind") for event in rest.events} == {"audio", "done"}


async def test_a_websocket_resumes_too():
    async with echo_cluster(text=NEVER_IDLE) as rig:
        async with socket(rig, "/v1/stream") as ws:
            await send(ws, {"start": {"checkpoints": True}}, {"text": LONG})
            audio = b""
            while len(audio) < 50_000:
                if isinstance(frame := await ws.recv(), bytes):
                    audio += frame
                elif "checkpoint" in (event := json.loads(frame)):
                    (checkpoint,) = event.values()
        async with socket(rig, "/v1/stream") as ws:
            resume = {"checkpoint": checkpoint, "sample": len(audio) // 2}
            await send(ws, {"resume": resume}, {"text": LONG}, {"finalize": {}})
            assert heard(audio + (await native_turn(ws))[1]).split() == LONG.split()
            await send(ws, {"resume": {"checkpoint": base64.b64encode(b"forged").decode()}})
            assert (await native_turn(ws))[0][-1]["error"]["status"] == "INVALID_ARGUMENT"
