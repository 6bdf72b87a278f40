"""Chooses the rule that reads a token."""

import unicodedata

import regex

from serve_app.text.normalize.addresses import ADDRESS
from serve_app.text.normalize.european import (
    abbreviations,
    agreement,
    amounts,
    calendar,
    clock,
    codes,
    numbers,
    ordinals,
)
from serve_app.text.normalize.european.spot import Readings, Spot, Unsure, taking
from serve_app.text.normalize.european.tables import LOCALES
from serve_app.text.normalize.european.tables.locale import Locale
from serve_app.text.normalize.tokens import Token
from serve_app.text.normalize.window import Window

_DIGIT = regex.compile(r"[0-9]")
_ELIDED = regex.compile(r"(?i)(?:l|d|all|dell|dall|nell|sull|qu|jusqu)'(?=.)")
_RAISED = regex.compile(r"[ᵉʳᵐ]+")
_LABELLED = regex.compile(r"([nN]\.?°|§)(\d.*)")
_COUNTRY_ADDRESS = regex.compile(
    r"(?:[a-z0-9-]{2,}\.)+(?:es|mx|ar|cl|pe|br|pt|it|at|ch|be)(?:/\S*)?"
)
_FRACTION = regex.compile(r"([1-9]\d{0,2}|0)/([1-9]\d{0,2})")
_TIMES = regex.compile(r"(\d\d?)[x×]")
_OUT_OF = {"es": "sobre", "fr": "sur", "de": "von", "pt": "por", "it": "su"}
_SIGNS = {"+": "+", "&": "and", "=": "equals", "×": "times", "#": "#"}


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
        core = window.at(0).core
        elided = match[0] if "'" in core and (match := _ELIDED.match(core)) else ""
        try:
            said = _read(window, locale, core[len(elided) :], elided.lower())
        except Unsure as unsure:
            return [_as_written(window.at(index)) for index in range(unsure.num_tokens)]
        except (ValueError, LookupError):  # Better one word unread than a stream lost.
            said = None
        return [elided + said[0], *said[1:]] if said else [_as_written(window.at(0))]


def _as_written(token: Token) -> str:
    return token.core if token.written.isascii() else Token.of(token.written, "").core


def _read(window: Window, locale: Locale, core: str, elided: str) -> Readings:
    if found := abbreviations.find(window, 0, locale, core):
        is_first = core[0].isupper() and not window.behind
        said = [found.said[0].upper() + found.said[1:] if is_first else found.said]
        return taking(found.num_tokens, *said)
    is_special = core in locale.currencies or core.lower() in locale.short_months
    if core.isalpha() and not is_special and core[0] not in "IVX":
        return None
    previous = window.at(-1)
    before = elided or (previous.key.rpartition("'")[2] if previous.trail in ("", ".") else "")
    core = _RAISED.sub(lambda match: unicodedata.normalize("NFKC", match[0]), core)
    spot = Spot(window, locale, core, before)
    if ADDRESS.fullmatch(core) or _COUNTRY_ADDRESS.fullmatch(core):
        return [codes.read_address(core, locale)]
    if not _DIGIT.search(core):
        return ordinals.read_roman(spot) or _sign(spot) or _month(spot)
    if match := _LABELLED.fullmatch(core):
        label = (locale.openers | locale.before_number).get(match[1], match[1])
        said = _number(Spot(window, locale, match[2], "n°"))
        return [f"{label} {said[0]}", *said[1:]] if said else None
    return _number(spot)


def _number(spot: Spot) -> Readings:
    said = ordinals.read_ordinal(spot) or calendar.read_date(spot) or clock.read_time(spot)
    said = said or _fraction(spot) or codes.read_digits(spot) or _times(spot)
    return said or amounts.read_amount(spot) or codes.read_mixed(spot)


def _sign(spot: Spot) -> Readings:
    window, locale = spot.window, spot.locale
    if spot.core in locale.currencies or spot.core == "$":
        return amounts.read_amount(spot)
    if spot.core in _SIGNS:
        return [locale.marks[_SIGNS[spot.core]]]
    is_after_number = _DIGIT.search(window.at(-1).core) and not window.at(-1).trail.strip(".")
    if spot.core == "-" and is_after_number and spot.after().core[:1].isdigit():
        # Times and days. Between plain numbers it may be a minus or a pause.
        is_range = regex.search(r"\d[:h]", window.at(-1).core) or window.at(-1).trail
        return [locale.marks["to"]] if is_range else None
    return None


def _month(spot: Spot) -> Readings:
    month = spot.locale.short_months.get(spot.core.lower())
    is_dated = spot.before == "de" and spot.window.at(-2).core.isdigit()
    return [month] if month and is_dated and spot.window.at(0).trail[:1] == "." else None


def _times(spot: Spot) -> Readings:
    if spot.language != "de" or not (match := _TIMES.fullmatch(spot.core)):
        return None
    return [numbers.cardinal(int(match[1]), spot.locale, "n") + "mal"]


def _fraction(spot: Spot) -> Readings:
    locale = spot.locale
    if not (match := _FRACTION.fullmatch(spot.core)):
        return None
    if not (said := locale.fractions.get(spot.core)):
        top, bottom = (numbers.cardinal(int(part), locale) for part in match.groups())
        is_rating = int(match[1]) <= int(match[2]) and match[2] in ("5", "10", "20", "100")
        is_pressure = int(match[1]) > int(match[2]) >= 40
        if not (is_rating or is_pressure):
            raise Unsure
        link = {("de", False): "zu", ("pt", True): "de"}.get((spot.language, is_rating))
        unit = locale.units["mmHg"].many if spot.after().core == "mmHg" else ""
        return taking(1 + bool(unit), top, link or _OUT_OF[spot.language], bottom, unit)
    if spot.before.isdigit():  # A mixed number.
        raise Unsure
    after = spot.after()
    unit = locale.units.get(after.core)
    if not unit and not spot.is_noun(after):
        return [said]
    noun = unit.one if unit else after.core
    if spot.core != "1/2":
        return taking(2, said, agreement.of(noun, locale), noun)
    gender = unit.gender if unit else agreement.gender_of(noun, locale)
    if gender not in locale.halves:
        raise Unsure
    return taking(2, locale.halves[gender], noun)


def preload() -> None:
    for locale in LOCALES.values():
        numbers.cardinal(1, locale)
