"""Which speech a segment continues from. The echo model's frames are the bytes of its text."""

import asyncio
from contextlib import closing
from dataclasses import replace

import pytest

from firstword.v1 import speech_pb2 as pb
from serve_app.api.requests import apply_request
from serve_app.models.base import DecoderShape, Feed, LeadIn, TextMode
from serve_app.utterance.lead_in import RecentSpeech
from tests.support.doors import piece, send, socket, until_done
from tests.support.fakes import CARD, heard, until
from tests.support.hearing import Heard, resumed_after
from tests.support.rig import NEVER_IDLE, echo_cluster

CONTINUES = {
    "text_mode": TextMode(Feed.WHOLE_IF_THERE, lead_in_s=6),
    "decoder": DecoderShape(lead_in_frames=4),
    "lm_reads_frames": True,
}
FLUSH, END = pb.StreamRequest(flush={}), pb.StreamRequest(finalize={})
LONG = "This sentence takes three seconds or more."


def flushed(*sentences):
    return [*(r for text in sentences for r in (pb.StreamRequest(text=text), FLUSH)), END]


async def speak(rig, script):
    with closing(await rig.router.open(pb.Options(checkpoints=True))) as utterance:
        for request in script:
            apply_request(request, utterance)
        return Heard([event async for event in utterance.events()])


def texts_before(rig):
    return [stream.spec.lead_in and stream.spec.lead_in.text for stream in rig.lm.opened]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (flushed("One.", "Two.", LONG, "Three."), [None, "One. ", "One. Two. ", f"{LONG} "]),
        ([pb.StreamRequest(text='One. <break time="0.1s"/> Two.'), END], [None, "One. "]),
        (flushed("One.", "word " * 120), [None, "One. "]),  # Chunked in several turns.
        (flushed("One.", "Cut at Z", "Two.", "Three."), [None, "One. ", None, "Two. "]),
        (flushed("One.", f"{LONG[:-1]}, {LONG}", "Two."), [None, "One. ", None]),
    ],
    ids=["flush", "break", "long text", "truncated", "too long"],
)
async def test_a_segment_gets_the_last_few_that_ended_well(script, expected):
    async with echo_cluster(card=CONTINUES, text=NEVER_IDLE) as rig:
        await speak(rig, script)
        assert texts_before(rig)[: len(expected)] == expected


async def test_cartesias_unbuffered_sentences_continue_each_other():
    async with (
        echo_cluster(card=CONTINUES, text=NEVER_IDLE) as rig,
        socket(rig, "/tts/websocket") as ws,
    ):
        for count, text in enumerate([f"{LONG} ", "Yes. ", "That is all. "], 1):
            await send(ws, piece("a", text, more=True, max_buffer_delay_ms=0))
            await until(lambda: len(rig.decoder.opened) == count and not rig.decoder.live)  # noqa: B023
        await send(ws, piece("a", ""))
        await until_done(ws)
        assert texts_before(rig) == [None, f"{LONG} ", f"{LONG} Yes. "]


async def test_the_decoder_hears_its_end_and_the_listener_does_not():
    async with echo_cluster(card=CONTINUES) as rig:
        assert heard((await speak(rig, flushed("Hello.", "Two."))).data) == "Hello.Two."
        assert rig.lm.opened[1].spec.lead_in == LeadIn("Hello. ", b"Hello.")
        assert b"".join(item.frames for item in rig.decoder.opened[1].inputs) == b"llo.Two."


@pytest.mark.parametrize("changes", [{}, {"card": CONTINUES, "text": {"lead_in": False}}])
async def test_the_card_and_the_setting_must_both_allow_it(changes):
    async with echo_cluster(**changes) as rig:
        events = (await speak(rig, flushed("One.", "Two."))).events
        assert texts_before(rig) == [None, None]
    assert not any(b"One." in event.checkpoint for event in events)


async def test_a_short_sentence_with_its_flush_continues_and_live_text_does_not_wait():
    async with echo_cluster(card=CONTINUES, text=NEVER_IDLE) as rig:
        utterance = await rig.router.open(pb.Options())

        async def read():
            return [event async for event in utterance.events()]

        reading = asyncio.create_task(read())
        for count, text in enumerate(["Hello ", "again "], 1):
            utterance.push_text(text)
            utterance.flush()
            await until(lambda: utterance.journal.num_segments == count)  # noqa: B023
            await until(lambda: utterance._text.head is None)
        utterance.push_text("and so ")
        await until(lambda: len(rig.decoder.opened) == 3)
        utterance.finalize()
        await reading
        assert texts_before(rig) == [None, "Hello ", None]


async def test_another_router_has_the_same_lead_in_after_any_event():
    script = flushed("One.", "Two.", LONG, "Three.")
    async with echo_cluster(card=CONTINUES, routers=2, text=NEVER_IDLE) as rig:
        whole = await speak(rig, script)
        expected = [stream.spec.lead_in for stream in rig.lm.opened]
        for count in range(2, len(whole.events)):
            assert (await resumed_after(rig.routers[1], whole.events[:count], script)).data == (
                whole.data
            )
        assert all(s.spec.lead_in == expected[s.spec.segment] for s in rig.lm.opened)


@pytest.mark.parametrize(
    ("text", "seconds", "expected"),
    [
        (LONG, 3, f"{LONG} "),
        (LONG, 1, None),  # It has lost words.
        ("Yes.", 4, None),  # It has babbled.
        ("Yes.", 0, None),
        ("他说：“你好。”", 2, "他说：“你好。”"),
        ("안녕하세요.", 1, "안녕하세요. "),
    ],
)
def test_only_speech_that_fits_its_text_is_continued(text, seconds, expected):
    recent = RecentSpeech(replace(CARD, **CONTINUES), is_on=True)
    recent.add(text, bytes(10 * seconds))
    assert (recent.lead_in and recent.lead_in.text) == expected
