"""Written numbers, and their words by CLDR's rules."""

from dataclasses import dataclass
from functools import cache, lru_cache

import regex
from unicode_rbnf import RbnfEngine

from serve_app.text.normalize.european.spot import Unsure
from serve_app.text.normalize.european.tables.locale import Locale

NUMBER = r"[0-9]+(?:[.,'][0-9]+)*"
_GROUPED = regex.compile(r"([1-9]\d{0,2}(?:([.,' ])\d{3})(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?")
_PLAIN = regex.compile(r"(\d+)(?:([.,])(\d+))?")
_HUNDREDS = regex.compile(r"ientos(?!.*mill)")
_MAX_DIGITS = 12
_MAX_ORDINAL = 1000  # The library's Italian ordinals go wrong further up.
_GENDERS = {"m": "masculine", "f": "feminine", "n": "neuter"}


@dataclass(frozen=True, slots=True)
class Number:
    whole: int
    mark: str = ""
    decimals: str = ""

    @property
    def is_one(self) -> bool:
        return self.whole == 1 and not self.decimals


def parse(text: str, locale: Locale) -> Number:
    """Only one mark before three digits, as in "1.250", depends on the region."""
    grouped, plain = _GROUPED.fullmatch(text), _PLAIN.fullmatch(text)
    if grouped and plain and plain[2] != locale.thousands:
        if plain[2] != locale.decimal or plain[3] == "000":  # "1,000" is foreign, not exact.
            raise Unsure
        grouped = None
    if grouped:
        whole, mark, decimals = grouped[1].replace(grouped[2], ""), grouped[3], grouped[4]
    elif plain:
        whole, mark, decimals = plain.groups()
    else:
        raise Unsure
    if len(whole) > _MAX_DIGITS:
        raise Unsure
    return Number(int(whole), mark or "", decimals or "")


@cache
def _engine(rules: str) -> RbnfEngine:
    return RbnfEngine.for_language(rules)


@lru_cache(maxsize=4096)
def spell(value: int, locale: Locale, ruleset: str = "numbering") -> str:
    parts = _engine(locale.rules).iter_format_number(value, f"spellout-{ruleset}")
    said = "".join(parts).replace("\xad", "")
    for wrong, right in locale.respellings.items():
        said = said.replace(wrong, right)
    return said


def cardinal(value: int, locale: Locale, gender: str = "") -> str:
    """With no gender, as in counting."""
    if not gender or (locale.language in ("de", "it") and value != 1):
        return spell(value, locale)
    if locale.language == "es" and gender == "f":
        # CLDR leaves the hundreds of thousands masculine.
        return str(_HUNDREDS.sub("ientas", spell(value, locale, "cardinal-feminine")))
    return spell(value, locale, f"cardinal-{_GENDERS[gender]}")


def ordinal(value: int, locale: Locale, gender: str = "m", is_before_noun: bool = False) -> str:
    if not 0 < value <= _MAX_ORDINAL:
        raise Unsure
    if locale.language == "de":
        return spell(value, locale, "ordinal")
    if locale.language == "fr" and value > 1:
        return spell(value, locale, "ordinal-masculine")
    is_short = is_before_noun and locale.language == "es" and gender == "m"
    return spell(value, locale, f"ordinal-{_GENDERS[gender]}{'-adjective' * is_short}")


def digits(text: str, locale: Locale) -> str:
    return " ".join(spell(int(digit), locale) for digit in text)


def padded(text: str, locale: Locale) -> str:
    """As one number, after its leading zeros."""
    rest = text.lstrip("0")
    zeros = digits(text[: len(text) - len(rest)], locale)
    return f"{zeros} {spell(int(rest), locale) if rest else ''}".strip()


def year(value: int, locale: Locale) -> str:
    return spell(value, locale, "numbering-year" if locale.language == "de" else "numbering")


def say(number: Number, locale: Locale, gender: str = "") -> str:
    if not number.decimals:
        return cardinal(number.whole, locale, gender)
    whole = cardinal(number.whole, locale, gender if locale.language in ("fr", "pt") else "")
    is_spelt = locale.language == "de" or len(number.decimals) > 3
    mark = locale.marks["," if locale.language in ("de", "fr") else number.mark]
    return f"{whole} {mark} {(digits if is_spelt else padded)(number.decimals, locale)}"
