"""Breaks up the runs that overflow espeak's fixed buffers. Ordinary text has none.

Runs are counted from the left, so more text never moves a break.
"""

import regex

from serve_app.text.chunks import IPA_END, IPA_START

# It joins "a.b.c." in 160 bytes, unchecked, even across spaces and marks. A letter takes up to 4.
_MAX_DOTS = 16
_DOTS_OR_WORD = regex.compile(r"(?P<word>\p{LC}{2}|[0-9])|(?<=\p{LC})\. |(?P<dots>\.+)")
# It stacks the suffixes of "s's's" in 200 bytes, unchecked. These scripts it splits by itself.
_LONG_WORD = regex.compile(
    r"[^\s\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{64}(?=[\p{L}\p{M}\p{N}'’])"
)
_NOT_PLAIN = regex.compile(rf"[^\p{{L}}\p{{M}}\p{{N}},.!?{IPA_START}{IPA_END}]|[,.!?](?=\S)")


def plain(text: str) -> str:
    """Only the words and their stops, for a text that espeak has failed on in some other way."""
    return str(_NOT_PLAIN.sub(" ", text))


def bound(text: str) -> str:
    num_dots = 0

    def count(match: regex.Match[str]) -> str:
        nonlocal num_dots
        num_dots = 0 if match["word"] else num_dots + bool(match["dots"])
        if num_dots < _MAX_DOTS:
            return str(match[0])
        num_dots = 0
        return " "

    if text.count(".") >= _MAX_DOTS:
        text = _DOTS_OR_WORD.sub(count, text)
    return str(_LONG_WORD.sub(r"\g<0> ", text))
