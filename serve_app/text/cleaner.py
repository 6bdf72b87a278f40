"""Removes Markdown and tags from arriving text, the same way however it was split.

Markdown parsers need a whole block before they give any of it, which speech cannot wait for.
"""

from collections.abc import Callable, Iterable
from functools import cache

import regex

from serve_app.text.markup import elements, formulas, joints, markdown, notes, sounds, speech
from serve_app.text.markup.characters import NO, YES, Characters
from serve_app.text.markup.plain import Piece
from serve_app.text.markup.scanner import MAX_HELD_CHARS, Rules, Scanner

__all__ = ["MAX_HELD_CHARS", "Cleaner", "clean"]

_CLOSING_MARKS = "*_`!\n " + YES + NO
_ENTITIES = ["amp", "lt", "gt", "quot", "apos", "nbsp", "ndash", "mdash", "hellip", "deg", "euro"]
_ENTITIES += ["pound", "times", "minus", "copy", "lsquo", "rsquo", "ldquo", "rdquo"]


def _starts(names: Iterable[str], shortest: int) -> str:
    return "|".join(name[:end] for name in sorted(names) for end in range(shortest, len(name) + 1))


_TAG_NAME = rf"(?:/ ?[\w:-]*+|[A-Za-z][\w:-]*+| (?:{_starts(speech.NAMES, 2)})\b)"
_OPEN_PAIR = r"""\s++[\w:-]*+\s*+(?:= *+(?:\\?"[^"]*+|'[^']*+|“[^”]*+|\\)?)?"""
_OPEN_TAG = regex.compile(
    rf"<(?: ?|{_TAG_NAME}{speech.PAIRS}(?:{_OPEN_PAIR})?[/\\]?)\Z"
    r"|<(?:sup>|https?:)[^>]*+\Z|<[!|?]|<<(?![ \d])|<(?i:spell|say-as|phoneme|sub)\b"
    # The word after one of these tells a block from a mention.
    rf"|<(?:{'|'.join(sorted(elements.UNSPOKEN))})>(?: \w*+)?\Z"
    # Not any letters after "&": "Q&A" is whole.
    rf"|&(?:{_starts(_ENTITIES, 1)}|#x?[0-9A-Fa-f]*+)?\Z|``?\Z"
)
_OPEN_MARKUP = regex.compile(rf"{_OPEN_TAG.pattern}|[\]`]|\[[\d, –-]++\]\([^)]*+\Z")


@cache
def _rules(tags: frozenset[str]) -> Rules:
    """The first rule that takes a match wins."""
    kinds = speech, notes, elements, formulas, markdown, joints
    return Rules.of(sounds.rules_for(tags), *(kind.RULES for kind in kinds))


class Cleaner:
    def __init__(self, tags: frozenset[str] = frozenset()) -> None:
        """`tags` are the words that stay in their [brackets], for the model."""
        self._characters, self._scanner = Characters(), Scanner(_rules(tags))

    @property
    def is_skipping(self) -> bool:
        return self._scanner.closer is not None

    @property
    def may_change(self) -> bool:
        """Whether it holds something other than the marks that close emphasis or a line."""
        held, before = self._scanner.held, self._scanner.before
        may_negate = held == "!" and before in " ("
        return (may_negate or bool(held.strip(_CLOSING_MARKS))) and not self.is_skipping

    def report_to(self, report: Callable[[str, str], None]) -> None:
        """See `Scanner.report_to`."""
        self._scanner.report_to(report)

    def push(self, text: str) -> list[Piece]:
        self._scanner.push(self._characters.push(text))
        return self._scanner.out.take()

    def flush(self, may_go_on: bool = False, is_last: bool = True) -> list[Piece]:
        """With `may_go_on` the writer has only paused, perhaps inside a tag, a link or a fence.

        Unless it `is_last`, a tag waits for its end: some clients flush after every message.
        """
        scanner = self._scanner
        scanner.flush(_OPEN_MARKUP if may_go_on else None if is_last else _OPEN_TAG)
        # Clients that send a sentence at a time leave out the line ends.
        scanner.is_line_start |= (
            not (may_go_on or scanner.held) and scanner.before in ".!?:。！？："
        )
        return scanner.out.take()


def clean(text: str) -> str:
    """A whole text for the reader, without its pauses."""
    cleaner = Cleaner()
    return "".join(
        piece for piece in cleaner.push(text) + cleaner.flush() if isinstance(piece, str)
    )
