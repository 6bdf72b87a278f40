"""What an agent knows after it is interrupted."""

import asyncio
import math
import threading

import pytest

from firstword import Client, FirstwordError
from firstword.options import Options, to_message
from firstword.transcript import Transcript
from firstword.v1 import speech_pb2 as pb
from tests.support.rig import NEVER_IDLE, echo_cluster

BILINGUAL = {"scripts": ("Latin", "Han"), "languages": ("en-US", "zh")}
PLAIN = {
    "en": 'It costs $5 — "cheap", they said.\n\nThe end, the very end !',
    "zh": "你好，世界！今天是5月1日。我用 iPhone 15 打电话。“好的”，他说。",
}


@pytest.mark.parametrize("language", PLAIN)
@pytest.mark.parametrize("is_whole", [False, True])
async def test_plain_text_is_heard_as_it_was_sent_across_a_resume(language, is_whole):
    text, words = PLAIN[language], []
    async with echo_cluster(card=BILINGUAL, text=NEVER_IDLE) as rig, rig.client() as client:
        held = threading.Semaphore(3)  # So that it cannot finish first.
        rig.decoder.before_step = lambda batch: held.acquire()
        speech = client.speak(text if is_whole else [*text], language=language, word_timings=True)
        async for event in speech.events():
            words += event.words.words
            if event.audio.sequence == 1:
                await rig.replace_router()
                held.release(10_000)
    assert speech.done.failovers == 1
    assert (speech.heard(0), speech.heard(speech.done.audio_ms)) == ("", text)
    end = 0
    for word in words[:-1]:
        assert speech.heard((word.start_ms + word.end_ms) / 2) == text[:end]
        end = text.index(word.text, end) + len(word.text)
        assert speech.heard(word.end_ms) == text[:end]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "See [the docs](http://a.b/the/end) the *end*.", "See the docs the end."),
        ("en", "# Run\n\n```\nrun it\n```\nit, **now**", "Run it, now"),
        ("zh", "这是**价格**，请看[文档](http://a.b)。", "这是价格，请看文档。"),
    ],
)
async def test_markup_is_not_heard(language, text, expected):
    async with echo_cluster(card=BILINGUAL) as rig, rig.client() as client:
        speech = client.speak(text, language=language, word_timings=True)
        await speech.read()
    assert " ".join(speech.heard(math.inf).split()) == expected


def test_a_flushed_word_is_heard_though_its_estimate_overshoots():
    transcript = Transcript()
    transcript.note_sent("Hi there")
    words = [pb.Word(text="Hi", end_ms=200), pb.Word(text="there", end_ms=900)]
    transcript.note_received(pb.Event(words=pb.Words(words=words)), 0)
    assert transcript.heard(600) == "Hi"
    transcript.note_received(pb.Event(flushed=pb.Flushed()), 600)
    assert (transcript.heard(500), transcript.heard(600)) == ("Hi", "Hi there")


def test_a_recorded_phrase_is_heard_at_its_end():
    transcript = Transcript()
    transcript.note_sent("One moment.")
    transcript.note_received(pb.Event(started=pb.Started(fallback=True)), 0)
    transcript.note_received(pb.Event(done=pb.Done()), 900)
    assert (transcript.heard(800), transcript.heard(900)) == ("", "One moment.")


@pytest.mark.parametrize("is_whole", [False, True])
async def test_the_blocking_client_ends_with_done_after_a_cancel(is_whole):
    text = "One two three four five six. " * 20

    def interrupt(address):
        with Client(address) as client:
            speech = client.speak(text if is_whole else [text], word_timings=True)
            received_ms = 0
            while received_ms < 1500:
                received_ms += next(speech.events()).audio.duration_ms
            speech.cancel()
            assert speech.done == pb.Done(reason="REASON_CANCELLED", audio_ms=received_ms)
            assert list(speech.events()) == [pb.Event(done=speech.done)]
            assert list(speech.events()) == []
            return speech.heard(1000)

    async with echo_cluster() as rig:
        heard = await asyncio.to_thread(interrupt, rig.address)
        await rig.until_idle()
    assert heard in ("One two", "One two three")


async def test_a_packet_that_was_read_ahead_does_not_follow_a_cancel():
    async with echo_cluster(text=NEVER_IDLE) as rig, rig.client() as client:
        speech = client.stream()
        await anext(speech.events())
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(speech.read(), 0.01)
        speech.send("Too late ")
        assert (await speech._next_event).audio.data
        speech.cancel()
        assert [event.WhichOneof("kind") async for event in speech.events()] == ["done"]


async def test_a_cancel_changes_no_earlier_ending():
    def tokens():
        yield "Some "
        raise KeyError

    async with echo_cluster() as rig, rig.client() as client:
        async with client.speak("Whole.") as speech:
            await speech.read()
        assert speech.done.reason == pb.Done.REASON_COMPLETED
        for text, voice in [("Hi.", "nobody"), (tokens(), None)]:
            with pytest.raises((FirstwordError, KeyError)):
                async with client.speak(text, voice=voice) as speech:
                    await speech.read()
            assert speech.done is None
        with pytest.raises(ValueError, match="word_timings=True"):
            speech.heard(0)


def test_the_client_takes_every_option():
    assert {*Options.__annotations__, "checkpoints"} == set(pb.Options.DESCRIPTOR.fields_by_name)
    assert to_message({"loudness": -16}).loudness == -16
