"""Cuts arriving text into whole words, the same way however it was split into messages."""

import unicodedata
from dataclasses import dataclass

import regex

NOTHING_TO_SAY = "the text is empty: it has no letter or digit to say"

# Bounds the look-ahead in text without spaces.
MAX_WORD_CHARS = 64
MAX_UNSPACED_CHARS = 16

_SEPARATOR = regex.compile(r"[\s\p{Cc}]")
_INVISIBLE = frozenset("\ufeff\u200b\u2060\u00ad")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_WIDE_MARKS = frozenset("。！？，、；：")
_CLOSERS = "\"'’”»)]}」』）*_"
_SENTENCE_END = regex.compile(r"[\p{Sentence_Terminal}…]")
_CLAUSE_MARKS = frozenset(",;:—，、；：،")
_SPEAKABLE = regex.compile(r"[\p{L}\p{N}]")
_ABBREVIATION = regex.compile(
    r"\W*(?:(?i:mrs?|ms|dr|prof|st|mt|jr|sr|vs|cf|fig|approx|dept|inc|ltd)\."
    r"|(?!I\.)\p{Lu}\.|(?:\p{L}\.){2,})"
)


def is_speakable(text: str) -> bool:
    return _SPEAKABLE.search(text) is not None


@dataclass(frozen=True, slots=True)
class Word:
    text: str  # With its punctuation, and one space if white space followed.
    ends_sentence: bool = False
    ends_clause: bool = False
    written: str = ""  # What the client wrote for it, with no space after.

    @classmethod
    def of(cls, text: str) -> "Word":
        text = unicodedata.normalize("NFC", text)
        bare = text.rstrip().rstrip(_CLOSERS)
        is_stop = bool(_SENTENCE_END.match(bare[-1:])) and not _ABBREVIATION.fullmatch(bare)
        return cls(text, is_stop, bare[-1:] in _CLAUSE_MARKS, text.strip())


class WordSplitter:
    def __init__(self) -> None:
        self._held = ""
        self._is_spaced = True  # No space is owed to the word before.

    def push(self, text: str) -> list[Word]:
        """The words that `text` completes. No later text can change them."""
        words: list[Word] = []
        for char in text:
            if char in _INVISIBLE:
                continue
            if _SEPARATOR.match(char):
                if self._held or not self._is_spaced:
                    words.append(self._release(" "))
                continue
            if self._ends_before(char):
                words.append(self._release())
            self._held += char
            may_be_in_number = char in "，：" and self._held[-2:-1].isdigit()  # "1，000", "9：30"
            if char in _WIDE_MARKS and not may_be_in_number:
                words.append(self._release())
        return words

    def flush(self) -> list[Word]:
        """The unfinished word, taken as whole."""
        words = [self._release()] if self._held else []
        self._is_spaced = True
        return words

    def _ends_before(self, char: str) -> bool:
        if self._held[-1:] in _WIDE_MARKS and not char.isdigit():
            return True
        if len(self._held) < MAX_UNSPACED_CHARS:
            return False
        is_unspaced = _UNSPACED.match(char) and _UNSPACED.match(self._held[-1])
        return bool(is_unspaced) or len(self._held) >= MAX_WORD_CHARS

    def _release(self, separator: str = "") -> Word:
        word = Word.of(self._held + separator)
        self._held, self._is_spaced = "", bool(separator)
        return word
