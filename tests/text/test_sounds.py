"""A model's own tags reach it as it spells them."""

import pytest

from serve_app.text.chunker import Chunker
from serve_app.text.chunks import Chunk, ChunkPolicy
from tests.support.hearing import hear
from tests.support.rig import UNHURRIED, echo_cluster

TAGS = frozenset(["laugh", "clear throat", "sigh"])


def said(pieces, tags=TAGS):
    chunker = Chunker(ChunkPolicy(), 30, "en", tags=tags)
    releases = [r for piece in pieces for r in chunker.push(piece)] + chunker.flush()
    return "".join(r.text for r in releases if isinstance(r, Chunk)).strip()


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Oh [laugh] it is 5.", "Oh [laugh] it is five."),
        ("[clear throat] So. [sigh]", "[clear throat] So. [sigh]"),
        ("[Laughs], well [laughter].", "[laugh], well [laugh]."),
        ("**[laugh]** Yes[sigh] no", "[laugh] Yes [sigh] no"),
        ("[laugh][sigh] Hm", "[laugh] [sigh] Hm"),
        ("[laugh]: yes", "[laugh]: yes"),
        ("A [laugh](https://a.example) and a [dance] too", "A laugh and a dance too"),
    ],
)
def test_tags_pass_however_the_text_is_split(text, wanted):
    assert said([text]) == said(text) == wanted


def test_a_model_without_them_gets_no_brackets():
    assert said(["Oh [laughs] yes [sigh]"], frozenset()) == "Oh yes"


async def test_the_card_names_them():
    async with echo_cluster(card={"tags": TAGS}, **UNHURRIED) as rig:
        await hear(rig, "Oh [laugh] yes")
        assert (
            "".join(c.text for i in rig.lm.opened[0].inputs for c in i.chunks) == "Oh [laugh] yes"
        )


@pytest.mark.parametrize(
    "segments",
    [
        ["That was a really good one.", "And here is more."],
        ["That was a really good one. [laugh]"],
        ["That was a really good one. Yes. [sigh] No.", "And here is more."],
        ["That was a really good one.", "[sigh] And here is more."],
        ["Yes. That was a really good one."],
    ],
)
def test_a_model_that_takes_a_sentence_at_a_time_gets_no_lone_word(segments):
    for pieces in ([text := " ".join(segments)], text):
        chunker = Chunker(ChunkPolicy(sentence_s=1), 30, "en", tags=TAGS)
        releases = [r for piece in pieces for r in chunker.push(piece)] + chunker.flush()
        *found, _ = "".join(getattr(release, "text", "|") for release in releases).split("|")
        assert [segment.strip() for segment in found] == segments
