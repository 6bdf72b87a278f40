"""The real gRPC door, router, links and stage servers, around an engine that echoes its text."""

import asyncio
import math

import grpc
import numpy as np
import pytest

from firstword import AsyncClient
from firstword.v1 import speech_pb2 as pb
from firstword.v1.speech_pb2_grpc import SpeechServiceStub
from serve_app.utterance import text_queue
from tests.support.fakes import HOP, POISON, heard, until
from tests.support.rig import NEVER_IDLE, echo_cluster

Code = grpc.StatusCode
DOCUMENT = "This is one of many sentences. " * 3000
START, FINALIZE = {"start": {}}, {"finalize": {}}


def call(rig, *requests):
    """Sends raw messages, and returns the events or the status."""

    def run():
        with grpc.insecure_channel(rig.address) as channel:
            messages = (pb.StreamRequest(**request) for request in requests)
            try:
                return [r.event for r in SpeechServiceStub(channel).Stream(messages, timeout=20)]
            except grpc.RpcError as error:
                return error.code(), error.details()

    return asyncio.to_thread(run)


def transcript(events):
    return "".join("|" if e.HasField("flushed") else heard(e.audio.data) for e in events)


async def test_events_follow_the_contract():
    async with echo_cluster() as rig:
        events = await call(rig, START, {"text": "Hel"}, {"text": "lo you."})  # Then half-close.
        await rig.until_idle()
    started, *packets, done = events
    assert (started.started.model, started.started.voice) == ("echo", "plain")
    assert started.started.encoding == pb.ENCODING_PCM_S16LE
    assert [p.audio.sequence for p in packets] == list(range(len(packets)))
    assert [p.audio.last for p in packets] == [False] * (len(packets) - 1) + [True]
    assert transcript(packets) == "Hello you."
    assert done.done.reason == pb.Done.REASON_COMPLETED
    assert done.done.audio_ms == pytest.approx(1000)
    assert sum(p.audio.duration_ms for p in packets) == pytest.approx(1000)


async def test_each_flush_is_answered_after_the_audio_before_it():
    flush = {"flush": {}}
    async with echo_cluster() as rig:
        events = await call(rig, START, flush, {"text": "one"}, flush, flush, {"text": "two"})
    assert transcript(events) == "|one||two"
    assert [stream.spec.segment for stream in rig.lm.opened] == [0, 1]


async def test_speech_starts_while_the_text_is_still_being_written():
    async with echo_cluster(text=NEVER_IDLE) as rig, AsyncClient(rig.address) as client:
        speech = client.stream()
        speech.send("First wo")
        first = await anext(aiter(speech))
        speech.send("rds")
        speech.finalize()
        assert heard(first + await speech.read()) == "First words"
        assert len(rig.lm.opened) == 1


async def test_the_idle_timer_closes_a_segment_and_later_text_opens_the_next():
    async with echo_cluster(text={"idle_ms": 50}) as rig, AsyncClient(rig.address) as client:
        speech = client.stream()
        speech.send("Order eight.")
        await until(lambda: rig.decoder.num_frames == 12 and not rig.lm.live)
        speech.send(" Thanks")
        speech.finalize()
        assert heard(await speech.read()) == "Order eight.Thanks"
        assert len(rig.lm.opened) == 2


async def test_text_followed_by_finalize_reaches_the_model_whole(monkeypatch):
    monkeypatch.setattr(text_queue, "WHOLE_TEXT_WAIT_S", 30)
    async with echo_cluster() as rig:
        await call(rig, START, {"text": "All of it. At once."}, FINALIZE)
    assert [item.end for item in rig.lm.opened[0].inputs] == [True]


@pytest.mark.parametrize("text", ["Hi, ", "你好，", "Several words at once, and "])
async def test_text_that_is_said_to_be_whole_waits_for_its_finalize(text, monkeypatch):
    monkeypatch.setattr(text_queue, "WHOLE_TEXT_WAIT_S", 0)
    async with echo_cluster(card={"scripts": ()}, text=NEVER_IDLE) as rig:
        speech = await rig.router.open(pb.Options(text_arrival=pb.TEXT_ARRIVAL_WHOLE))
        for piece in (text, "more ", "to come."):
            speech.push_text(piece)
            await asyncio.sleep(0.01)
        speech.finalize()
        async for _ in speech.events():
            pass
    assert [item.end for item in rig.lm.opened[0].inputs] == [True]


async def test_live_text_waits_for_nothing_and_whole_text_for_its_end(monkeypatch):
    monkeypatch.setattr(text_queue, "WHOLE_TEXT_WAIT_S", 3600)
    async with echo_cluster(text=NEVER_IDLE) as rig, AsyncClient(rig.address) as client:
        async with client.stream(text_arrival="live") as speech, asyncio.timeout(30):
            speech.send("Several words at once, and ")
            assert await anext(aiter(speech))
        monkeypatch.setattr(text_queue, "WHOLE_TEXT_WAIT_S", 0)
        await client.speak(["A list is ", "all there, ", "so it is whole."]).read()
    assert [item.end for item in rig.lm.opened[1].inputs] == [True]


async def test_a_long_text_is_said_whole_across_segments():
    async with echo_cluster() as rig, AsyncClient(rig.address) as client:
        assert heard(await client.speak(DOCUMENT[:3100]).read()) == DOCUMENT[:3100]
        assert len(rig.lm.opened) > 5


async def test_a_truncated_segment_fades_out_and_the_rest_is_still_said():
    async with echo_cluster() as rig:
        events = await call(rig, START, {"text": "abZ"}, {"flush": {}}, {"text": "cd"})
    samples = np.frombuffer(b"".join(e.audio.data for e in events), "<i2")
    fading = samples[2 * HOP : 3 * HOP]
    assert fading[0] > 11_000 and fading[-1] == 0 and (np.diff(fading) < 0).all()
    assert heard(samples[3 * HOP :].tobytes()) == "cd"
    assert events[-1].done.reason == pb.Done.REASON_TRUNCATED


async def test_resampled_audio_keeps_its_tail():
    async with echo_cluster() as rig, AsyncClient(rig.address) as client:
        audio = await client.speak("Ten chars.", sample_rate=16_000, encoding="pcm_f32le").read()
    assert len(audio) == 4 * 16_000


async def test_cancel_ends_with_done_and_frees_both_stages():
    async with echo_cluster() as rig:
        events = await call(rig, START, {"text": DOCUMENT}, FINALIZE, {"cancel": {}})
        await rig.until_idle()
    assert events[-1].done.reason == pb.Done.REASON_CANCELLED
    assert rig.lm.num_frames < len(DOCUMENT) / 10


@pytest.mark.parametrize("how", ["call cancelled", "disconnect", "deadline"])
async def test_a_client_that_goes_away_frees_both_stages(how):
    async with echo_cluster(text=NEVER_IDLE) as rig, AsyncClient(rig.address) as client:
        speech = client.stream(timeout_s=2 if how == "deadline" else None)
        speech.send("Still going ")
        await until(lambda: rig.lm.live and rig.decoder.live)
        if how == "call cancelled":
            speech.cancel()
        elif how == "disconnect":
            await client.close()
        await rig.until_idle()


async def test_a_client_that_stops_reading_slows_only_itself():
    async with echo_cluster() as rig, AsyncClient(rig.address) as client:
        stalled = client.speak(DOCUMENT)
        made = 0
        while not made or made != rig.lm.num_frames:
            made = rig.lm.num_frames
            await asyncio.sleep(0.5)
        assert made < len(DOCUMENT) / 4  # What gRPC's own buffers hold.
        assert heard(await client.speak("Not me.").read()) == "Not me."
        audio = bytearray()
        async for packet in stalled:
            audio += packet
            if len(audio) > 2 * HOP * (made + 100):
                break
        assert DOCUMENT.startswith(heard(bytes(audio)))


async def test_the_stages_stay_within_the_window_of_what_was_read():
    async with echo_cluster(stream={"window_s": 2}) as rig:
        unread = await rig.router.open(pb.Options())
        unread.push_text(DOCUMENT)
        await until(lambda: rig.decoder.num_frames >= 20)
        await asyncio.sleep(0.1)
        assert rig.lm.num_frames == 20
        unread.close()


@pytest.mark.parametrize("requests", [[], [START]])
async def test_a_silent_client_times_out(requests):
    async with echo_cluster(stream={"timeout_s": 0.1}, limits={"handshake_s": 1}) as rig:
        async with grpc.aio.insecure_channel(rig.address) as channel:
            stream = SpeechServiceStub(channel).Stream()
            for request in requests:
                await stream.write(pb.StreamRequest(**request))
            with pytest.raises(grpc.RpcError):
                while await stream.read():
                    pass
            assert await stream.code() == Code.DEADLINE_EXCEEDED
        await rig.until_idle()


BAD_CALLS = [
    ([], Code.INVALID_ARGUMENT, "must be start"),
    ([{"text": "Hi"}], Code.INVALID_ARGUMENT, "must be start"),
    ([START, START], Code.INVALID_ARGUMENT, "start came twice"),
    ([START, {}], Code.INVALID_ARGUMENT, "unknown kind"),
    ([START, {"text": DOCUMENT}, FINALIZE, {"text": "x"}], Code.INVALID_ARGUMENT, "after finalize"),
    ([START], Code.INVALID_ARGUMENT, "empty"),
    ([START, {"text": "?! ..."}], Code.INVALID_ARGUMENT, "no letter or digit"),
    ([START, {"text": DOCUMENT}, {"text": DOCUMENT}], Code.INVALID_ARGUMENT, "limit of 100000"),
    ([START, {"text": "مرحبا"}], Code.INVALID_ARGUMENT, "script"),
    ([START, {"text": "مرحبا " * 50}], Code.INVALID_ARGUMENT, "script"),
    ([START, {"text": POISON}], Code.INTERNAL, "a stream failed with ValueError"),
    ([{"start": {"voice": "plian"}}], Code.NOT_FOUND, "nearest: plain"),
    ([{"start": {"model": "x" * 1000}}], Code.NOT_FOUND, "nearest: echo"),
    ([{"start": {"language": "ab-" * 50_000}}], Code.INVALID_ARGUMENT, "limit of 1000 "),
    ([{"start": {"language": "fr"}}], Code.INVALID_ARGUMENT, "it speaks en-US, de"),
    ([{"start": {"style": "angry"}}], Code.INVALID_ARGUMENT, "takes no instruction"),
    ([{"start": {"temperature": math.nan}}], Code.INVALID_ARGUMENT, "temperature"),
    ([{"start": {"sample_rate": 5}}], Code.INVALID_ARGUMENT, "sample_rate"),
    ([{"start": {"speed": 9}}], Code.INVALID_ARGUMENT, "speed"),
    ([{"start": {"encoding": 77}}], Code.INVALID_ARGUMENT, "encoding"),
]


@pytest.mark.parametrize(("requests", "code", "cause"), BAD_CALLS, ids=[c[2] for c in BAD_CALLS])
async def test_bad_input_gets_its_status_and_no_other_stream_notices(requests, code, cause):
    async with echo_cluster(text=NEVER_IDLE) as rig, AsyncClient(rig.address) as client:
        bystander = client.stream()
        bystander.send("Before and ")
        status, message = await call(rig, *requests)
        assert status == code
        assert cause in message
        bystander.send("after.")
        bystander.finalize()
        assert heard(await bystander.read()) == "Before and after."
        await rig.until_idle()


@pytest.mark.parametrize("method", ["Stream", "Synthesize"])
async def test_bytes_that_are_no_message_are_an_invalid_argument(method):
    async with echo_cluster() as rig, grpc.aio.insecure_channel(rig.address) as channel:
        stream = channel.unary_stream(f"/firstword.v1.SpeechService/{method}")(b"\x12\x02\xff\xfe")
        assert await stream.code() == Code.INVALID_ARGUMENT


async def test_options_reach_the_engine():
    async with echo_cluster(card={"takes_instruction": True}) as rig, AsyncClient(rig.address) as c:
        await c.speak("Hi", voice="OTHER", seed=2**64 - 1, temperature=0, style="Slow").read()
        await c.speak("Hi", language="en-GB").read()
    first, second = (stream.spec for stream in rig.lm.opened)
    assert (first.voice, first.language, first.instruction) == ("other", "de", "Slow")
    assert (first.seed, first.temperature) == (2**64 - 1, 0)
    assert (second.language, second.temperature) == ("en-US", None)


async def test_a_long_run_of_marks_is_read_in_turns_with_other_work():
    async with echo_cluster() as rig:
        speech = await rig.router.open(pb.Options())
        speech.push_text("! " * 20_000 + "Found.")
        speech.finalize()
        assert speech._text.is_behind
        assert transcript([event async for event in speech.events()]) == "Found."
