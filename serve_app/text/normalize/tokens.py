"""Cuts arriving text into tokens, the same way however it was split into messages."""

from dataclasses import dataclass

import regex

from serve_app.text.normalize.typography import WIDE_MARKS, fold
from serve_app.text.tagged import Tagged
from serve_app.text.words import MAX_WORD_CHARS

OPENERS = "\"'([{«‹¿¡`「『（《【〈"
CLOSERS = "\"')]}»›`」』）》】〉"
_TRAILERS = CLOSERS + WIDE_MARKS + ".,;:!?—،؟।"
_WRITTEN_OPENERS = OPENERS + "“‘„"
_WRITTEN_TRAILERS = _TRAILERS + "”’…．"
_WIDE_OPENERS = "「『（《【〈"
_MAX_ADDRESS_CHARS = 256
_UNSPACED = regex.compile(r"(?=[\p{L}〇])[\p{Han}\p{Hiragana}\p{Katakana}ー]")
_CLAUSE_COMMA = regex.compile(r"(?<=，)(?=.)(?!(?<=(?<![\d.])\d{1,3}，)\d{3}(?!\d))")
_ATTACHED = regex.compile(r"[\p{M}ﾞﾟ]")


def is_unspaced(text: str) -> bool:
    """Whether `text` starts in a script that puts no spaces between words."""
    return text >= "\u2e80" and _UNSPACED.match(text) is not None


@dataclass(slots=True)
class Token:
    """A word between spaces, or one Chinese or Japanese character, with its punctuation."""

    written: str
    lead: str  # `lead`, `core` and `trail` are the folded text.
    core: str
    trail: str
    after: str  # " ", "\n" or nothing.
    said: str | None = None  # The lexicon's reading of `core`.
    parts: tuple[str | Tagged, ...] = ()  # Of `core`, if a tag says how to read any of it.

    @classmethod
    def of(cls, written: str, after: str) -> "Token":
        text = fold(written)
        body = text.rstrip(_TRAILERS)
        core = body.lstrip(OPENERS)
        return cls(written, body[: len(body) - len(core)], core, text[len(body) :], after)

    @property
    def key(self) -> str:
        return self.core.lower()


class Tokenizer:
    def __init__(self) -> None:
        self._held = ""
        self._holds_unspaced = False
        self._last_after = "\n"

    @property
    def held(self) -> str:
        return self._held

    def push(self, text: str) -> list[Token]:
        """The tokens that `text` completes. White space that follows a released one is a token."""
        tokens: list[Token] = []
        for char in text:
            if char <= " " or char.isspace():
                after = "\n" if char == "\n" else " "
                if self._held or self._last_after not in (after, "\n"):
                    tokens += self._release(after)
                continue
            starts_unspaced = is_unspaced(char)
            if self._held and self._ends_before(char, starts_unspaced):
                tokens += self._release("")
            self._held += char
            self._holds_unspaced |= starts_unspaced
            if char in WIDE_MARKS and not (char in "，：" and self._held[-2:-1].isdigit()):
                tokens += self._release("")
        return tokens

    def flush(self) -> list[Token]:
        """The unfinished token, taken as whole."""
        return self._release("") if self._held else []

    def _ends_before(self, char: str, starts_unspaced: bool) -> bool:
        held = self._held
        if len(held) >= MAX_WORD_CHARS:
            return len(held) >= _MAX_ADDRESS_CHARS or not held.startswith(("http", "www."))
        if held[-1] in "，：":  # Kept in case of "1，000" or "9：30".
            return not char.isdigit()
        if starts_unspaced or char in _WIDE_OPENERS:
            return bool(held.strip(_WRITTEN_OPENERS))
        if self._holds_unspaced:
            return char not in _WRITTEN_TRAILERS and not _ATTACHED.match(char)
        return held[-1] == "—" and char.isalpha()

    def _release(self, after: str) -> list[Token]:
        *clauses, last = _CLAUSE_COMMA.split(self._held) if "，" in self._held else [self._held]
        self._held, self._holds_unspaced, self._last_after = "", False, after
        return [*(Token.of(clause, "") for clause in clauses), Token.of(last, after)]
