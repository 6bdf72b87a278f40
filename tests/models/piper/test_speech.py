import logging

import pytest

from serve_app.models.base import Input
from serve_app.models.piper import family
from serve_app.models.piper.phonemes import Phonemizer, Sentence
from serve_app.text.chunks import Chunk, ChunkPolicy
from serve_app.verify.sentences import SENTENCES
from tests.support.downloads import piper_voice
from tests.support.engines import run
from tests.support.piper import SPEC, chunks_of, extend, load, speak


@pytest.fixture(scope="module")
def engines():
    return load(piper_voice())


def test_chunking_does_not_stretch_the_speech(engines):
    policy = family.read_card(piper_voice()).text_mode.chunking

    def count_frames(split):
        inputs = ([Input(split(text), end=True)] for text in SENTENCES[:8])
        return sum(len(run(engines[0], SPEC, item)) for item in inputs)

    whole = count_frames(lambda text: [Chunk(text, ends_sentence=True)])
    assert count_frames(lambda text: chunks_of(text, policy)) == pytest.approx(whole, rel=0.04)


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_chunks_say_the_same_phonemes_as_the_whole_sentence(size):
    phonemizer = Phonemizer(family.config_path(piper_voice()))
    # Stress can depend on words past the look-ahead.
    ignored = {phonemizer.config.phoneme_id_map[mark][0] for mark in "ˈˌ_"}
    for text in (*SENTENCES, "It was in the box of the man at the end, for $1,250 or so."):
        sentence, said = Sentence(phonemizer), []
        for chunk in chunks_of(text, ChunkPolicy((size,), lookahead=2)):
            for phrase in extend(phonemizer, sentence, chunk):
                said += phrase.ids[phrase.start : phrase.stop]
        whole = phonemizer.phrase(phonemizer.phonemes(text), 0, None).ids
        assert [i for i in said if i not in ignored] == [i for i in whole if i not in ignored], text


def test_odd_text_is_spoken_and_never_logged(engines, caplog):
    caplog.set_level(logging.DEBUG)
    chunks = chunks_of("Say [[[h]] ก ☃ привет 你好 now. ! ! ' ", ChunkPolicy((2,), 2))
    assert len(speak(engines, chunks)) > 22_050
    assert not [record for record in caplog.records if record.name.startswith("piper")]


@pytest.mark.parametrize("word", ["😂" * 16, "777777777777", "a" + "漢" * 14])
def test_words_of_very_many_phonemes_are_encoded_in_bounded_phrases_that_lose_none(word):
    phonemizer, text = Phonemizer(family.config_path(piper_voice())), "So " + f"{word} " * 12
    phrases = extend(phonemizer, Sentence(phonemizer), Chunk(text, ends_sentence=True))
    assert max(len(phrase.ids) for phrase in phrases) < 620
    said = [symbol for phrase in phrases for symbol in phrase.ids[phrase.start : phrase.stop]]
    assert said == phonemizer.phrase(phonemizer.phonemes(text), 0, None).ids
