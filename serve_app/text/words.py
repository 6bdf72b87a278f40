"""A word as it is said and as it was written. Stage replicas import this, so it stays light."""

from dataclasses import dataclass

import regex

NOTHING_TO_SAY = "the text is empty: it has no letter or digit to say"

# Bounds the look-ahead in text without spaces.
MAX_WORD_CHARS = 64

_SPEAKABLE = regex.compile(r"[\p{L}\p{N}]")


def is_speakable(text: str) -> bool:
    return _SPEAKABLE.search(text) is not None


@dataclass(frozen=True, slots=True)
class Word:
    text: str  # As it is said, with its punctuation, and one space if white space followed.
    ends_sentence: bool = False
    ends_clause: bool = False
    written: str = ""  # What the client wrote for it, with no space after.
