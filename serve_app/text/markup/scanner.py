"""Applies rules to arriving text. It waits while more text could change which one matches."""

from collections.abc import Callable
from typing import Any

import regex

from serve_app.text.markup.plain import PlainText
from serve_app.text.ssml.prosody import ProsodyStack

MAX_HELD_CHARS = 400  # What is not a marker by then is text.
END = "\0"  # Stands for the end of the text, for the patterns that look past their marker.
LINE_START, AFTER_STOP = "", "after a stop"
WORD_CHAR = regex.compile(r"[[\p{L}\p{N}]--[\p{Han}\p{Hiragana}\p{Katakana}]]", regex.V1)

Match = Any
Action = Callable[["Scanner", Match], bool | int | None]

_MARKS = r"\n\0-\x03\x1b*_~`\[\]<&\\|!【•#$^"
_RUN = r"[^{0}](?:[^{0}\p{{Lu}}]++|(?<![.?])\p{{Lu}})*+"
_PLAIN, _ROW_PLAIN = (regex.compile(_RUN.format(marks)) for marks in (_MARKS, _MARKS + " "))


class Rules(dict[str, list[tuple[Any, Action]]]):
    """By the character or the place at which they start."""

    @classmethod
    def of(cls, *tables: "Rules") -> "Rules":
        rules = cls()
        for table in tables:
            for start, found in table.items():
                rules.setdefault(start, []).extend(found)
        return rules

    def on(self, starts: str, pattern: str) -> Callable[[Action], Action]:
        """The rule takes its whole match, or all before the group `next`.

        It returns False to decline, or a position to take the text up to there. A pattern must end
        on a character that settles it, so that more text cannot change its match.
        """

        def register(action: Action) -> Action:
            for start in [starts] if starts in (LINE_START, AFTER_STOP) else starts:
                self.setdefault(start, []).append((regex.compile(pattern, regex.DOTALL), action))
            return action

        return register


class Scanner:
    """Its public fields are the state that rules share."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._depth = 0
        self._report: Callable[[str, str], None] | None = None
        self.out = PlainText()
        self.held = ""
        self.before = "\n"  # The character before what is held.
        self.is_line_start = True
        self.line_kind = ""
        self.closer: Any = None  # All is skipped up to this.
        self.is_in_code = False
        self.next_numbers = {1}  # That would go on a list. Any other number is a word.
        self.prosody = ProsodyStack()

    def report_to(self, report: Callable[[str, str], None]) -> None:
        """It is told of each stretch of the text in turn, and of what was written for that."""
        self._report, self.out.copy = report, []

    def push(self, text: str) -> None:
        # Most messages are a word in the middle of a line.
        is_midway = not (self.held or self.closer or self.is_line_start or self.line_kind)
        if is_midway and not text[:1].isupper() and _PLAIN.fullmatch(text):
            self.out.write(text)
            self.before = text[-1]
            self._tell(text, 0, len(text))
        else:
            self.held += text
            self._scan()

    def flush(self, waiting: Any) -> None:
        """Takes the text as whole, up to any markup that the pattern `waiting` matches."""
        if self.held and not (waiting and self.closer):
            self.held += END
            self._scan(waiting)
            self.held = self.held.removesuffix(END) if waiting else ""

    def _scan(self, waiting: Any = None) -> None:
        whole, at = self.held, 0
        unended = whole.removesuffix(END)
        while at < len(unended):
            text = unended if waiting and (self.closer or waiting.match(unended, at)) else whole
            if self.closer:
                if not (closed := self.closer.search(text, at, partial=True)) or closed.partial:
                    end = max(closed.start() if closed else len(text), len(text) - MAX_HELD_CHARS)
                    self._tell(text, at, end)
                    at = end
                    break
                end = self._close(closed)
            elif (found := self._step(text, at)) is not None:
                end = found
            else:
                break
            if end > at:
                self._tell(text, at, end)
                at, self.before = end, text[end - 1]
        self.held = whole[at:]

    def _tell(self, text: str, start: int, end: int) -> None:
        if self._report and self.out.copy is not None:
            self._report(text[start:end], "".join(self.out.copy))
            self.out.copy.clear()

    def _close(self, match: Match) -> int:
        """A fence that names a language opens a block within the block."""
        self._depth += 1 if match.lastgroup == "inner" else -1
        if self._depth < 0:
            self.closer, self._depth = None, 0
        return int(match.start("next") if match.lastgroup == "next" else match.end())

    def _step(self, text: str, at: int) -> int | None:
        """Where the next step starts. None if that takes more text."""
        if self.is_line_start:
            end = self._apply(LINE_START, text, at)
            self.is_line_start &= end != at
            return end
        is_joined = text[at].isupper() and self.out.line.endswith((".", "!", "?"))
        if is_joined and self._apply(AFTER_STOP, text, at) is None:
            return None
        if plain := (_ROW_PLAIN if self.line_kind == "row" else _PLAIN).match(text, at):
            self.out.write(plain[0])
            return int(plain.end())
        end = self._apply(text[at], text, at)
        if end == at:
            self.out.write(text[at])
            return at + 1
        return end

    def _apply(self, start: str, text: str, at: int) -> int | None:
        limit = at + MAX_HELD_CHARS
        may_grow = text[-1] != END and len(text) < limit
        for pattern, action in self._rules.get(start, ()):
            if not (match := pattern.match(text, at, limit, partial=may_grow)):
                continue
            if match.partial:
                return None
            if (taken := action(self, match)) is None or taken is True:
                return int(match.start("next") if "next" in pattern.groupindex else match.end())
            if taken is not False:
                return taken
        return at
