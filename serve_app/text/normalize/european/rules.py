"""Chooses the rule that reads a token."""

import unicodedata
from functools import cache

import regex

from serve_app.text.normalize.addresses import ADDRESS
from serve_app.text.normalize.european import (
    abbreviations,
    amounts,
    calendar,
    clock,
    codes,
    numbers,
    ordinals,
    ratios,
    sums,
)
from serve_app.text.normalize.european.spot import Readings, Spot, Unsure, taking
from serve_app.text.normalize.european.tables import LOCALES
from serve_app.text.normalize.european.tables.locale import Locale
from serve_app.text.normalize.tokens import Token
from serve_app.text.normalize.window import Window

_DIGIT = regex.compile(r"[0-9]")
_RAISED = regex.compile(r"[ᵉʳᵐ]+")
_LABELLED = regex.compile(r"([nN]\.?°|§)(\d.*)")
_COUNTRY_ADDRESS = regex.compile(
    r"(?:[a-z0-9-]{2,}\.)+(?:es|mx|ar|cl|pe|br|pt|it|at|ch|be)(?:/\S*)?"
)
_COMPOUND = regex.compile(r"([1-9]\d{0,3})(er|fach|mal|-\p{L}\p{Ll}{2,}[\p{L}-]*)")
_TOWN = regex.compile(r"(\p{Lu}\p{Ll}+(?:-\p{L}+)*)[/-]([A-Z]{2})")
_PERIODS = ("día", "dia", "jour", "giorno", "tag", "mes", "mês", "mois", "mese", "monat")
_SIGNS = {"+": "+", "&": "and", "=": "equals", "#": "#"}


class European:
    def __init__(self, tag: str) -> None:
        self._named, *rest = tag.lower().replace("_", "-").split("-")
        self._regional = next(filter(None, (LOCALES.get(f"{self._named}-{r}") for r in rest)), None)

    def is_abbreviation(self, token: Token) -> bool:
        """Whether its sentence goes on, in a language that was named."""
        locale = LOCALES.get(self._named)
        return bool(locale and token.core + token.trail in locale.openers)

    def read(self, window: Window, language: str) -> list[str]:
        locale = self._regional or LOCALES[language]
        token = window.at(0)
        core = token.core
        is_plain = core.isalpha() and "." not in token.trail and core[0] not in "IVX"
        if is_plain and core not in _attention(locale) and not codes.is_airline(window, locale):
            return [_as_written(token)]
        elided = match[0] if "'" in core and (match := abbreviations.ELIDED.match(core)) else ""
        try:
            said = _read(window, locale, core[len(elided) :], elided.lower())
        except Unsure as unsure:
            return [_as_written(window.at(index)) for index in range(unsure.num_tokens)]
        except (ValueError, LookupError):  # Better one word unread than a stream lost.
            said = None
        return [elided + said[0], *said[1:]] if said else [_as_written(window.at(0))]


@cache
def _attention(locale: Locale) -> frozenset[str]:
    """The words that a rule may change even without a dot."""
    keys = locale.abbreviations | locale.openers | locale.before_number | locale.currencies
    return frozenset(key.split()[0] for key in keys) | {"x", "Me"}


def _as_written(token: Token) -> str:
    """With its own digits, which the reader has folded."""
    is_same = token.core in token.written
    return token.core if is_same else Token.of(token.written, "").core


def _read(window: Window, locale: Locale, core: str, elided: str) -> Readings:
    if said := codes.read_flight(Spot(window, locale, core, "")):
        return said
    if found := abbreviations.find(window, 0, locale):
        is_first = core[0].isupper() and not window.behind
        text = found.said[0].upper() + found.said[1:] if is_first else found.said
        return taking(found.num_tokens, text)
    is_special = core in locale.currencies or core.lower() in locale.short_months
    if core.isalpha() and not is_special and core[0] not in "IVXx":
        return None
    previous = window.at(-1)
    before = elided or (previous.key.rpartition("'")[2] if previous.trail in ("", ".") else "")
    core = _RAISED.sub(lambda match: unicodedata.normalize("NFKC", match[0]), core)
    spot = Spot(window, locale, core, before)
    if ADDRESS.fullmatch(core) or _COUNTRY_ADDRESS.fullmatch(core):
        return [codes.read_address(core, locale)]
    if not _DIGIT.search(core):
        return ordinals.read_roman(spot) or sums.read_operator(spot) or _sign(spot) or _month(spot)
    if match := _LABELLED.fullmatch(core):
        label = (locale.openers | locale.before_number).get(match[1], match[1])
        said = _number(Spot(window, locale, match[2], "n°"))
        return [f"{label} {said[0]}", *said[1:]] if said else None
    return _number(spot)


def _number(spot: Spot) -> Readings:
    if spot.core.isdigit() and spot.after().core in spot.locale.fractions:
        raise Unsure(2)  # A mixed number.
    said = ratios.read_fraction(spot) or sums.read_multiple(spot) or codes.read_version(spot)
    said = said or ordinals.read_ordinal(spot) or calendar.read_date(spot)
    said = said or clock.read_time(spot) or sums.read_joined(spot) or ratios.read_score(spot)
    said = said or ratios.read_ratio(spot) or codes.read_digits(spot) or ratios.read_times(spot)
    said = said or codes.read_numbered(spot)
    return said or amounts.read_amount(spot) or _german_compound(spot) or codes.read_mixed(spot)


def _sign(spot: Spot) -> Readings:
    window, locale = spot.window, spot.locale
    if amounts.is_currency(spot.core, locale):
        return amounts.read_amount(spot)
    if spot.core in _SIGNS:
        return [locale.marks[_SIGNS[spot.core]]]
    is_after_number = _DIGIT.search(window.at(-1).core) and not window.at(-1).trail.strip(".")
    if spot.core == "×" or (
        spot.core == "x" and is_after_number and spot.after().core[:1].isdigit()
    ):
        return [sums.read_cross(spot)]
    if (town := _TOWN.fullmatch(spot.core)) and town[2] in locale.states:
        return [f"{town[1]}, {locale.states[town[2]]}"]
    word, _, period = spot.core.partition("/")
    if word.isalpha() and period.lower() in _PERIODS and is_after_number:
        return [f"{word} {amounts.per(period, locale)}"]
    if spot.core == "-" and is_after_number and spot.after().core[:1].isdigit():
        # Times and days. Between plain numbers it may be a minus or a pause.
        is_range = regex.search(r"\d[:h]", window.at(-1).core) or window.at(-1).trail
        return [locale.marks["to"]] if is_range else None
    return None


def _month(spot: Spot) -> Readings:
    month = spot.locale.short_months.get(spot.core.lower())
    is_dated = spot.window.at(-2 if spot.before == "de" else -1).core[:1].isdigit()
    return [month] if month and is_dated and spot.window.at(0).trail[:1] == "." else None


def _german_compound(spot: Spot) -> Readings:
    """Such as "14-tägig" and "1990er"."""
    if spot.language != "de" or not (match := _COMPOUND.fullmatch(spot.core)):
        return None
    value = int(match[1])
    if match[2] == "er":
        return [numbers.year(value, spot.locale) + "er"]
    rest = match[2] if match[2][1:2].isupper() else match[2].lstrip("-")
    return [numbers.cardinal(value, spot.locale, "n") + rest]


def preload() -> None:
    for locale in LOCALES.values():
        numbers.cardinal(1, locale)
