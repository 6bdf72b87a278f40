"""What espeak makes of odd text."""

import sys

import pytest

from serve_app.models.files import read_json
from serve_app.models.piper import family
from serve_app.models.piper.espeak import pool, worker
from serve_app.models.piper.espeak.bounds import bound
from serve_app.models.piper.phonemes import Phonemizer, Sentence
from serve_app.verify.sentences import SENTENCES
from tests.support.downloads import piper_voice
from tests.support.odd_text import odd_text
from tests.support.piper import chunks_of, extend

POLICY = family._CHUNKING


def settings(voice="en"):
    return read_json(family.config_path(piper_voice())) | {"espeak": {"voice": voice}}


@pytest.fixture(scope="module")
def phonemizer():
    """With no second try, which would hide a crash."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pool, "_TRIES", (str,))
        patch.setattr(pool, "WALL_LIMIT_S", 300)
        yield Phonemizer(family.config_path(piper_voice()))


def phrases_of(phonemizer, text, language="en-US"):
    sentence, phrases = Sentence(phonemizer), []
    for chunk in chunks_of(text, POLICY, language):
        phrases += extend(phonemizer, sentence, chunk)
        sentence = Sentence(phonemizer) if chunk.ends_sentence else sentence
    return phrases


@pytest.mark.parametrize("unit", ["U.S.A.", "a.", "a .", "a..", "a_.", "𐐀.", "क.", "s'", "S’"])
def test_a_run_that_would_overflow_espeak_is_spoken(phonemizer, unit):
    assert len(phonemizer.phonemes(unit * 400)) > 100
    assert phrases_of(phonemizer, unit * 100)


def test_ordinary_text_reaches_espeak_as_it_is():
    others = [
        "J.R.R. Tolkien, Ph.D., left the U.S.A. at 9 a.m. ... " * 9,
        " ".join(f"{letter}." for letter in "ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
        "1.5, 10.0.0.1, " * 20,
        "Contents" + "." * 40 + "7",
        "Rindfleischetikettierungsüberwachungsaufgabenübertragungsgesetz",
        "今天天气很好我们去公园散步" * 9,
    ]
    assert [text for text in (*SENTENCES, *others) if bound(text) != text] == []


@pytest.mark.parametrize(("voice", "before"), [("en", "So.."), ("ru", "да I I")])
def test_a_text_does_not_change_the_next(voice, before):
    workers = pool.Pool(settings(voice))
    first, _, again = pool.Reading(workers, ["record it", before, "record it"]).result()
    assert again == first


def test_fuzzed_text_is_read_and_leaves_no_trace(phonemizer):
    expected = phonemizer.phonemes("record the lead")
    for seed in range(150):
        text = odd_text(seed)
        phonemizer.phonemes(text)
        for phrase in phrases_of(phonemizer, text, ("en-US", "zh", "auto", "de")[seed % 4]):
            assert 0 <= phrase.start <= phrase.stop <= len(phrase.ids) < 620, seed
            assert all(0 <= at <= len(phrase.ids) for word in phrase.words for at in word), seed
        assert phonemizer.phonemes("record the lead") == expected, seed


def test_phonemising_leaves_no_object_behind():
    read = worker.load(settings())
    expected = read("One, two, three.")
    before = sys.getallocatedblocks()
    assert all(read("One, two, three.") == expected for _ in range(1000))
    assert sys.getallocatedblocks() - before < 500  # The bridge alone leaves 6,000 or more.
