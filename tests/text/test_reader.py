"""What the reader releases, and when."""

import time

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from serve_app.text.reader import Reader, preload, say
from serve_app.text.words import MAX_WORD_CHARS, Word

LEXICON = {
    "SQL": "sequel",
    "nginx": "engine x",
    "Node.js": "node jay ess",
    "C++": "see plus plus",
    "San Jose": "san ho zay",
    "W3C": "W 3 C",
    "重庆": "崇庆",
}
PIECES = [
    *"0123456789 .,:-/$%#'\"\\()\n°~+=*&@^_|<—…½²℃，。！：“”４٣❶\ud800",
    *(
        "Dr. ",
        "St.",
        "No. ",
        "May ",
        "Lee ",
        "the ",
        "a ",
        "mg",
        " km",
        "million ",
        "p.m. ",
        "U.S. ",
    ),
    *("San ", "Jose", "SQL", "2025", "415 ", "code ", "个", "年", "重", "庆", "万", "の", "9" * 40),
]
LANGUAGES = ["en-US", "en-GB", "zh", "de", "ja", "auto"]


def read(pieces: list[str], language: str = "en", lexicon: dict | None = None) -> list[Word]:
    reader = Reader(language, lexicon)
    return [word for piece in pieces for word in reader.push(piece)] + reader.flush()


def released(text: str, language: str = "en", lexicon: dict | None = None) -> str:
    return "".join(word.text for word in Reader(language, lexicon).push(text))


@seed(5)
@settings(max_examples=400, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.sampled_from(LANGUAGES))
def test_every_split_gives_the_same_words_and_loses_nothing(pieces, language):
    text = "".join(pieces)
    whole = read([text], language, LEXICON)
    assert read(pieces, language, LEXICON) == whole
    assert read(list(text), language, LEXICON) == whole
    assert "".join("".join(word.written for word in whole).split()) == "".join(text.split())
    "".join(word.text for word in whole).encode()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Let me check ", "Let me check "),
        ("May I sit in ", "May I sit in "),
        ("No, it's well-known. ", "No, it's well-known. "),
        ("Your order is 58. ", "Your order is fifty eight. "),
        ("It is 3.", "It is "),
        ("Ask Dr. ", "Ask "),
        ("It is $5 ", "It is "),
        ("Take 5 mg ", "Take five milligrams "),
        ("Next steps\n", "Next steps. "),
        ("Step 5\n", "Step five. "),
        ("Like this:\n", "Like this: "),
        ("In San ", "In "),
        ("In san ", "In san "),
    ],
)
def test_holds_only_what_may_change(text, said):
    assert released(text, lexicon=LEXICON) == said


def test_chinese_is_released_in_short_words_and_at_a_stop():
    words = Reader("zh").push("今天气温25度。")
    assert [word.written for word in words] == ["今天", "气温", "25度。"]
    assert words[-1].ends_sentence


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("5 mg", [("5", "five "), ("mg", "milligrams")]),
        ("$5 million", [("$5", "five "), ("million", "million dollars")]),
        ("“ﬁne” 2℃", [("“ﬁne”", '"fine" '), ("2℃", "two degrees Celsius")]),
    ],
)
def test_one_word_for_each_written_word(text, pairs):
    assert [(word.written, word.text) for word in read([text])] == pairs


@pytest.mark.parametrize(
    "marked",
    [
        "Ask Dr. Lee.|",
        "It is on Elm Dr.| Then turn left.|",
        "It is No. 5 now.| No.| It is not.|",
        "The U.S. Government is in the U.S.| It is large.|",
        "Come at 9 a.m.| Then wait until 5 p.m. today.|",
        '"Really?" she asked.| J. K. Lee knew.|',
        "Pears, figs, etc. are fine.|",
    ],
)
def test_sentence_ends(marked):
    words = read([marked.replace("|", "")])
    assert " ".join(word.written + "|" * word.ends_sentence for word in words) == marked


@pytest.mark.parametrize(
    ("language", "text", "said"),
    [
        ("en", "(SQL), sql, SQL's, MySQL", "(sequel), sql, sequel's, My S Q L"),
        ("en", "NGINX or Nginx-based", "engine x or engine x-based"),
        ("en", "Node.js and C++.", "node jay ess and see plus plus."),
        ("en", "San Jose’s, not San, Jose", "san ho zay's, not San, Jose"),
        ("en", "W3C", "W three C"),
        ("zh", "在重庆学SQL。", "在崇庆学sequel。"),
        ("de", "SQL auf 25 m²", "sequel auf fünfundzwanzig Quadratmeter"),
    ],
)
def test_lexicon(language, text, said):
    assert say(text, language, LEXICON) == said


@pytest.mark.parametrize(
    ("language", "text", "said"),
    [
        ("en", "北京 25", "北京 twenty five"),
        ("zh-CN", "iPhone 25", "iPhone 二十五"),
        ("ja", "りんごを２個。", "りんごを二個。"),
        ("nl", "Het kost 3,50 € op 4 mei.", "Het kost 3,50 € op 4 mei."),
        ("auto", "2个。I have 2.", "两个。I have two."),
        ("auto", "3 books are here.", "three books are here."),
        ("auto", "Dr. Lee paid $3 on Monday.", "Doctor Lee paid three dollars on Monday."),
        (
            "auto",
            "Thanks for calling today. Tengo 3 libros.",
            "Thanks for calling today. Tengo 3 libros.",
        ),
        ("auto", "25", "25"),
        ("auto-en", "25", "twenty five"),
        ("auto", "لدي ٣ كتب", "لدي ٣ كتب"),
        ("en-GB", "03/04/2025", "the third of April twenty twenty five"),
    ],
)
def test_digits_follow_the_language(language, text, said):
    assert say(text, language) == said


def test_text_may_follow_a_flush():
    reader = Reader("en")
    assert [word.text for word in reader.push("Take 5 ") + reader.flush()] == ["Take ", "five "]
    assert [word.text for word in reader.push("mg now ")] == ["milligrams ", "now "]


@pytest.mark.parametrize("unit", ["9", "1,", "1 ", "415 ", "#", "a.", "1-", "$", "好", "Dr. ", "٣"])
@pytest.mark.parametrize("language", ["en", "zh"])
def test_long_runs_are_released_as_they_come(unit, language):
    preload()
    start = time.process_time()
    words = Reader(language).push(unit * 600)
    assert sum(len(word.written) for word in words) >= len(unit.strip()) * 600 - 4 * MAX_WORD_CHARS
    assert time.process_time() - start < 2
