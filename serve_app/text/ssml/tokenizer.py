"""Keeps tagged words in one token, with the punctuation around them."""

from collections import deque
from dataclasses import replace
from typing import Any

from serve_app.text.normalize.tokens import Token, Tokenizer
from serve_app.text.tagged import ENCODED, START, Tagged

_STOPS = ".,!?。，！？"


class TaggedTokenizer(Tokenizer):
    """One character stands for each tag's words while the text is cut."""

    def __init__(self, takes_phonemes: bool) -> None:
        super().__init__()
        self._takes_phonemes = takes_phonemes
        self._waiting: deque[Tagged] = deque()

    def push(self, text: str) -> list[Token]:
        if START in text:
            text = ENCODED.sub(self._set_aside, text)
        tokens = Tokenizer.push(self, text)
        return [*map(self._restore, tokens)] if self._waiting else tokens

    def flush(self) -> list[Token]:
        return [*map(self._restore, super().flush())]

    def _set_aside(self, match: Any) -> str:
        tagged = Tagged(*match.groups())
        if tagged.kind == "phoneme" and not self._takes_phonemes:
            return tagged.written
        # A stop inside the tag still ends the sentence. One that has an alias is an abbreviation's.
        body = tagged.written.rstrip(_STOPS)
        if not body or (tagged.kind == "alias" and tagged.written[-1] == "."):
            body = tagged.written
        self._waiting.append(replace(tagged, written=body))
        return START + tagged.written[len(body) :]

    def _restore(self, token: Token) -> Token:
        if not 0 < token.core.count(START) <= len(self._waiting):
            return token
        first, *rest = token.core.split(START)
        parts: list[str | Tagged] = [first]
        written, core = token.written, first
        for text in rest:
            tagged = self._waiting.popleft()
            parts += [tagged, text]
            written, core = written.replace(START, tagged.written, 1), core + tagged.written + text
        core = core.rstrip(_STOPS) or core
        # With `said`, the lexicon and the neighbours' rules leave it alone.
        return replace(token, written=written, core=core, said=core, parts=(*filter(None, parts),))
