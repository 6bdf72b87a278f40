"""Tells when text is in a writing system that a model never learned."""

import regex

_LETTER = regex.compile(r"\p{L}")


def is_mostly_outside(text: str, scripts: tuple[str, ...]) -> bool:
    """`scripts` are Unicode script names, such as "Latin"."""
    letters = "".join(_LETTER.findall(text))
    known = regex.findall("[" + "".join(rf"\p{{scx={name}}}" for name in scripts) + "]", letters)
    return 2 * len(known) < len(letters)
