"""A token and the characters around it, in text where each character is a token."""

from dataclasses import dataclass
from functools import cache, cached_property

import regex

from serve_app.text.normalize.tokens import OPENERS
from serve_app.text.normalize.window import Window

NUMBER = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
DASH = r"(?:--|——|[-~—])"
CLOCK = r"([01]?\d|2\d):([0-5]\d)(?::([0-5]\d))?"
_COMMAS = frozenset(",，、;；")


def table(text: str) -> dict[str, str]:
    """From entries such as "kg,KG=千克"."""
    entries = (entry.rsplit("=", 1) for entry in text.split())
    return {key: value for keys, value in entries for key in keys.split(",")}


@cache
def _compiled(pattern: str) -> regex.Pattern[str]:
    """The module's own cache is shared and small, and these patterns are slow to compile."""
    return regex.compile(pattern)


@cache
def _by_first_character(words: str) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for word in words.split():
        index.setdefault(word[0], []).append(word)
    return index


@dataclass
class Context:
    window: Window
    core: str  # What is left to read of the token.

    @cached_property
    def before(self) -> str:
        """The sentence so far, as far as it is remembered. Of its marks only commas are kept."""
        tokens = self.window.behind
        return "".join(t.core.rstrip(OPENERS) + "，" * (t.trail[-1:] in _COMMAS) for t in tokens)

    @property
    def after(self) -> str:
        return self.window.following().core

    @property
    def is_attached(self) -> bool:
        """Whether neither space nor mark parts it from the token before."""
        return not self.window.preceding().after

    def is_after(self, pattern: str) -> bool:
        return _compiled(rf"(?:{pattern})$").search(self.before) is not None

    def is_before(self, words: str) -> bool:
        """One of `words`, which spaces part. Looks no further ahead than it must."""
        following = self.window.following
        return any(
            all(following(i).core == char for i, char in enumerate(word))
            for word in _by_first_character(words).get(self.after, ())
        )

    def match(self, pattern: str) -> regex.Match[str] | None:
        return _compiled(pattern).fullmatch(self.core)
