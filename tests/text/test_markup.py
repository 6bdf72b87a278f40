"""What is said of text with markup, and that nothing which carries meaning is lost."""

from itertools import pairwise

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from serve_app.text.chunker import Chunker
from serve_app.text.chunks import Chunk, ChunkPolicy
from serve_app.text.cleaner import Cleaner, clean
from serve_app.text.reader import say

CASES = [
    ("2<sup>8</sup>, 10<sup>-4</sup>, 9 km<sup>2</sup>, e<sup>x</sup>", "2⁸, 10⁻⁴, 9 km², e^x"),
    ("By 2004<sup>7</sup> it sank.<sup>1,2</sup> Ask<sup>[3]</sup>", "By 2004 it sank. Ask"),
    ("$7<sup>50</sup> or 3<sup>1</sup>/<sub>4</sub> or 11<sub>2</sub>", "$7.50 or 3 1/4 or 11 2"),
    ("Use <sup>14</sup>C", "Use 14 C"),
    ("Run get <branch> on <host-name>.log", "Run get branch on host-name.log"),
    ("<user> is <not yet known>, in <code>.", "user is not yet known, in code."),
    ("<city>Oslo</city> and <code>ls</code>", "Oslo and ls"),
    ("<verdict>\nFine.\n</verdict>", "Fine. "),
    ("Bees dance [2] and hum.[4][5] Ants march[1-3].", "Bees dance and hum. Ants march."),
    ("It sold 40 [2](https://a.org) units", "It sold 40 units"),
    ("Press [2] if v[1] is in [3, 9]", "Press 2 if v 1 is in 3, 9"),
    ("Swallow [2] tablets, give him [5] mg", "Swallow 2 tablets, give him 5 mg"),
    ("Ring [911](tel:911). We found [3](http://a.b) flights", "Ring 911. We found 3 flights"),
    ("Then, **[2]** Tylenol at -[5] or €[6].", "Then, 2 Tylenol at -5 or €6."),
    ("服用[2]片", "服用 2 片"),
    ("In spring [1]. 12 floors [3] and later.[5] Tea", "In spring . 12 floors and later. Tea"),
    ("It rose. [1] Then fell [2] [3]\nagain", "It rose. Then fell again"),
    ("<script> tags are risky. Go on.", "script tags are risky. Go on."),
    ("The <think> step is first. Go on.", "The think step is first. Go on."),
    ('"<script>" or (<style>) go', '"script" or (style) go'),
    ("**<script>** is bad", "script is bad"),
    ("Well <think> hm </think> yes", "Well yes"),
    ("<think> " + "hm " * 200 + "</think>Yes", "Yes"),
    ("Hi. <think> " + "hm " * 200 + "</think>Yes", "Hi. Yes"),
    ('Say <emotion value="happy" Hello there. Take 5 mg.', "Say Hello there. Take 5 mg."),
    ('Say <emotion value="happy Hello there.', "Say Hello there."),
    ("if i <n count=3 then stop now", "if i then stop now"),
    ("<td>1.</td><td>25</td>", "1. 25"),
    ("水会结冰[2]。", "水会结冰。"),
    ("If $k$ is $3y^{2}$ or $\\lambda \\le 4$.", "If k is 3y^2 or lambda ≤ 4."),
    ("So \\(\\frac{p}{q}\\) at $45^\\circ$", "So p ÷ q at 45°"),
    ("$8 or $9, $1-$2, $3/$4, $PATH:$HOME", "$8 or $9, $1-$2, $3/$4, $PATH:$HOME"),
    ("It left.Trains run!Really?Yes", "It left. Trains run! Really? Yes"),
    (
        "Okay.Lunch is in Rome.The bill is $4.Pay it",
        "Okay. Lunch is in Rome. The bill is $4. Pay it",
    ),
    ("Math.Round, a.Md, os.Exit, `x.Name`", "Math.Round, a.Md, os.Exit, x.Name"),
    ("my.Run() at ann.Lee@a.org or the.Big.Site", "my.Run() at ann.Lee@a.org or the.Big.Site"),
    ("Build: passed\nTests: 41 of 42\nNo warnings", "Build: passed\nTests: 41 of 42\nNo warnings"),
    ("Pack:\nrope\ntent pegs\n3 maps", "Pack: rope\ntent pegs\n3 maps"),
    ("城市：北京\n气温：3度", "城市：北京\n气温：3度"),
    ("We sent it to\nMaria", "We sent it to Maria"),
    (
        "After a long wait at the gate they let\nOmar in",
        "After a long wait at the gate they let Omar in",
    ),
]
# What is written, and what must be heard of it.
PHRASES = [
    ("not", "not"),
    ("can't", "can't"),
    ("**never**", "never"),
    ("<never>", "never"),
    ("<no refund>", "no refund"),
    ("<i>no</i>", "no"),
    ("[none](https://a.org)", "none"),
    ("-7 apples", "minus seven apples"),
    ("*-0.5* apples", "minus zero point five apples"),
    ("3,200 apples", "three thousand two hundred apples"),
    ("$14 only", "fourteen dollars only"),
    ("60% off", "sixty percent off"),
    ("4<sup>2</sup> apples", "four squared apples"),
    ("$u-w$", "u minus w"),
    ("pears[8]", "pears"),
    ("eat [2] pears", "eat two pears"),
    ("shut.Nobody came", "shut nobody came"),
    ("<spell>K9</spell>", "k nine"),
    ('<sub alias="without">w/o</sub>', "without"),
    ('-<say-as interpret-as="cardinal">12</say-as> apples', "minus twelve apples"),
    ('<prosody rate="slow">hardly</prosody>', "hardly"),
    ('neither<break time="1s"/>nor', "neither nor"),
]


def heard(pieces, stalls=()):
    chunker, releases = Chunker(ChunkPolicy(), 30, "en"), []
    for index, piece in enumerate(pieces):
        releases += chunker.push(piece) + (chunker.stall() if index in stalls else [])
    text = "".join(r.text if isinstance(r, Chunk) else " " for r in releases + chunker.flush())
    return regex.findall(r"[\w']+", text.lower())


@pytest.mark.parametrize(("text", "plain"), CASES, ids=range(len(CASES)))
def test_markup_whole_or_a_character_at_a_time(text, plain):
    cleaner = Cleaner()
    assert clean(text) == plain
    assert "".join([*(p for char in text for p in cleaner.push(char)), *cleaner.flush()]) == plain


def test_a_tick_or_a_cross_alone_in_a_cell_is_an_answer():
    assert heard(["| Wifi | **✅** | ❌ | ✔️ free |\nGood ✅"]) == [
        "wifi",
        "yes",
        "no",
        "free",
        "good",
    ]


@pytest.mark.parametrize("text", ["It costs $5 and ", "Get <file> and ", "It is over. Then "])
def test_prose_is_not_held_for_markup_that_cannot_come(text):
    assert Cleaner().push(text) == [clean(text)]


@settings(max_examples=300, derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from(PHRASES), st.sampled_from([" ", ", ", "\n- "])), max_size=6),
    st.data(),
)
def test_no_digit_sign_negation_or_word_is_lost_or_merged_by_a_split_or_a_stall(phrases, data):
    text = "Well " + "".join(written + joint for (written, _), joint in phrases)
    cuts = sorted(data.draw(st.sets(st.integers(0, len(text)), max_size=12)))
    pieces = [text[a:b] for a, b in pairwise([0, *cuts, None])]
    stalls = data.draw(st.sets(st.integers(0, len(cuts))))
    expected = " ".join(["well", *(said for (_, said), _ in phrases)]).split()
    assert heard(pieces, stalls) == heard(text, range(len(text))) == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Dial *69 to call back.", "Dial star six nine to call back."),
        ("Call *911* now.", "Call nine one one now."),
        ("Press *10 times* more.", "Press ten times more."),
    ],
)
def test_a_star_is_kept_only_in_a_number_to_dial(text, said):
    assert say(clean(text), "en") == said
