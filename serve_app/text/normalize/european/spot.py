"""The token being read, with its language and neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass

from serve_app.text.normalize.european.tables.locale import Locale
from serve_app.text.normalize.tokens import Token
from serve_app.text.normalize.window import NOTHING, Window

# One reading for each token that a rule takes, or None if it does not apply.
Readings = list[str] | None

_MAX_FILLERS = 5


class Unsure(ValueError):
    """The digits are better left to the model, in this many tokens."""

    def __init__(self, num_tokens: int = 1) -> None:
        self.num_tokens = num_tokens


@dataclass(frozen=True, slots=True)
class Spot:
    window: Window
    locale: Locale
    core: str  # Without an elided article, as in "l'8".
    before: str  # The word before in lower case, unless a comma sets it apart.

    @property
    def language(self) -> str:
        return self.locale.language

    def after(self, index: int = 0, past_dot: bool = False) -> Token:
        """The token after `index`, unless punctuation other than an abbreviation's parts them."""
        if not (past_dot and self.window.at(index).trail == "."):
            return self.window.following(index)
        token = self.window.at(index + 1)
        return NOTHING if token.lead or token.said is not None else token

    def ahead(self, count: int, index: int = 0) -> Iterator[Token]:
        """Up to `count` tokens after `index`, as far as the next punctuation."""
        for last in range(index, index + count):
            if not (token := self.after(last)).written:
                return
            yield token

    def label(self) -> str:
        """The nearest word before that is more than a filler, as "order" in "order no. is 5"."""
        for key in self.window.keys_behind(_MAX_FILLERS + 1):
            if key not in self.locale.fillers and (key or not self.window.behind):
                return key.rpartition("'")[2]
        return ""

    def follows(self, keys: frozenset[str]) -> bool:
        """Whether the sentence has had one of `keys`, as far as it is remembered."""
        return any(token.key.rpartition("'")[2] in keys for token in self.window.behind)

    def is_noun(self, token: Token) -> bool:
        """Whether a number before it may count it."""
        word = token.core.replace("-", "")
        if len(word) < 2 or not word.isalpha() or token.key in self.locale.small_words:
            return False
        return word[0].isupper() or self.language != "de"

    def is_plural(self, token: Token) -> bool:
        """By its ending, which German does not show."""
        ending = {"it": "i", "de": ""}.get(self.language, "s")
        return token.key in self.locale.spans or (
            self.is_noun(token) and token.key.endswith(ending)
        )


def taking(num_tokens: int, *said: str) -> list[str]:
    return [" ".join(filter(None, said)), *[""] * (num_tokens - 1)]
