"""Dates."""

import regex

from serve_app.text.normalize.european import agreement, numbers
from serve_app.text.normalize.european.spot import Readings, Spot, Unsure, taking
from serve_app.text.normalize.european.tables.locale import Locale
from serve_app.text.normalize.tokens import Token

_FULL = regex.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)")
_ISO = regex.compile(r"(\d{4})([/-])(\d\d)\2(\d\d)")
_NAMED = regex.compile(r"(\d\d?)[/-](\p{L}{3,10})(?:[/-](\d{4}|\d\d))?")
_SHORT = regex.compile(r"(\d\d?)([./])(\d\d?)")
_MONTH_YEAR = regex.compile(r"(0[1-9]|1[0-2])/(20\d\d)")
_DAY = regex.compile(r"0?[1-9]|[12]\d|3[01]")


def month_of(token: Token, locale: Locale) -> str | None:
    is_whole = token.key in locale.months or token.core in locale.months
    return token.core if is_whole else locale.short_months.get(token.key)


def is_short_date(text: str) -> bool:
    match = _SHORT.fullmatch(text)
    return bool(match and 1 <= int(match[1]) <= 31 and 1 <= int(match[3]) <= 12)


def read_date(spot: Spot) -> Readings:
    core, locale = spot.core, spot.locale
    if match := _ISO.fullmatch(core):
        return _date(spot, int(match[4]), int(match[3]), match[1])
    if match := _FULL.fullmatch(core):
        return _either_order(spot, int(match[1]), int(match[3]), match[4])
    if match := _NAMED.fullmatch(core):
        name = locale.short_months.get(match[2].lower(), match[2].lower())
        if name in locale.months:
            return _date(spot, int(match[1]), locale.months.index(name) + 1, match[3] or "")
    if match := _MONTH_YEAR.fullmatch(core):
        return taking(1, locale.months[int(match[1]) - 1], _of(locale), _year(match[2], locale))
    if (match := _SHORT.fullmatch(core)) and _is_date(spot, match):
        return _either_order(spot, int(match[1]), int(match[3]), "")
    if locale.language == "de" or not _DAY.fullmatch(core) or agreement.is_label(spot):
        return None
    after = spot.after()
    if month := month_of(after, locale):
        return taking(2, _day(spot, int(core)), _of(locale), month)
    if int(core) == 1 and after.key == _of(locale) and month_of(spot.after(1), locale):
        return [_day(spot, 1)]
    return None


def _is_date(spot: Spot, match: regex.Match[str]) -> bool:
    is_cued = spot.window.at(-1).key.split("-")[0] in spot.locale.before_date
    if match[2] == ".":
        is_dotted = spot.language == "de" and spot.window.at(0).trail[:1] == "."
        return is_dotted and (is_cued or len(spot.core) == 5)
    is_padded = match[1][0] == "0" or match[3][0] == "0"
    is_long = len(spot.core) == 5 and int(match[1]) > 12  # No rating or fraction looks so.
    return is_padded or is_long or (is_cued and spot.core not in spot.locale.fractions)


def _either_order(spot: Spot, day: int, month: int, year: str) -> Readings:
    if not spot.locale.is_day_first and day <= 12 and day != month:
        if month <= 12:
            raise Unsure
        day, month = month, day
    return _date(spot, day, month, year)


def _date(spot: Spot, day: int, month: int, year: str) -> Readings:
    if not (1 <= day <= 31 and 1 <= month <= 12):
        return None
    locale = spot.locale
    said = [_day(spot, day), _of(locale), locale.months[month - 1]]
    return taking(1, *said, *((_of(locale), _year(year, locale)) if year else ()))


def _of(locale: Locale) -> str:
    return "de" if locale.language in ("es", "pt") else ""


def _year(text: str, locale: Locale) -> str:
    return numbers.padded(text, locale) if text[0] == "0" else numbers.year(int(text), locale)


def _day(spot: Spot, day: int) -> str:
    locale = spot.locale
    if locale.language == "de":
        return numbers.ordinal(day, locale) + agreement.german_ending(spot, "")
    is_ordinal = day == 1 and locale.says_first_day
    return numbers.ordinal(1, locale) if is_ordinal else numbers.cardinal(day, locale)
