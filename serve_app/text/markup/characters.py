"""Evens out white space, and removes the characters that have no sound."""

import html

import regex

GAP = "\x01"  # Where something was removed: a space between two words, and else nothing.
YES, NO = "\x02", "\x03"  # A tick and a cross: gaps, except in a table.

_LINE_END = regex.compile(r"\r\n?|[\x85\u2028]")
_PARAGRAPH_END = regex.compile(r"[\f\u2029]")
_SPACE = regex.compile(r"[\t\v\p{Zs}]")
# Joiners are spelling in these scripts.
_STRAY_JOINER = regex.compile(
    r"(?<![\p{Arabic}\p{Devanagari}\p{Bengali}\p{Malayalam}\p{Sinhala}\p{Kannada}\p{Telugu}])"
    r"[\u200c\u200d]"
)
_SILENT = regex.compile(
    r"[[\p{Cc}\p{Cf}\p{Cs}\p{Co}\p{Default_Ignorable_Code_Point}\u20e3\ufffc\ufffd™®]"
    r"--[\n\x1b\u200c\u200d]]",
    regex.V1,
)
_PICTURE = regex.compile(
    r"[[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}"
    r"\p{Box_Drawing}\p{Block_Elements}\p{Dingbats}\p{Miscellaneous_Symbols}]--[©‼⁉♭♯\p{N}]]",
    regex.V1,
)
_UNREAD = regex.compile(r"\p{Cc}")
_ANSWERS = str.maketrans(dict.fromkeys("✅✓✔☑", YES) | dict.fromkeys("❌❎✗✘✖☒🚫", NO))


class Characters:
    def __init__(self) -> None:
        self._last = " "

    def push(self, text: str) -> str:
        last, self._last = self._last, text[-1:] or self._last
        if text.isascii() and text.isprintable():
            return text
        if last == "\r":
            text = text.removeprefix("\n")
        text = _PARAGRAPH_END.sub("\n\n", _LINE_END.sub("\n", text))
        if "\u200c" in text or "\u200d" in text:
            before = last if last.isprintable() else " "
            text = _STRAY_JOINER.sub("", before + text)[1:]
        text = _SILENT.sub("", _SPACE.sub(" ", text))
        return str(_PICTURE.sub(lambda picture: _ANSWERS.get(ord(picture[0]), GAP), text))


def literal(text: str) -> str:
    """Text that no rule will see, on one line and with its entities as characters."""
    return str(_UNREAD.sub(" ", Characters().push(html.unescape(text))))
