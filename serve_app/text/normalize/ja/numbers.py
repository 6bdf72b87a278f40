"""Japanese numbers in kanji, from CLDR's rules. The model picks each counter's sound."""

from functools import cache, lru_cache
from typing import Any

import regex

_MAX_CARDINAL_DIGITS = 15  # The rules overflow near 10**16.
_SIGNS = {"-": "マイナス", "+": "プラス"}
# CLDR leaves out a 一 that speakers say: 一万一千 and 一千万.
_BARE_THOUSAND = regex.compile(r"(?<=[万億兆])(?=千)|^(?=千[万億兆])")


@cache
def _engine() -> Any:
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language("ja")


@lru_cache(maxsize=4096)
def _spell(value: int) -> str:
    said = _engine().format_number(value, ruleset_names=["spellout-cardinal"]).text
    return str(_BARE_THOUSAND.sub("一", said))


def digits(text: str) -> str:
    return "".join(_spell(int(c)) if c != "0" else "ゼロ" for c in text if "0" <= c <= "9")


def cardinal(text: str) -> str:
    bare = text.replace(",", "")
    if len(bare) > _MAX_CARDINAL_DIGITS:
        return digits(bare)
    return _spell(int(bare)) if int(bare) else "零"


def number(text: str) -> str:
    """A signed cardinal or decimal."""
    if text[0] in _SIGNS:
        return _SIGNS[text[0]] + number(text[1:])
    whole, _, decimals = text.partition(".")
    if decimals:
        return f"{cardinal(whole)}点{digits(decimals)}"
    return digits(whole) if whole[0] == "0" else cardinal(whole)
