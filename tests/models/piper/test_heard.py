"""The phonemes that the voice gets, and the pauses that it makes."""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from firstword.v1.journal_pb2 import OpenSegment
from serve_app.cli.commands.normalize import normalize
from serve_app.models import registry
from serve_app.models.base import ModelCard, StreamSpec
from serve_app.models.files import read_json
from serve_app.models.piper import family
from serve_app.models.piper.espeak import ipa, worker
from serve_app.models.piper.espeak.bounds import plain
from serve_app.models.piper.phonemes import Phonemizer, Sentence
from serve_app.models.qwen3 import family as qwen3
from serve_app.text.chunks import IPA_END, IPA_START, Chunk
from serve_app.utterance.timings import Timings
from serve_app.verify.sentences import SENTENCES
from tests.support.downloads import piper_voice
from tests.support.piper import chunks_of, extend, load, speak


def reader(voice="en"):
    return worker.load(read_json(family.config_path(piper_voice())) | {"espeak": {"voice": voice}})


@pytest.fixture(scope="module")
def heard():
    read = reader()
    return lambda text: "".join(read(text)).strip()


def given(symbols):
    return f"{IPA_START}{symbols}{IPA_END}"


def test_the_command_prints_each_line_s_phonemes():
    command = [Path(sys.executable).with_name("firstword"), "normalize", "--phonemes"]
    text = "Plan A... a dog.\n\nShhhh, row A has **2** seats left for you. Go."
    done = subprocess.run(command, input=text.encode(), capture_output=True, check=True)
    assert done.stdout.decode().splitlines() == [
        "plˈan ˈeɪ; ɐ dˈɒɡ.",
        "",
        "ʃʃʃʃʃʃʃʃ, ɹˈəʊ ˈeɪ hɐz tˈuː sˈiːts lˈɛft fɔː juː. ɡˈəʊ.",
    ]


def test_the_command_refuses_a_model_that_reads_text(monkeypatch):
    monkeypatch.setattr(registry, "locate", lambda source, revision: (qwen3, Path(source)))
    monkeypatch.setattr(qwen3, "read_card", lambda path: ModelCard(path.name, 1, 1, 1, {}, ()))
    result = CliRunner().invoke(normalize, ["--phonemes", "--model", "talker"])
    assert result.exit_code == 1
    assert result.output == "Error: model talker takes no phonemes: leave out --phonemes\n"


def test_ordinary_text_is_read_as_espeak_reads_it():
    read = reader()
    others = ["A well-known Roman road, I think.", "I saw A Quiet Place.", "Ah, oh, um: no; huh?"]
    for text in (*SENTENCES, *others):
        assert read(text) == read._espeak(text), text


@pytest.mark.parametrize(
    ("text", "num_letters"),
    [
        ("Use Q A nine A A now.", 3),
        ("A C L is short.", 1),
        ("A four seven two is it.", 1),
        ("A or B?", 1),
        ("Seat: A twelve.", 1),
        ("Our Series A Round is shut.", 1),
        ('She got an "A" from him.', 1),
        ("A cat sat.", 0),
        ("A ten minute walk.", 0),
        ("A U-turn.", 0),
        ('Hint: A cat. He said, "A cat."', 0),
        ("Once Upon A Time", 0),
    ],
)
def test_a_is_a_letter_or_an_article(heard, text, num_letters):
    assert heard(text).count("ˈeɪ") == num_letters


@pytest.mark.parametrize(("voice", "roman"), [("en", "mən"), ("de", "mɪʃ"), ("fr", "ʁom")])
def test_no_numeral_is_called_roman(voice, roman):
    read = reader(voice)
    numerals = [tens + ones for tens in ("", "X", "XX") for ones in ("II", "IV", "VIII", "IX")]
    for numeral in (*numerals, *map(str.lower, numerals)):
        for form in ("{}", "go {} go", "({}), go", "{}'s", "go-{}."):
            assert roman not in "".join(read(form.format(numeral))), (form, numeral)


def test_letters_that_look_like_a_numeral_are_spelt(heard):
    assert heard("two IVs") == "tˈuː ˈaɪ vˈiːz"


@pytest.mark.parametrize(
    "forms",
    ["Shh shhhhhh SHHH", "Mm mmmmm", "Mm-hmm mhm Mmhmmm", "Hm hmmmm", "Brr brrrrr", "Psst pssssst"],
)
def test_an_interjection_is_one_sound_at_any_length(heard, forms):
    (sound,) = {heard(f"So...{form}, go.") for form in forms.split()}
    assert "ɛ" not in sound  # As in the names of M and S.
    assert "eɪ" not in sound


def test_initials_and_units_are_not_interjections():
    read, text = reader(), "Noon PST, in mm, at UH, a.sh or hmm@x."
    assert read(text) == read._espeak(text)


@pytest.mark.parametrize("mark", ["... ", "...", "…", ".. ", " - ", " -- ", "—", "...... "])
def test_an_ellipsis_or_a_dash_is_a_pause(heard, mark):
    assert heard(f"Fine{mark}go on") == heard("Fine; go on")
    assert heard(f" {mark}go on") == heard("go on") or mark == ".. "


@pytest.mark.parametrize(("rest", "least_ms"), [("nothing came.", 100), ("Nothing came.", 250)])
def test_an_ellipsis_is_heard(rest, least_ms):
    text = f"I tried... {rest}"
    spec = StreamSpec("", "en-US", temperature=0)
    samples = speak(load(piper_voice()), chunks_of(text, family._CHUNKING, "en-US"), spec)
    levels = samples[: len(samples) // 220 * 220].reshape(-1, 220).std(1)
    assert np.diff(np.flatnonzero(levels > 0.02 * levels.max())).max() * 10 > least_ms


@pytest.mark.parametrize(
    ("symbols", "british", "american"),
    [
        ("gəˈrɑʒ", "ɡəɹˈɑːʒ", "ɡəɹˈɑːʒ"),
        ("/t͡ʃɝt͡ʃ/", "tʃˈɜːtʃ", "tʃˈɜːtʃ"),
        ("b|ə|ˈ|n|æ|n|ə", "bənˈanə", "bənˈænə"),
        ("'kɑr.goʊ", "kˈɑːɡəʊ", "kˈɑːɹɡoʊ"),
        ("ˈbʌtn̩", "bˈʌtən", "bˈʌtən"),
        ("^ki$_中7", "kˈiː", "kˈiː"),
    ],
)
def test_ipa_is_mapped_to_the_voice(heard, symbols, british, american):
    assert heard(given(symbols)) == british
    assert "".join(reader("en-us")(given(symbols))) == american


def test_the_words_around_ipa_keep_their_forms(heard):
    text = f"Is a {given('kæt')}, or the {given('aʊl')}, here?"
    assert heard(text) == heard("Is a cat, or the owl, here?")
    assert heard(f"molfipol {given('kæt')}, go") == heard("molfipol") + " kˈat, ɡˈəʊ"
    assert given("kæt") in plain(text)


def test_any_ipa_is_read_and_bounded(heard):
    rng = random.Random(0)
    for _ in range(200):
        text = "".join(
            rng.choices(f"{IPA_START * 3}{IPA_END * 2}aəˈ.|_ \n[A中\u0361\u0329😀", k=20)
        )
        heard(text)
    assert len(heard(given("ba" * 5000))) == ipa.MAX_SYMBOLS


def test_a_pronounced_word_is_timed_and_shown_as_written():
    words = ["Meet ", given("ʃɪˈvɔn") + ", ", given("nu jɔrk") + "."]
    ends = tuple(np.cumsum([len(word) for word in words]).tolist())
    chunk = Chunk("".join(words), "", True, ends, ("Meet", "Siobhan,", "NY."))
    phonemizer = Phonemizer(family.config_path(piper_voice()))
    (phrase,) = extend(phonemizer, Sentence(phonemizer), chunk)
    symbols = {ids[0]: symbol for symbol, ids in phonemizer.config.phoneme_id_map.items()}
    spans = ["".join(symbols[id_] for id_ in phrase.ids[a:b:2]) for a, b in phrase.words]
    assert spans == ["mˈiːt", "ʃɪvˈɔːn", "nˈuː jˈɔːk"]
    timings = Timings(False, OpenSegment())
    timings.add(chunk)
    assert [word.spoken for word in timings.take(0, 60)] == ["Meet", "Siobhan", "NY"]
