"""The tokens around the one being read.

A rule looks ahead only through `Window.at`, which raises until that token has come. So a word waits
exactly as long as its rule needs, and its reading cannot depend on how the text was split.
"""

from collections import deque

from serve_app.text.normalize.tokens import Token

NOTHING = Token("", "", "", "", "\n")
REMEMBERED = 12


class NeedMoreText(Exception):
    pass


class Window:
    def __init__(self) -> None:
        self.ahead: deque[Token] = deque()
        self.behind: deque[Token] = deque(maxlen=REMEMBERED)  # Of this sentence only.
        self.is_final = False

    def at(self, index: int) -> Token:
        """0 is the token being read. Past the end of a block or of the text is `NOTHING`."""
        if index < 0:
            return self.behind[index] if -index <= len(self.behind) else NOTHING
        for earlier in range(min(index, len(self.ahead))):
            if self.ahead[earlier].after == "\n":
                return NOTHING
        if index < len(self.ahead):
            return self.ahead[index]
        if self.is_final:
            return NOTHING
        raise NeedMoreText

    def following(self, index: int = 0) -> Token:
        """The token after `index`, unless punctuation or the lexicon sets it apart."""
        if self.at(index).trail:
            return NOTHING
        token = self.at(index + 1)
        return NOTHING if token.lead or token.said is not None else token

    def preceding(self) -> Token:
        """The token before, unless punctuation sets it apart."""
        token = self.at(-1)
        return NOTHING if token.trail or self.ahead[0].lead else token

    def keys_behind(self, count: int) -> list[str]:
        """Nearest first."""
        return [self.at(-back).key for back in range(1, count + 1)]

    def advance(self) -> Token:
        token = self.ahead.popleft()
        if token.written:
            self.behind.append(token)
        return token
