"""Matching for patterns that are written where they are used."""

from functools import cache

import regex

# The library's own cache costs more than most of these matches.
_compile = cache(regex.compile)


def fullmatch(pattern: str, text: str) -> regex.Match[str] | None:
    return _compile(pattern).fullmatch(text)
