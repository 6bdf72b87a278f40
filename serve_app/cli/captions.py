"""Word timings as SRT or WebVTT captions."""

import html
import re
import textwrap
from collections.abc import Iterator, Sequence

from firstword.v1.speech_pb2 import Word
from serve_app.text.normalize.boundaries import is_abbreviation
from serve_app.text.normalize.tokens import Token, is_unspaced

SUFFIXES = (".srt", ".vtt")
_LINE_CHARS, _MAX_CUE_MS, _PAUSE_MS = 42, 7000, 700  # A cue has two lines at most.
_SENTENCE_END = re.compile(r"""[.!?…。！？]["'”’)」]*$""")
# SRT has no escapes, but an invisible joiner keeps a player from reading these as markup.
_SRT_MARKUP = re.compile(r"(?<=[<{])|(?<=--)(?=>)")


def render(words: Sequence[Word], suffix: str) -> str:
    is_vtt = suffix == ".vtt"
    blocks = ["WEBVTT"] if is_vtt else []
    for number, cue in enumerate(_cues([word for word in words if _shown(word)]), 1):
        times = " --> ".join(_time(ms, is_vtt) for ms in (cue[0].start_ms, cue[-1].end_ms))
        text = "\n".join(_lines(cue))
        text = html.escape(text, quote=False) if is_vtt else _SRT_MARKUP.sub("\u2060", text)
        blocks.append(f"{number}\n{times}\n{text}")
    return "".join(f"{block}\n\n" for block in blocks)


def _cues(words: Sequence[Word]) -> Iterator[list[Word]]:
    cue: list[Word] = []
    for word in words:
        if cue and not _may_join(cue, word):
            yield cue
            cue = []
        cue.append(word)
    if cue:
        yield cue


def _may_join(cue: Sequence[Word], word: Word) -> bool:
    last = _shown(cue[-1])
    ends_sentence = _SENTENCE_END.search(last) and not is_abbreviation(Token.of(last, ""))
    if ends_sentence or word.start_ms - cue[-1].end_ms > _PAUSE_MS:
        return False
    return word.end_ms - cue[0].start_ms <= _MAX_CUE_MS and len(_lines([*cue, word])) <= 2


def _lines(cue: Sequence[Word]) -> list[str]:
    text = ""
    for shown in map(_shown, cue):
        is_joined = not text or is_unspaced(shown) or is_unspaced(cue[0].text)
        text += shown if is_joined else f" {shown}"
    is_wide = any(map(is_unspaced, text))
    return textwrap.wrap(text, _LINE_CHARS // (1 + is_wide), break_long_words=is_wide)


def _shown(word: Word) -> str:
    return " ".join(word.text.split())


def _time(ms: float, is_vtt: bool) -> str:
    seconds, rest = divmod(round(ms), 1000)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}{'.' if is_vtt else ','}{rest:03}"
