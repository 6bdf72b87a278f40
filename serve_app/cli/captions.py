"""Word timings as SRT or WebVTT captions."""

import html
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from firstword.v1.speech_pb2 import Word
from serve_app.text.cleaner import clean
from serve_app.text.normalize.boundaries import is_abbreviation
from serve_app.text.normalize.tokens import Token, is_unspaced
from serve_app.text.tagged import ENCODED
from serve_app.text.words import is_speakable

SUFFIXES = (".srt", ".vtt")
_LINE_CHARS, _MAX_CUE_MS, _PAUSE_MS = 42, 7000, 700  # A cue has two lines at most.
_MAX_GAP_CHARS = 400  # A word found further on is another of its kind.
_SENTENCE_END = re.compile(r"""[.!?…。！？]["'”’)」]*$""")
# SRT has no escapes, but an invisible joiner keeps a player from reading these as markup.
_SRT_MARKUP = re.compile(r"(?<=[<{])|(?<=--)(?=>)")


class _Shown(NamedTuple):
    gap: str  # The white space before it: none, a space, or a paragraph's end.
    text: str
    start_ms: float
    end_ms: float


def render(words: Sequence[Word], source: str, suffix: str) -> str:
    """`source` is the text that was spoken."""
    is_vtt = suffix == ".vtt"
    blocks = ["WEBVTT"] if is_vtt else []
    for number, cue in enumerate(_cues(_as_written(words, source)), 1):
        times = " --> ".join(_time(ms, is_vtt) for ms in (cue[0].start_ms, cue[-1].end_ms))
        text = "\n".join(_lines(cue))
        text = html.escape(text, quote=False) if is_vtt else _SRT_MARKUP.sub("\u2060", text)
        blocks.append(f"{number}\n{times}\n{text}")
    return "".join(f"{block}\n\n" for block in blocks)


def _as_written(words: Sequence[Word], source: str) -> list[_Shown]:
    """Timings have neither the spacing nor a mark that stands alone, which the text gives."""
    plain, at, shown = ENCODED.sub(r"\2", clean(source)), 0, list[_Shown]()
    for word in words:
        if not (text := " ".join(word.text.split())):
            continue
        if (start := plain.find(text, at, at + _MAX_GAP_CHARS + len(text))) < 0:
            between = "" if is_unspaced(text) else " "
        else:
            between, at = plain[at:start], start + len(text)
        closing, gap, opening = _split(between)
        _close(shown, closing)
        shown.append(_Shown(gap, opening + text, word.start_ms, word.end_ms))
    _close(shown, _split(f"{plain[at:]}\n")[0])
    return shown


def _split(between: str) -> tuple[str, str, str]:
    """The marks that close one word, the gap, and those that open the next."""
    gap = "\n" if "\n" in between else " "
    if is_speakable(between):
        return "", gap, ""
    return between.rpartition(gap) if gap in between else (between, "", "")


def _close(shown: list[_Shown], marks: str) -> None:
    if shown and marks:
        shown[-1] = shown[-1]._replace(text=" ".join((shown[-1].text + marks).split()))


def _cues(words: Sequence[_Shown]) -> Iterator[list[_Shown]]:
    cue: list[_Shown] = []
    for word in words:
        if cue and not _may_join(cue, word):
            yield cue
            cue = []
        cue.append(word)
    if cue:
        yield cue


def _may_join(cue: Sequence[_Shown], word: _Shown) -> bool:
    last = cue[-1].text
    ends_sentence = _SENTENCE_END.search(last) and not is_abbreviation(Token.of(last, ""))
    if ends_sentence or word.gap == "\n" or word.start_ms - cue[-1].end_ms > _PAUSE_MS:
        return False
    return word.end_ms - cue[0].start_ms <= _MAX_CUE_MS and len(_lines([*cue, word])) <= 2


def _lines(cue: Sequence[_Shown]) -> list[str]:
    text = "".join(word.gap + word.text for word in cue).strip()
    is_wide = any(map(is_unspaced, text))
    return textwrap.wrap(text, _LINE_CHARS // (1 + is_wide), break_long_words=is_wide)


def _time(ms: float, is_vtt: bool) -> str:
    seconds, rest = divmod(round(ms), 1000)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}{'.' if is_vtt else ','}{rest:03}"
