"""What the default voice's listener hears."""

import asyncio

import numpy as np
import pytest

from load_tests.word_timings import errors_ms, length_changes
from serve_app.verify.sentences import SENTENCES
from tests.support.alignment import transcribe
from tests.support.engines import snr_db
from tests.support.hearing import Heard, hear
from tests.support.rig import NEVER_IDLE, piper_cluster


def pitch_hz(heard):
    """The centre of the band that holds the fundamental."""
    power = np.abs(np.fft.rfft(heard.samples, 20 * heard.rate))[: 20 * 330] ** 2
    return np.average(np.arange(len(power)), weights=power) / 20


@pytest.mark.parametrize("speed", [1, 1.3])
async def test_timings_agree_with_a_forced_alignment(speed):
    texts = (SENTENCES[0], 'It costs $3.50 in the shop. <break time="1s"/> Call Dr. Lee at 9:05.')
    async with piper_cluster() as rig:
        errors = await errors_ms(rig, texts, speed=speed)
    assert (np.median(np.abs(errors), axis=0) < 50).all()


async def test_timings_outlive_the_loss_of_the_lm():
    text = " ".join(SENTENCES[:3])
    async with piper_cluster(replicas=2, text=NEVER_IDLE) as rig, rig.client() as client:
        whole = await hear(rig, text, word_timings=True, seed=1)
        await asyncio.sleep(0.05)
        speech, struck = client.stream(word_timings=True, seed=1), Heard()
        speech.send(text[:90])
        async for event in speech.events():
            struck.events.append(event)
            if event.audio.sequence == 1:
                await rig.kill(next(lm for lm in rig.of("lm", rig.cards[0].id) if lm.num_seats))
                speech.send(text[90:])
                speech.finalize()
    assert speech.done.failovers == 1
    assert [word.text for word in struck.words] == text.split()
    np.testing.assert_allclose(struck.spans, whole.spans, atol=0.1)
    struck.assert_words_are_in_order_and_in_time()


async def test_speed_keeps_the_pitch_and_speech_starts_at_once():
    async with piper_cluster() as rig:
        slow, plain, fast = [await hear(rig, SENTENCES[2], seed=1, speed=s) for s in (0.5, 1, 2)]
    assert (slow.seconds / 2, fast.seconds * 2) == pytest.approx((plain.seconds,) * 2, abs=0.001)
    assert (pitch_hz(slow), pitch_hz(fast)) == pytest.approx((pitch_hz(plain),) * 2, rel=0.06)
    assert np.abs(plain.samples[: plain.rate // 80]).max() > 0.01


async def test_saved_text_sounds_the_same_as_clean_text():
    plain = 'She said, "It\'s room 42, on the left." Go now.'
    saved = "\ufeffShe said, “It’s\u00a0**room**\r\n４２, on the le\u200bft.”\r\nＧｏ now．\r\n"
    async with piper_cluster() as rig:
        first, second = [(await hear(rig, text, seed=1)).samples for text in (plain, saved)]
    assert snr_db(second, first) > 60


async def test_one_word_is_whole_and_lone_marks_are_silent():
    async with piper_cluster() as rig:
        heard = await hear(rig, ["Yes", "!", "!", " "], temperature=0)
    assert transcribe(heard.samples, heard.rate) == "yes"


async def test_segments_join_with_no_click_and_no_long_gap():
    async with piper_cluster(text={"segment_s": 2}) as rig:
        heard = await hear(rig, " ".join(SENTENCES[1:5]), word_timings=True, seed=1)
    joins = [n for n, word in enumerate(heard.words[:-1]) if word.text.endswith(".")]
    assert len(joins) == 3
    for number in joins:
        end_ms, start_ms = heard.words[number].end_ms, heard.words[number + 1].start_ms
        between = heard.samples[round((end_ms + 80) * 22.05) : round((start_ms - 40) * 22.05)]
        assert start_ms - end_ms < 500
        assert np.abs(np.diff(between)).max() < 0.05


async def test_a_cut_leaves_the_words_before_it_their_length():
    async with piper_cluster() as rig:
        served = await length_changes(rig, SENTENCES[:3])
        blind = await length_changes(rig, SENTENCES[:3], lookahead=0)
    assert np.median(np.abs(served)) < 0.05
    assert np.abs(served[:, 2]).mean() < np.abs(blind[:, 2]).mean() / 2  # Before the first cut.
