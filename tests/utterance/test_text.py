"""Text as LLMs write it, through the router, to a model whose audio spells what it is given."""

import asyncio
import tracemalloc

import pytest

from firstword import FirstwordError
from firstword.v1 import speech_pb2 as pb
from serve_app.config import Settings
from serve_app.routing.options import resolve
from serve_app.text.chunker import Chunker
from serve_app.text.chunks import ChunkPolicy
from serve_app.utterance.journal import Journal
from serve_app.utterance.text_queue import TextQueue
from tests.support.fakes import CARD, heard, until
from tests.support.hearing import hear
from tests.support.rig import NEVER_IDLE, echo_cluster

QUICK = {"idle_ms": 50}


def given(rig):
    """The text of each segment."""
    return ["".join(c.text for item in s.inputs for c in item.chunks) for s in rig.lm.opened]


@pytest.mark.parametrize(
    ("messages", "said"),
    [
        ("It is 3.¦14 today.", "It is three point one four today."),
        ("Ask Dr.¦ Lee.", "Ask doctor Lee."),
        ("That is $¦1¦,¦200.", "That is one thousand two hundred dollars."),
        ("It is 2¦5℃", "It is twenty five degrees Celsius"),
        ("It is *¦*urgent*¦* now.", "It is urgent now."),
        ("Use S¦QL 🎉", "Use sequel"),
    ],
)
async def test_a_split_changes_nothing(messages, said):
    async with echo_cluster(text=NEVER_IDLE | {"lexicon": {"SQL": "sequel"}}) as rig:
        result = await hear(rig, messages.split("¦"))
    assert heard(result.data).strip().lower().replace("-", " ") == said.lower()
    assert len(rig.lm.opened) == 1


async def test_digits_follow_the_voice():
    async with echo_cluster() as rig:
        assert heard((await hear(rig, "Raum 42", voice="other")).data) == "Raum zweiundvierzig"


async def test_the_timer_speaks_a_last_number_but_not_half_a_tag():
    async with echo_cluster(text=QUICK) as rig, rig.client() as client:
        speech = client.stream()
        speech.send("Your order is 58. <bre")
        await until(lambda: rig.lm.opened and rig.lm.opened[0].has_ended)
        speech.send('ak time="1s"/>!! Bye')
        speech.finalize()
        await speech.read()
    assert [text.strip().replace("-", " ") for text in given(rig)] == [
        "Your order is fifty eight.",
        "Bye",
    ]


async def test_a_long_block_of_code_is_a_pause_to_the_model():
    async with echo_cluster(text=QUICK) as rig, rig.client() as client:
        speech = client.stream()
        speech.send("Run this:\n```\n")
        async with asyncio.timeout(10):
            while not (rig.lm.opened and rig.lm.opened[0].has_ended):
                speech.send("code\n")
                await asyncio.sleep(0.005)
        speech.send("```\nDone")
        await until(lambda: len(rig.lm.opened) == 2 and rig.lm.opened[1].has_ended)
        assert given(rig)[1] == "Done"


@pytest.mark.parametrize(("speed", "seconds"), [(1, 2.2), (2, 1.75)])
async def test_a_break_is_silence_of_its_own_length_at_any_speed(speed, seconds):
    async with echo_cluster() as rig:
        messages = ["Wait <bre", 'ak time="1.3s"/> here']
        result = await hear(rig, messages, speed=speed, word_timings=True)
    assert [text.strip() for text in given(rig)] == ["Wait", "here"]
    assert result.seconds == pytest.approx(seconds, abs=0.001)
    assert (result.samples == 0).sum() >= 1.3 * result.rate
    assert result.words[1].start_ms == pytest.approx(1300 + 500 / speed, abs=1)


async def test_a_break_alone_is_spoken_and_emoji_alone_are_not():
    async with echo_cluster() as rig:
        assert (await hear(rig, '<break time="300ms"/>')).seconds == pytest.approx(0.3)
        with pytest.raises(FirstwordError, match="empty"):
            await hear(rig, "🎉 ** <b>")


@pytest.mark.parametrize("size", [1, 1000])
async def test_estimated_timings_cover_each_written_word_and_come_before_its_audio(size):
    text = "It’s **$5**, or 3 km away. " * 12
    async with echo_cluster(text=NEVER_IDLE | {"segment_s": 8}) as rig:
        pieces = [text[start : start + size] for start in range(0, len(text), size)]
        result = await hear(rig, pieces, word_timings=True)
        assert not (await hear(rig, text)).words
    assert " ".join(w.text for w in result.words) == text.replace("**", "").strip()
    assert result.words[1].spoken == "five dollars"
    result.assert_words_are_in_order_and_in_time()


async def test_a_style_is_an_instruction_or_else_a_way_of_speaking():
    styles = {"alert": {"speed": 2}, "quiet": {"gain_db": -20}}
    async with echo_cluster(spare={"takes_instruction": True}, styles=styles) as rig:
        plain, alert, quiet = [await hear(rig, "aaaaaa", style=s) for s in ("", "alert", "quiet")]
        instructed = await hear(rig, "aaaaaa", style="alert", model="spare")
        with pytest.raises(FirstwordError, match="neutral, friendly, alert, quiet"):
            await hear(rig, "a", style="Whisper it.")
    assert (plain.seconds, alert.seconds, instructed.seconds) == (0.6, 0.3, 0.6)
    assert quiet.samples.max() == pytest.approx(plain.samples.max() / 10, rel=0.01)
    assert [s.spec.temperature for s in rig.lm.opened] == [None, pytest.approx(0.7), None]
    assert "urgent" in rig.of("lm", "spare")[0].engine.opened[0].spec.instruction


async def test_fast_speech_counts_for_more_at_admission():
    async with echo_cluster(rtf=0.25, text=NEVER_IDLE) as rig, rig.client() as client:
        fast = client.stream(speed=2)
        fast.send("Open ")
        await anext(aiter(fast))
        with pytest.raises(FirstwordError, match="RTF to 1.00"):
            await hear(rig, "More", speed=2)


def test_a_document_is_chunked_in_constant_memory():
    sentence = "Item **12** of the list is just where it was, on the shelf by the door. "
    request = resolve(pb.Options(), {"echo": CARD}, Settings().styles)
    journal, chunker = Journal(CARD), Chunker(ChunkPolicy(), segment_s=30)
    queue = TextQueue(request, Settings().text, chunker, journal, 0)
    queue.add(sentence * 700, 0)
    queue.finalize()
    held, last_words = [], []
    tracemalloc.start()
    while queue.head or queue.is_behind:
        queue.advance(0)
        if queue.head and queue.head.is_closed:
            last_words.append(queue.head.chunks[-1].text)
            queue.pop(0)
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert len(last_words) > 100 and set(last_words) == {"door. "}
    assert max(held[50:]) < max(held[:10]) + 30_000


async def test_pauses_are_bounded_and_let_other_work_in_between():
    async with echo_cluster() as rig:
        utterance, turns = await rig.router.open(pb.Options()), []
        utterance.push_text('<break time="10s"/>' * 200)
        utterance.finalize()
        async for event in utterance.events():
            if event.audio.data:
                assert len(turns) == event.audio.sequence
                asyncio.get_running_loop().call_soon(turns.append, None)
    assert event.done.audio_ms == 1_800_000
