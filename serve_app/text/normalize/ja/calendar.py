"""Japanese dates and times of day."""

from math import gcd

import regex

from serve_app.text.normalize.han.context import CLOCK, DASH, Context
from serve_app.text.normalize.ja import tables
from serve_app.text.normalize.ja.numbers import cardinal, number

_MONTH, _DAY = r"(0?[1-9]|1[0-2])", r"(0?[1-9]|[12]\d|3[01])"
_ERAS = {"R": "令和", "H": "平成", "S": "昭和"}
_DATE = rf"([12]\d{{3}}|[RHS]\d\d?)[-/.]{_MONTH}[-/.]{_DAY}"
_SHORT_DATE = rf"(){_MONTH}/{_DAY}"


def date(here: Context) -> str | None:
    match = here.match(rf"(?|{_DATE}|{_SHORT_DATE}){DASH}(?|{_DATE}|{_SHORT_DATE})")
    if match and not here.is_before(tables.FRACTION_AFTER):
        return f"{_day(*match.groups()[:3])}から{_day(*match.groups()[3:])}"
    if (match := here.match(_DATE)) and not here.is_after(tables.CODE_BEFORE):
        return _day(*match.groups())
    if (match := here.match(r"(\d\d)/([23]\d)")) and here.is_after("有効期限[はが]?"):
        return f"{number(match[1])}スラッシュ{number(match[2])}"  # A card's year, or a day.
    if (match := here.match(_SHORT_DATE)) and (is_date := _is_date(here)) is not False:
        return _day(*match.groups()) if is_date else here.core
    if match := here.match(rf"((?:19|20)\d\d)/{_MONTH}"):
        return f"{cardinal(match[1])}年{cardinal(match[2])}月"
    if here.match(r"0\d") and here.is_before("月 日 時 分 秒"):
        return cardinal(here.core)
    return None


def _is_date(here: Context) -> bool | None:
    """Of "3/4", which may be a fraction. None if nothing tells."""
    if here.is_after(tables.FRACTION_BEFORE) or here.is_before(tables.FRACTION_AFTER):
        return False
    month, day = here.core.split("/")
    if "0" in (month[0], day[0]) or int(month) >= int(day) or int(day) > 10:
        return not here.is_after(tables.RATING_BEFORE + "|第")
    if here.is_after(tables.DATE_BEFORE) or here.is_before(tables.DATE_AFTER):
        return True
    after = here.window.at(1)
    if after.core in tables.WEEKDAYS or ":" in after.core or gcd(int(month), int(day)) > 1:
        return True
    return False if month == "1" or int(day) < 5 else None


def _day(year: str, month: str, day: str) -> str:
    era = _ERAS.get(year[:1], "")
    said = f"{era}{cardinal(year[bool(era) :])}年" if year else ""
    return f"{said}{cardinal(month)}月{cardinal(day)}日"


def clock(here: Context) -> str | None:
    if ":" not in here.core:
        return None
    times = [time(part) for part in regex.split(DASH, here.core)]
    if None in times or here.is_after(tables.RATIO_BEFORE) or here.is_before(tables.RATIO_AFTER):
        return None
    if here.is_after(r"(?:タイム|記録|再生時間|残り|ペース)[はが]?") and here.match(r"[\d:]+"):
        parts = here.core.split(":")
        names = ("時間", "分", "秒")[-len(parts) :]
        return "".join(cardinal(part) + name for part, name in zip(parts, names, strict=True))
    return "から".join(map(str, times))


def time(text: str) -> str | None:
    match = regex.fullmatch(rf"(?i)(?P<half>[ap]m)?{CLOCK}(?P<half>[ap]m)?", text)
    if not match:
        return None
    half, hour, minute, second = match.groups()
    said = {"am": "午前", "pm": "午後", "": ""}[(half or "").lower()]
    said += cardinal("0" if half and hour == "12" else hour) + "時"
    said += f"{cardinal(minute)}分" if int(minute) or int(second or 0) else ""
    return said + (f"{cardinal(second)}秒" if int(second or 0) else "")
