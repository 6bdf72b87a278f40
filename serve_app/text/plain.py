"""Collects cleaned text, with single spaces between its words and a newline after each block."""

import regex

from serve_app.text.tags import Pause

_STOP = regex.compile(r"[\p{Sentence_Terminal}…]")
_UNSPACED = regex.compile(r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Thai}，：；！？]")


class PlainText:
    """A separator that depends on what follows it is owed until that comes."""

    def __init__(self) -> None:
        self._pieces: list[str | Pause] = []
        self._owed = ""
        self._last = "\n"

    def write(self, text: str) -> None:
        if text.startswith(" "):
            self.space()
        if not (words := " ".join(text.split())):
            return
        self._put(self._separator(words[0]) + words)
        if text.endswith(" "):
            self.space()

    def space(self) -> None:
        if self._last not in " \n" and self._owed not in ("wrap", "cell"):
            self._put(" ")

    def gap(self) -> None:
        self._owed = self._owed or "gap"

    def wrap(self) -> None:
        """A line has ended, and perhaps its block."""
        if _STOP.match(self._last) and not _UNSPACED.match(self._last):
            self._owed = ""
            self.space()
        else:
            self._owed = "wrap"

    def cell(self) -> None:
        self._owed = "cell"

    def end_block(self) -> None:
        if self._last != "\n":
            self._put("\n")

    def pause(self, pause: Pause) -> None:
        self._pieces.append(pause)
        self.gap()

    def take(self) -> list[str | Pause]:
        pieces, self._pieces = self._pieces, []
        return pieces

    def _separator(self, following: str) -> str:
        if not self._owed or self._last in " \n":
            return ""
        if self._owed == "cell":
            return ", " if self._last.isalnum() or self._last in "%)" else " "
        if _UNSPACED.match(self._last) and _UNSPACED.match(following):
            return ""
        if self._owed == "wrap":
            return "" if self._last == "-" and following.islower() else " "
        return " " if following.isalnum() and self._last not in '("“‘$' else ""

    def _put(self, text: str) -> None:
        if self._pieces and isinstance(self._pieces[-1], str):
            self._pieces[-1] += text
        else:
            self._pieces.append(text)
        self._last, self._owed = text[-1], ""
