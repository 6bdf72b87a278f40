"""Days, months and dates that are written over several words, or without a year."""

import regex

from serve_app.text.normalize.boundaries import words
from serve_app.text.normalize.en.calendar import date, month_name
from serve_app.text.normalize.en.numbers import cardinal, ordinal, pair, year
from serve_app.text.normalize.en.patterns import fullmatch
from serve_app.text.normalize.en.rules.context import (
    Readings,
    cased,
    follows,
    is_counted,
    is_month,
    is_numeric,
)
from serve_app.text.normalize.en.tables import DAYS, MONTHS
from serve_app.text.normalize.tokens import Token
from serve_app.text.normalize.window import Window

WORDS = cased(key for key, name in MONTHS.items() if key != name.lower()) | frozenset(DAYS)
DAY = regex.compile(r"(?i)(0?[1-9]|[12]\d|3[01])(?:st|nd|rd|th)?")
DAY_RANGE = regex.compile(rf"{DAY.pattern}(?:[-~]{DAY.pattern})?")
_WEEKDAYS = frozenset(day.lower() for day in (*DAYS, *DAYS.values()))
_BEFORE_DATE = words("on by due until till before after dated starting effective since") | _WEEKDAYS
_NEAR_DATE = words("date appointment scheduled rescheduled booked delivery arrives birthday from")
_NEAR_DATE |= words("placed shipped ordered delivered posted paid ends starts renews deadline dob")
_EXPIRY = words("exp expires expire expiry expiration expiring expired thru valid")
_CARDS = words("card visa mastercard amex debit credit ending")
_OFFERS = words("offer coupon trial promo promotion points rewards bonus code deal rate hold")
_JOINTS = words("to and or through thru until - &")
_BEFORE_DAY_NAME = words("on every next this last until by closed open through thru")
_BEFORE_MONTH_NAME = words("in since until early late mid next last of through")
# Also ordinary words, or names.
_UNSURE = words("Sat Sun Wed Mon Thu Jan Mar Jun Jul")


def numeric(window: Window, is_day_first: bool) -> Readings:
    """Two numbers with a slash: a day of the year, or the month when a card expires."""
    core, before = window.at(0).core, window.at(-1)
    if match := fullmatch(r"(\d\d?/\d\d?)-(\d\d?/\d\d?)", core):
        if fullmatch(r"[1-3]/[2-48]-[1-7]/[2-48]", core):
            return None
        ends = [_day_of_year(end, is_day_first) for end in match.groups()]
        return [f"{ends[0]} to {ends[1]}"] if all(ends) else None
    if not (match := fullmatch(r"(\d\d?)/(\d\d?|(?:19|20)\d\d)", core)):
        return None
    first, second = match.groups()
    month = month_name(first)
    if len(second) == 4:
        return [f"{month} {year(second)}"] if month and before.core else None
    if month and int(second) > 19 and follows(window, _EXPIRY, 8):
        subject = next((key for key in window.keys_behind(12) if key in _CARDS | _OFFERS), "")
        if subject in _CARDS or int(second) > 31:
            return [f"{month} {year('20' + second)}"]
        return [f"{pair(first) if len(first) == 2 else cardinal(first)} {pair(second)}"]
    is_padded = first[0] == "0" or second[0] == "0"
    is_continued = before.key in _JOINTS and fullmatch(r"\d\d?/[1-3]\d", window.at(-2).core)
    is_near = follows(window, _NEAR_DATE | _EXPIRY, 4) and int(second) > 4
    if not (is_padded or is_continued or is_near or before.key in _BEFORE_DATE) or core == "24/7":
        return None
    if not is_padded and before.key != "on":
        is_share = int(first) < int(second) <= 4
        after = window.following()
        if (is_share and before.key == "by") or after.key in ("of", "inch", "cup", "mile"):
            return None
    return [said] if (said := _day_of_year(core, is_day_first)) else None


def _day_of_year(text: str, is_day_first: bool) -> str | None:
    month, day_number = text.split("/")[:: -1 if is_day_first else 1]
    return date(month, day_number, "", is_day_first) or date(
        day_number, month, "", not is_day_first
    )


def day(window: Window) -> Readings:
    token, before = window.at(0), window.at(-1)
    if match := fullmatch(rf"{DAY.pattern}-(\p{{L}}+)", token.core):  # "May 30-June 2"
        is_range = is_month(before) and match[2].lower() in MONTHS
        return [f"{ordinal(match[1])} to {MONTHS[match[2].lower()]}"] if is_range else None
    if not (match := DAY_RANGE.fullmatch(token.core)):
        return None
    days = " to ".join(ordinal(number) for number in match.groups() if number)
    earlier = window.at(-2)
    is_after_day = DAY.fullmatch(earlier.core) and not earlier.trail
    if is_month(before) and not is_after_day and before.trail in ("", "."):
        return None if _is_verb(before) else [days]
    if is_month(earlier) and before.key.partition("-")[2] in MONTHS:
        return [days]
    after = window.following()
    if is_month(after) and not _is_verb(after):
        return [f"{'' if before.key == 'the' else 'the '}{days} of", MONTHS[after.key]]
    is_second_day = before.key in _JOINTS and is_after_day and is_month(window.at(-3))
    is_other = is_counted(after) or after.key in ("am", "pm", "a.m", "p.m", "more", "other")
    return [days] if is_second_day and not is_other else None


def _is_verb(token: Token) -> bool:
    return token.core in ("may", "march")


def name(window: Window) -> Readings:
    """Short names of days and months, alone or in a range or list."""
    token, before = window.at(0), window.at(-1)
    core = token.core
    if len(parts := regex.split("([-/~&])", core)) > 1:
        names = [_full_name(part.title().rstrip(".")) for part in parts[::2]]
        if not all(names) or core.islower():
            return None
        return [(" to " if parts[1] in "-~" else ", ").join(map(str, names))]
    if core.isupper() and _full_name(core.title()) and core not in ("SAT", "SUN", "MAY", "APR"):
        is_dated = token.trail in ("", ".") and is_numeric(window.at(1))
        return [_full_name(core.title()) or core] if is_dated else None
    if not (full := _full_name(core) or (is_month(token) and MONTHS[token.key])):
        return None
    if core.istitle() and core not in _UNSURE:
        return [full]
    is_listed = _is_calendar(before) or (before.key in _JOINTS and _is_calendar(window.at(-2)))
    cues = _BEFORE_DAY_NAME if core in DAYS else _BEFORE_MONTH_NAME - {"of"}
    is_listed = is_listed or (
        before.trail in (",", ";") and any(t.core in DAYS for t in window.behind)
    )
    if core.istitle() and (is_listed or before.key in cues):
        return [full]
    if core in DAYS and token.trail in (":", ".:") and before.key != "the":
        return [full]
    if token.trail not in (("", ".", ",", ".,") if core in DAYS else ("", ".")):
        return None
    after = window.at(1)
    if (is_numeric(after) and before.key != "the") or after.key == "closed":
        return [full]
    is_first = _is_calendar(after) or (after.key in _JOINTS and _is_calendar(window.at(2)))
    return [full] if is_first and core.istitle() else None


def _full_name(core: str) -> str | None:
    if core in DAYS.values():
        return core
    return DAYS.get(core) or (MONTHS.get(core.lower()) if core.istitle() else None)


def _is_calendar(token: Token) -> bool:
    return _full_name(token.core) is not None
