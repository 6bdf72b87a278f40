"""Collects cleaned text, with single spaces between its words and a newline after each block."""

import regex

from serve_app.text.markup.lines import MAX_LINE_CHARS, Lines
from serve_app.text.tagged import Tagged
from serve_app.text.tags import Pause, Prosody

Piece = str | Pause | Prosody

_STOP = regex.compile(r"[\p{Sentence_Terminal}…]")
_UNSPACED = regex.compile(r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Thai}，：；！？]")
_SIGN = regex.compile(r"(?r)(?:(?:^|[ (:=])[-−+]|\p{Sc})$")
_NUMBER_SO_FAR = regex.compile(r"(?r)(?:\d[-–.,:/]?|(?:^|[ −-])\.)$")


class PlainText:
    """A separator that depends on what follows it is owed until that comes."""

    def __init__(self) -> None:
        self._pieces: list[Piece] = []
        self._owed = ""
        self._last = "\n"
        self._lines = Lines()
        self._is_line_over = False
        self.line = ""  # The end of what the last line with words has given.
        self.copy: list[str] | None = None  # If set, it too gets all that is written.

    @property
    def is_cell_empty(self) -> bool:
        return self._owed == "cell" or self._last == "\n"

    @property
    def is_after_sign(self) -> bool:
        return not self._is_line_over and _SIGN.search(self.line) is not None

    @property
    def is_mid_sentence(self) -> bool:
        last = self.line.rstrip()[-1:]
        return not self._is_line_over and (last.isalnum() or last in [*",;(“‘/"])

    def write(self, text: str) -> None:
        if text.startswith(" "):
            self.space()
        if not (words := " ".join(text.split())):
            return
        if self._is_line_over:
            self._start_line(words[0])
        self._put(self._separator(words[0]) + words)
        if text.endswith(" "):
            self.space()

    def write_tagged(self, tagged: Tagged) -> None:
        """To its neighbours it is a word, whatever it holds."""
        if self._is_line_over:
            self._start_line(tagged.written[0])
        separator = self._separator(tagged.written[0] if tagged.written[0].isdigit() else "A")
        line = self.line + separator + tagged.written
        self._put(separator + tagged.encode())
        self.line, self._last = line[-MAX_LINE_CHARS:], "A"

    def space(self) -> None:
        if self._last not in " \n" and self._owed not in ("wrap", "cell"):
            self._put(" ")

    def gap(self) -> None:
        if self._owed in ("", "seam"):
            self._owed = "gap"

    def seam(self) -> None:
        """A gap, except within a number."""
        self._owed = self._owed or "seam"

    def wrap(self) -> None:
        """A line has ended, and perhaps its block."""
        self._is_line_over = True
        if _STOP.match(self._last) and not _UNSPACED.match(self._last):
            self._owed = ""
            self.space()
        else:
            self._owed = "wrap"

    def cell(self) -> None:
        self._owed = "cell"

    def end_block(self) -> None:
        self._is_line_over = True
        if self._last != "\n":
            self._put("\n")

    def direct(self, direction: Pause | Prosody) -> None:
        self._pieces.append(direction)
        if isinstance(direction, Pause):
            self.gap()
        else:
            self.seam()

    def take(self) -> list[Piece]:
        pieces, self._pieces = self._pieces, []
        return pieces

    def _start_line(self, following: str) -> None:
        if self._lines.ends_item(self.line, following, is_wrapped=self._owed == "wrap"):
            self.end_block()
        self.line, self._is_line_over = "", False

    def _separator(self, following: str) -> str:
        if not self._owed or self._last in " \n":
            return ""
        if self._owed == "cell":
            return ", " if self._last.isalnum() or self._last in "%)" else " "
        if _UNSPACED.match(self._last) and _UNSPACED.match(following):
            return ""
        if self._owed == "wrap":
            return "" if self._last == "-" and following.islower() else " "
        is_in_number = self._owed == "seam" and _NUMBER_SO_FAR.search(self.line)
        if following.isdigit() and (is_in_number or self.is_after_sign):
            return ""
        return " " if following.isalnum() and self._last not in '("“‘$' else ""

    def _put(self, text: str) -> None:
        if self.copy is not None:
            self.copy.append(text)
        if self._pieces and isinstance(self._pieces[-1], str):
            self._pieces[-1] += text
        else:
            self._pieces.append(text)
        self._last, self._owed = text[-1], ""
        self.line = (self.line + text)[-MAX_LINE_CHARS:]
