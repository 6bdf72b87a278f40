from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from serve_app.text.chunker import Chunker, SegmentEnd
from serve_app.text.chunks import Chunk, ChunkPolicy
from serve_app.text.duration import estimate_speech_s
from serve_app.text.scripts import is_mostly_outside
from serve_app.text.words import MAX_WORD_CHARS

WORDS, PHRASES = ChunkPolicy(), ChunkPolicy(sizes=(3, 6, 12), lookahead=2)
PIECES = [
    "Dr.",
    "3",
    ".",
    "14",
    " ",
    " ",
    "\n",
    "word",
    "A",
    "，",
    "。",
    "你好" * 5,
    "!",
    "”",
    ",",
    "\u0301",
]
texts = st.lists(st.sampled_from(PIECES), max_size=60).map("".join) | st.text()


def run(pieces, policy=WORDS, segment_s=30):
    chunker = Chunker(policy, segment_s)
    return [release for piece in pieces for release in chunker.push(piece)] + chunker.flush()


def segments(releases):
    joined = "".join(r.text if isinstance(r, Chunk) else "\0" for r in releases)
    return joined.split("\0")[:-1]


@given(texts, st.sets(st.integers(0, 200)), st.sampled_from([WORDS, PHRASES]))
def test_releases_do_not_depend_on_how_the_text_was_split(text, cuts, policy):
    pieces = [text[a:b] for a, b in pairwise([0, *sorted(cuts), None])]
    assert run(pieces, policy, 2) == run([text], policy, 2) == run(text, policy, 2)


@given(st.text("ab7 .,!\n你。，"), st.sampled_from([WORDS, PHRASES]))  # A 1 could start a list.
def test_every_letter_is_said_once_and_in_order(text, policy):
    said = "".join(segments(run([text], policy, 1)))
    assert [c for c in said if c.isalnum()] == [c for c in text if c.isalnum()]


def test_a_word_waits_until_it_is_whole():
    chunker = Chunker(WORDS, 30)
    assert [chunk.text for chunk in chunker.push("It is 3.")] == ["It ", "is "]
    assert chunker.push("14") == []
    assert chunker.push(" today") == [Chunk("3.14 ")]
    assert chunker.flush() == [Chunk("today"), SegmentEnd()]


def test_phrases_start_short_grow_and_carry_their_lookahead():
    assert run(["a b c d e f g, h i j k l m n. Next"], PHRASES) == [
        Chunk("a b c ", "d e "),
        Chunk("d e f g, ", "h i "),
        Chunk("h i j k l m n. ", ends_sentence=True),
        Chunk("Next", ends_sentence=True),
        SegmentEnd(),
    ]


@pytest.mark.parametrize(
    ("word", "ends"),
    [("Dr.", False), ("J.", False), ("e.g.", False), ("I.", True), ('go."', True), ("why?", True)],
)
def test_sentence_ends(word, ends):
    assert run([f"so {word} {'Then' if ends else 'Lee'}"])[1] == Chunk(
        f"{word} ", ends_sentence=ends
    )


def test_a_wide_stop_needs_no_space_after_it():
    assert Chunker(PHRASES, 30).push("你好。再") == [Chunk("你好。", ends_sentence=True)]


@pytest.mark.parametrize("text", ["", " \n", "?!", "... , —", "😀", "\x00\ufeff"])
def test_marks_alone_release_nothing(text):
    assert run([text]) == []


def test_white_space_and_invisible_characters_are_evened_out():
    assert segments(run(["\ufeff One\r\n\r\ntw\u200bo\u00a0cafe\u0301"])) == ["One. two café"]


@pytest.mark.parametrize("unit", ["x", "word ", "字", "! "])
def test_lookahead_is_bounded_without_punctuation(unit):
    chunker, text = Chunker(PHRASES, 30), "Go " + unit * 3000
    released = sum(len(r.text) for r in chunker.push(text) if isinstance(r, Chunk))
    held = sum(len(r.text) for r in chunker.flush() if isinstance(r, Chunk))
    assert released > 0
    assert held <= 15 * MAX_WORD_CHARS


def test_long_text_rolls_over_at_sentence_ends():
    closed = segments(run(["This sentence, like the others, is quite plain. " * 50]))
    assert len(closed) > 4
    assert all(segment.endswith("plain. ") for segment in closed)
    assert all(24 <= estimate_speech_s(segment) <= 30 for segment in closed[:-1])


def test_text_with_no_stops_is_still_cut_into_segments():
    assert max(map(estimate_speech_s, segments(run(["word " * 600])))) < 37


@pytest.mark.parametrize(
    ("text", "outside"), [("مرحبا بالعالم ok", True), ("π is small", False), ("42", False)]
)
def test_scripts(text, outside):
    assert is_mostly_outside(text, ("Latin", "Han")) is outside


@pytest.mark.parametrize("text", ["- A coat  \n- A hat!", "A coat ✅\n\nA hat 🎉!"])
def test_a_mark_joins_its_word_across_what_was_removed(text):
    assert run([text], PHRASES) == run(["A coat. A hat!"], PHRASES)
