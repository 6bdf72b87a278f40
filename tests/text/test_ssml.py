"""Tags that say how words are read."""

import pytest

from serve_app.text.chunker import Chunker, SegmentEnd
from serve_app.text.chunks import Chunk, ChunkPolicy
from serve_app.text.tags import Pause, Prosody


def say_as(kind, text, form=""):
    return f'<say-as interpret-as="{kind}" format="{form}">{text}</say-as>'


def run(pieces, language="en", flushes=False, **options):
    chunker, releases = Chunker(ChunkPolicy(), 30, language, **options), []
    for piece in pieces:
        releases += chunker.push(piece) + (chunker.flush(is_last=False) if flushes else [])
    return releases + chunker.flush()


def said(releases):
    return "".join(r.text for r in releases if isinstance(r, Chunk)).strip()


READINGS = [
    ("en", "Is it <spell>Kaur</spell>?", "Is it K A U R?"),
    ("en", "<spell>x_7@q 40-2.</spell>", "X underscore seven at Q, four zero, two."),
    ("en", say_as("characters", "R&amp;b"), "R and B"),
    ("en", say_as("digits", "-2.50"), "minus two point five zero"),
    ("en", say_as("cardinal", "2019"), "two thousand and nineteen"),
    ("en", "-" + say_as("cardinal", "40") + "%", "minus forty percent"),
    ("en", f"{say_as('ordinal', '23')}, {say_as('ordinal', 'IX')}", "twenty third, ninth"),
    ("en", say_as("date", "02/11/2030", "dmy"), "November second twenty thirty"),
    ("en", say_as("date", "20300211", "yyyymmdd"), "February eleventh twenty thirty"),
    ("en", say_as("date", "2-11", "md"), "February eleventh"),
    ("en", say_as("time", "0745"), "seven forty five"),
    ("en", say_as("telephone", "+1 (20) 55-01"), "plus one, two zero, five five, zero one"),
    ("en", say_as("currency", "$12"), "twelve dollars"),
    (
        "en",
        '<sub alias="Doctor">Dr.</sub> Wu at <sub alias="Area 5">A5</sub>.',
        "Doctor Wu at Area five.",
    ),
    ("en", 'A <phoneme ph="liːd">lead</phoneme>, <<ʃ|ˈi|p>>!', "A lead, sheep!"),
    ("zh", "房间<spell>308</spell>，" + say_as("ordinal", "2") + "层", "房间三零八，第二层"),
    ("zh", say_as("date", "9/3", "dm"), "三月九日"),
    ("fi", f"{say_as('digits', '71')} {say_as('date', '9/3', 'dm')}", "7 1 9/3"),
    # A tag within a number.
    ("en", 'It is -<prosody rate="slow">5</prosody>.', "It is minus five."),
    ("en", "-<emphasis>8</emphasis>", "minus eight"),
    ("en", "Give 1.<emphasis>25</emphasis> now", "Give one point two five now"),
    ("en", 'Give 1.<prosody rate="slow">25</prosody> now', "Give one point two five now"),
    ("en", 'Give <prosody rate="slow">1</prosody>.25%', "Give one point two five percent"),
    ("en", '-<sub alias="eight">8</sub>', "minus eight"),
    ("en", '-5<sub alias="degrees">d</sub>', "minus five degrees"),
    ("en", '1.<sub alias="five">5</sub>', "one point five"),
    # Malformed.
    ("en", "<sub alias='Macy's'>M</sub>", "Macy's"),
    ("en", "<prosody slow>hi</prosody> <say-as digits>7</say-as>", "hi seven"),
    ("en", "<<H|EH|L|OW>> <<l|iː|d> on", "heloh leed on"),
    ("en", "<spell>never closed", "never closed"),
    ("en", '<say-as interpret-as="digits>cat</say-as> naps', "cat naps"),
    ("en", '<sub alias="two words>cat</sub> naps', "cat naps"),
    ("en", f"{say_as('riddle', 'cat')} {say_as('date', 'soon', 'dmy')}", "cat soon"),
    ("en", '<phoneme alphabet="x-sampa" ph="k{t">cat</phoneme>', "cat"),
    ("en", 'Go <break time="1s" on now', "Go on now"),
    ("en", "Go <break time=> on < break/> now</ spell> <spell ok</spell>", "Go on now ok"),
    ("en", "Do not <break the glass> <pros", "Do not break the glass"),
    ("en", "No \ue002alias\ue003tag\ue003\ue004 \ue000here\ue001", "No aliastag here"),
]


@pytest.mark.parametrize(("language", "text", "expected"), READINGS, ids=range(len(READINGS)))
def test_a_tag_is_read_the_same_under_any_split(language, text, expected):
    whole = run([text], language)
    assert said(whole) == expected
    assert run(text, language) == whole


@pytest.mark.parametrize(
    "tag",
    [
        '<break time="0.25s"/>',
        "<spell>ab 1</spell>",
        say_as("date", "2/11", "md"),
        '<sub alias="and so on">etc</sub>',
        '<phoneme alphabet="ipa" ph="ɹɛd">read</phoneme>',
        "<<ɹ|ɛ|d>>",
        '<prosody rate="80%">',
        "<think>hm</think>",
    ],
)
def test_a_tag_waits_through_a_flush_after_every_character(tag):
    assert run(["Go ", *tag, " on"], flushes=True) == run(["Go ", tag, " on"], flushes=True)


@pytest.mark.parametrize("text", ["Get <file>", "A Set<Item>s list", "If a <max then stop."])
def test_a_flush_speaks_what_is_no_open_tag(text):
    chunker = Chunker(ChunkPolicy(), 30, "en")
    assert chunker.push(text) + chunker.flush(is_last=False) == run([text])


@pytest.mark.parametrize("alias", ["File>Save", "x<5"])
def test_an_alias_may_hold_angle_brackets(alias):
    text = f'<sub alias="{alias}">it</sub>'
    assert said(run([text])) == said(run(text)) == said(run([alias]))


@pytest.mark.parametrize(
    ("malformed", "tag"),
    [
        ("<break 1 s/>", '<break time="1s"/>'),
        ('<break time="1s"\\>', '<break time="1s"/>'),
        ('<prosody rate:"slow">', '<prosody rate="slow">'),
    ],
)
def test_a_malformed_tag_does_what_it_plainly_means(malformed, tag):
    assert run(f"Go {malformed} on") == run([f"Go {malformed} on"]) == run([f"Go {tag} on"])


@pytest.mark.parametrize("options", [{"is_last": False}, {"may_go_on": True}])
@pytest.mark.parametrize(
    "text", ["Keep it <5", "Love you <3", "if a < b", "Q&A", '<a b="c" Go on.']
)
def test_neither_a_flush_nor_a_timer_waits_for_what_is_no_tag(text, options):
    chunker = Chunker(ChunkPolicy(), 30, "en")
    assert said(chunker.push(text) + chunker.flush(**options)) == said(run([text]))


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (["Tom &am", "p; Al"], "Tom and Al"),
        (["``", "`py\nx = 1\n```\nDone"], "Done"),
        (["The <think>", " step", " is first."], "The think step is first."),
    ],
)
def test_half_a_marker_waits_through_a_flush(pieces, expected):
    assert said(run(pieces, flushes=True)).split() == expected.split()


def test_an_unclosed_tag_holds_a_bounded_number_of_words():
    assert said(Chunker(ChunkPolicy(), 30, "en").push("<spell>" + "word " * 100)).count("word") > 90


def test_phonemes_go_to_a_model_that_takes_them():
    releases = run('(<phoneme ph="\'bæs">bass</phoneme>), <<ʃ|i|p>>.', takes_phonemes=True)
    assert said(releases) == "(\ue000ˈbæs\ue001), \ue000ʃip\ue001."


def test_timings_keep_the_written_words():
    releases = run(['Ask <sub alias="the boss">J. R.</sub>, not <spell>Al</spell>!'])
    written = [word for r in releases if isinstance(r, Chunk) for word in r.written]
    assert written == ["Ask", "J. R.,", "not", "Al!"]


def test_a_tag_comes_before_the_lexicon():
    assert said(run(["<spell>SQL</spell> SQL"], lexicon={"SQL": "sequel"})) == "S Q L sequel"


def test_prosody_nests_and_leaves_marks_with_their_word():
    text = 'A <prosody rate="50%">b <prosody volume="soft">c</prosody>? d</prosody>.<break/>e'
    releases = run([text])
    assert run(text) == releases
    assert [r.text.strip() if isinstance(r, Chunk) else r for r in releases] == [
        *["A", SegmentEnd(), Prosody(0.5), "b", SegmentEnd(), Prosody(0.5, 0.5), "c?"],
        *[SegmentEnd(), Prosody(0.5), "d.", SegmentEnd(), Pause(0.5), Prosody(), "e", SegmentEnd()],
    ]


@pytest.mark.parametrize(
    ("attributes", "rate", "gain"),
    [
        ('rate="+25%"', 1.25, 1),
        ('rate="1.5" volume="-20dB"', 1.5, 0.1),
        ('rate="9000%" volume="+9999dB"', 2, 2),
        ('rate="0" volume="silent"', 0.5, 0),
        ('rate="nan" volume="50"', 1, 0.5),
    ],
)
def test_prosody_is_bounded(attributes, rate, gain):
    assert run([f"<prosody {attributes}>Hi"])[0] == Prosody(rate, gain)
