from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serve_app.text.cleaner import MAX_HELD_CHARS, Cleaner, clean
from serve_app.text.tags import Pause

CASES = [
    ("```md\n```py\ncode\n```\nmore\n```\nEnd", "End"),
    ("Use the <think> tag. Press <Enter>.", "Use the think tag. Press Enter."),
    ("$$2 \\times \\frac{1}{2}$$ is $1 ^_^", "2 × 1/2 is $1 "),
    ("1<sup>st</sup>", "1st"),
    ("It is **very** *urgent*, __so__ _go_ ~~now~~.", "It is very urgent, so go now."),
    ("***Note:*** **5** left", "Note: 5 left"),
    ("2 * 3 and 4*5 in snake_case", "2 * 3 and 4*5 in snake_case"),
    ("请**马上**出发_吧_。", "请马上出发吧。"),
    ("## Steps ##\nPack.", "Steps \nPack."),
    ("#1 in C#", "#1 in C#"),
    ("Bring:\n- a coat\n* a hat\n  + [x] socks\n\nGo", "Bring:\na coat\na hat\nsocks\nGo"),
    ("1. One\n   1. Inner\n2) Two", "One\nInner\nTwo"),
    ("58. That is all.", "58. That is all."),
    ("It opened in\n1999. Then", "It opened in 1999. Then"),
    ("1.", "1."),
    ("-5 degrees", "-5 degrees"),
    ("> Quoted\n> words", "Quoted words"),
    ("> 5 is big", "> 5 is big"),
    ("See [the guide](https://a.org/x_(y)), ![a cat](c.png).", "See the guide, a cat."),
    ("A [link](" + "x" * 900 + ") ends", "A link ends"),
    ("A [link][1] here[^2].\n\n[1]: https://a.org\nEnd", "A link here. \nEnd"),
    ("Go to <https://a.org> or <me@a.org>", "Go to https://a.org or me@a.org"),
    ("| Name | Age |\n|:--|--:|\n| Ann Lee | 30 |\nEnd", "Name, Age\nAnn Lee, 30\nEnd"),
    ("Run:\n```py\nprint(1)\n\n# no\n```\nDone", "Run:\nDone"),
    ("Type `exit` or `<div>` or ```ls``` now", "Type exit or div or ls now"),
    ("One\n\n---\n\nTwo\n===\nThree", "One\nTwo\nThree"),
    ("Hi🎉team 👩‍👩‍👧 🇺🇸 👍🏽 ❤️ done✅! 1️⃣", "Hi team done! 1"),
    ('<emotion value="sad"/>un<b>like</b>ly <emphasis>AB</emphasis>.', "unlikely AB."),
    ("<think>\nHm <b>x</b>\n</think>Yes<!-- no --><|end|>", "Yes"),
    ("a < 5 or b <c and d> 9, <3", "a < 5 or b <c and d> 9, <3"),
    ("One<br>two", "One\ntwo"),
    ('Cut <break time="3', "Cut "),
    ("R&amp;D&nbsp;at AT&T; 5\\*, a\\_b", "R&D at AT&T; 5, a_b"),
    ("\ufeffa\u200bb\u00adc\x00\x07 \x1b[1md\x1b[0m\u00a0\te", "abc d e"),
    ("Hard\r\nwrapped well-\r\nknown\rtext\r\n\r\nNext", "Hard wrapped well-known text\nNext"),
    ("> ```\n> code\n> ```\nAfter", "After"),
    ("**1. Pack**\nGo now\n**Age:** 25 or\nso", "Pack\nGo now\nAge: 25 or so"),
    ("It is\n**very** far", "It is very far"),
    ("✅ Fast\n🔥 Hot", "Fast\nHot"),
    ("1.打开\n2.关闭\n3.5元", "打开\n关闭 3.5元"),
    ("A | B\n--- | ---\nBo | 25\nAl | 30", "A B\nBo 25\nAl 30"),
    ("Use a <script> tag<script>x()</script ><style>p{}</style>.", "Use a script tag."),
    ("Type `<!--` or `a[i][j]` or `](` now", "Type or a i j or ( now"),
    ("It`s <b>here</b>", "Its here"),
    ('<?xml version="1.0"?><a href="x" download>Get</a>', "Get"),
    ("> [!NOTE]\n> Careful", "NOTE\nCareful"),
    ("a\r\u200d\nb", "a\nb"),
    ("今天\n天气", "今天天气"),
    ("می\u200cخواهم", "می\u200cخواهم"),
]
PIECES = [
    *'*_~`[]()<>!|#-\\&;:/ \n\r="1a好🎉\u200d\x1b',
    *["```", "- ", "1. ", "](", "<b>", "<think>", "</think>", "<break", ' time="1s"', "/>"],
    *["<!--", "-->", "&amp;", "x" * 390, "-" * 390, "[1]: http://"],
    *["$", "$5", "\\pi", "^", "{", "}", "<sup>", "</sup>", "[2]", "✅", "go.", "Now", ".", "<x>"],
    *["<spell>", "</spell>", '<sub alias="b">', "</sub>", "<<", ">>", "ə", "</x>", "<prosody"],
    *[' rate="slow"', "</prosody>", "<say-as", "\\(", "\\)"],
    *["'", "<emphasis>", "<script>", " tag", "<x y=", "<sub alias=", " and"],
]


def run(pieces):
    cleaner, merged = Cleaner(), [""]
    for item in [item for piece in pieces for item in cleaner.push(piece)] + cleaner.flush():
        if isinstance(item, str):
            merged[-1] += item
        else:
            merged += [item, ""]
    return merged


@pytest.mark.parametrize(("text", "plain"), CASES, ids=range(len(CASES)))
def test_markup_is_removed_whole_or_a_character_at_a_time(text, plain):
    assert clean(text) == plain
    assert run(text) == [plain]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text(), st.data())
def test_the_result_does_not_depend_on_the_split(text, data):
    cuts = sorted(data.draw(st.sets(st.integers(0, len(text)), max_size=6)))
    assert run([text[a:b] for a, b in pairwise([0, *cuts, None])]) == run([text]) == run(text)


@pytest.mark.parametrize(
    ("attributes", "seconds"),
    [
        ('time="300ms"', 0.3),
        ("time='1.5s'", 1.5),
        ("time=2s", 2),
        ('time=\\"2s\\"', 2),
        ("time=“250ms”", 0.25),
        ('time="99999s"', 10),
        ('strength="weak"', 0.25),
        ('time="soon"', 0.5),
        ("", 0.5),
    ],
)
def test_a_break_is_a_pause(attributes, seconds):
    assert run(f"Wait<break {attributes}/>here") == ["Wait", Pause(seconds), " here"]


def test_plain_words_are_never_held():
    cleaner = Cleaner()
    for piece in ["Hello", " there, ", "it is 3.", "14"]:
        assert cleaner.push(piece) == [piece]


def test_a_writer_may_stall_inside_a_tag():
    cleaner = Cleaner()
    assert cleaner.push("Wait <bre") + cleaner.flush(may_go_on=True) == ["Wait "]
    assert cleaner.push('ak time="1s"/>') == [Pause(1)]


def test_a_writer_may_stall_inside_a_fence():
    cleaner = Cleaner()
    assert cleaner.push("``") + cleaner.flush(may_go_on=True) == []
    assert cleaner.push("`py\nx = 1\n```\nDone") == ["Done"]


@pytest.mark.parametrize(
    "start", ["<a b=", "```\n", "<think>", "](", "[", "*", "|", "&", "$", "<spell>", "<<", "\n<x>"]
)
@pytest.mark.parametrize("unit", ["x", " ", "*", "-"])
def test_what_is_held_is_bounded(start, unit):
    cleaner = Cleaner()
    cleaner.push(start + unit * 1000)
    assert len(cleaner._scanner.held) <= MAX_HELD_CHARS


def test_a_sentence_sent_by_itself_may_start_a_line():
    cleaner = Cleaner()
    assert cleaner.push("Done.") + cleaner.flush() + cleaner.push("## Next") == ["Done.", "\nNext"]
