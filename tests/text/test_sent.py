import tracemalloc

import pytest
import regex

from serve_app.text.chunker import Chunker
from serve_app.text.chunks import Chunk, ChunkPolicy
from serve_app.text.sent import SentText
from tests.support.odd_text import odd_text


def entries(messages, flushes=False, language="en"):
    """What each word passes over, and what stands for it. Words are taken as soon as they come."""
    chunker, sent, found = Chunker(ChunkPolicy(), 30, language), SentText(), []
    chunker.follow(sent)

    def take(releases):
        words = [word for r in releases if isinstance(r, Chunk) for word in r.written]
        found.extend(map(sent.take, " ".join(words).split()))

    for message in messages:
        take(chunker.push(message) + (chunker.flush(is_last=False) if flushes else []))
    take(chunker.flush())
    return found


def outline(found):
    return "¦".join(
        entry for passed, own in found for entry in [*(f"({text})" for text in passed), *own]
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It is *$5*, or **$6 million**.", "It¦is¦*$5*,¦or¦**$6¦million**."),
        ("See [my docs](https://x.io/how-to) to go.", "See¦[my¦docs](https://x.io/how-to)¦to¦go."),
        ('A [link](/a "the title") the end', 'A¦[link](/a¦("the)¦(title"))¦the¦end'),
        ("un**believ**able un<b>real</b>ly `a_b`", "un**believ**able¦un<b>real</b>ly¦`a_b`"),
        ("# Hi\n\n1. Go 👍 on\n- **Now:** 1", "(#)¦Hi¦(1.)¦Go¦(👍)¦on¦(-)¦**Now:**¦1"),
        ("So:\n```\nrun it\n```\nrun it", "So:¦(```)¦(run)¦(it)¦(```)¦run¦it"),
        ("<think>Say hi</think> Say hi.", "(Say)¦(hi)¦Say¦hi."),
        ('One<break time="1s"/>time <emotion value="sad"/> sad.', "One¦time¦sad."),
        ('<sub alias="Doctor">Dr.</sub> <spell>A1</spell>.', "Dr.¦<spell>A1</spell>."),
        ("Pick <topic> or <your name>.", "Pick¦<topic>¦or¦<your¦name>."),
        ("Say <<l|iː|d>> now.", "Say¦<<l|iː|d>>¦now."),
        (
            "Tom &amp; Al & Jo paid[1] 5 m<sup>2</sup>.",
            "Tom¦&amp;¦Al¦&¦Jo¦paid[1]¦5¦m<sup>2</sup>.",
        ),
        (
            "It is open.Boarding—soon. Acme™ is ℹ️ fine.",
            "It¦is¦open.¦Boarding—¦soon.¦Acme™¦is¦(ℹ️)¦fine.",
        ),
        ("他说“**你好**”。好的", "他说¦“**你好**”。¦好的"),
    ],
)
def test_words_are_cut_from_the_text_as_it_was_sent(text, expected):
    assert outline(entries([text])) == outline(entries(text)) == expected


def test_a_flushed_sentence_keeps_its_closing_marks_and_lends_no_word_to_the_next():
    found = entries(["Ça va ?", "*Oui* ✅.", "Bon", "jour<break ti", 'me="1s"/> toi'], True, "fr")
    assert outline(found) == "Ça¦va ?¦*Oui* ✅.¦Bon¦jour¦toi"


def test_any_text_gives_its_own_pieces_in_order_and_loses_no_spoken_word():
    for seed in range(60):
        text, at = odd_text(seed).replace("\0", "") + "\n\nEnd.", 0
        found = entries(regex.findall(r"(?s).{1,7}", text))
        for entry in (entry for passed, own in found for entry in passed + own):
            at = text.index(entry, at) + len(entry)
        plain = Chunker(ChunkPolicy(), 30, "en")
        chunks = [r for r in plain.push(text) + plain.flush() if isinstance(r, Chunk)]
        if chunks and chunks[-1].written[-1:] == ("End.",):
            assert at == len(text), seed


def test_a_word_full_of_tags_is_found():
    word = "a" + "<b>" * 3000 + "t"
    assert outline(entries([f"{word} last"])) == f"{word}¦last"


def test_neither_a_message_nor_a_word_copies_the_text_before_it():
    sent, unspoken = SentText(), "👍" * 50_000 + " "

    def say(word):
        sent.add(f"{word} ")
        sent.note(word, word)
        return sent.take(word)

    def most_bytes(work):
        tracemalloc.start()
        try:
            work()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    sent.add(unspoken)
    assert most_bytes(lambda: (sent.add(" "), sent.cut())) < 20_000
    assert say("one") == ([unspoken.strip()], ["one"])
    assert most_bytes(lambda: say("two")) < 20_000
