"""Chinese dates, years and times of day."""

import regex

from serve_app.text.normalize import library
from serve_app.text.normalize.han.context import CLOCK, DASH, Context
from serve_app.text.normalize.tokens import is_unspaced
from serve_app.text.normalize.zh import tables
from serve_app.text.normalize.zh.numbers import cardinal, count, digits, number

_MONTH, _DAY = r"(0?[1-9]|1[0-2])", r"(0?[1-9]|[12]\d|3[01])"
_DATE = rf"([12]\d{{3}})[-/.]{_MONTH}[-/.]{_DAY}"
_SHORT_DATE = rf"{_MONTH}/{_DAY}"


def date(here: Context) -> str | None:
    if match := here.match(rf"{_DATE}(?:{DASH}(?:([12]\d{{3}})[-/.])?{_MONTH}[-/.]{_DAY})?"):
        if here.is_after(tables.CODE_BEFORE + "|版本号?[是为]?"):
            return None
        said = _day(*match.groups()[:3])
        said += "到" + _day(*match.groups()[3:]) if match[5] else ""
        return said[:-1] if here.after in ("日", "号") else said
    if (match := here.match(rf"{_DATE}T(.+)")) and (at := time(match[4])):
        return _day(*match.groups()[:3]) + at
    match = here.match(rf"{_SHORT_DATE}{DASH}{_SHORT_DATE}")
    if match and here.after not in tables.MEASURE_WORDS:
        return f"{_day(None, match[1], match[2])}到{_day(None, match[3], match[4])}"
    if (match := here.match(r"(\d\d)/([23]\d)")) and here.is_after("有效期[是为至到]?"):
        return f"{digits(match[1])}杠{digits(match[2])}"  # A card's month and year, or a day.
    if (match := here.match(_SHORT_DATE)) and _is_date(here, int(match[1]), int(match[2])):
        said = _day(None, match[1], match[2])
        return said[:-1] if here.after in ("日", "号") else said
    if here.match(r"\d{4}[-/.](?:0\d|1[0-2])|\d\d[-/.]\d\d[-/.]\d{4}|0\d/\d\d(?:\d\d)?"):
        is_amount = "." in here.core and (
            is_unspaced(here.after) or here.is_after(tables.AMOUNT_BEFORE)
        )
        return None if is_amount else library.read(here.core, "zh")
    if here.match(r"0[1-9]") and here.is_before("月 日 号 点 时"):
        return None if here.after == "号" and not here.is_after("月") else cardinal(here.core)
    return None


def _is_date(here: Context, month: int, day: int) -> bool:
    """Of "3/15", which may be a fraction."""
    if here.is_before(tables.DATE_AFTER):
        return True
    if here.after in tables.MEASURE_WORDS or here.is_after("第"):
        return False
    if here.is_after(tables.DATE_BEFORE) and here.after != "的":
        return True
    is_unlike_fraction = month > 1 and day > 12 and bool(here.before or here.after)
    return is_unlike_fraction and not here.is_after(tables.SHARE_BEFORE)


def _day(year: str | None, month: str, day: str) -> str:
    return f"{digits(year) + '年' if year else ''}{cardinal(month)}月{cardinal(day)}日"


def year(here: Context) -> str | None:
    if here.match(r"[5-9]0|[089]5|[01]0") and here.is_before("后"):
        return None if here.is_after(r"[满到过达于以]") else digits(here.core)
    if match := here.match(r"(20\d\d)-?Q([1-4])"):
        return f"{digits(match[1])}年第{cardinal(match[2])}季度"
    match = here.match(rf"([12]\d{{3}}|0\d)(?:(?:{DASH}|/)([12]\d{{3}}|\d\d))?")
    if not match:
        return None
    said = "到".join(digits(part) for part in match.groups() if part)
    if here.is_before(tables.YEAR_AFTER):
        is_long_ago = here.core.endswith("00") and here.is_before("年前 年的历 年历 年之久")
        return None if is_long_ago or here.is_after(tables.DURATION_BEFORE) else said
    if not regex.fullmatch(r"(?:19|20)\d\d", match[1]):
        return None
    if match[2]:
        is_years = regex.fullmatch(r"(?:19|20)\d\d", match[2]) and match[1] > "1900"
        return said if is_years and not is_unspaced(here.after) else None
    following = here.window.following
    is_first = here.is_before("到 至") and regex.fullmatch(r"(?:19|20)\d\d", following(1).core)
    return said if is_first and following(2).core == "年" else None


def clock(here: Context) -> str | None:
    if ":" not in here.core:
        return None
    times = [time(part) for part in regex.split(DASH, here.core)]
    if None in times or here.is_after(tables.RATIO_BEFORE + "|" + tables.SCORE_BEFORE):
        return None
    if len(times) == 1 and here.is_before(f"{tables.RATIO_AFTER} {tables.SCORE_AFTER}"):
        is_time = here.is_after(r"[午晨上早晚天日于在]") or here.is_before("配送 输液 兑换")
        if not is_time:
            return None
    if len(times) == 1 and here.is_after(tables.ELAPSED_BEFORE):
        parts = here.core.split(":")
        if len(parts) == 2 and not here.is_after("配速[是为约]?"):  # Hours or minutes.
            return here.core
        if all(map(str.isdigit, parts)):
            names = ("小时", "分", "秒")[-len(parts) :]
            return "".join(count(str(int(p))) + name for p, name in zip(parts, names, strict=True))
    said = "到".join(map(str, times))
    return said[:-1] if here.after == said[-1] == "点" else said


def time(text: str, needs_meridiem: bool = False) -> str | None:
    match = regex.fullmatch(rf"(?i){CLOCK}([ap]m)?", text)
    if not match or int(match[1]) > 24 or (needs_meridiem and not match[4]):
        return None
    hour, minute, second, meridiem = match.groups()
    said = {"am": "上午", "pm": "下午", "": ""}[(meridiem or "").lower()]
    said = ("凌晨" if said == "上午" and hour == "12" else said) + count(str(int(hour))) + "点"
    if int(second or 0):
        return f"{said}{number(minute).replace('零零', '零')}分{number(second)}秒"
    return said + (f"{number(minute)}分" if int(minute) else "")
