"""English dates and times, within one written word."""

import regex

from serve_app.text.normalize.en.numbers import cardinal, number, ordinal, pair, year
from serve_app.text.normalize.en.patterns import fullmatch
from serve_app.text.normalize.en.tables import MONTHS

_MONTH_NAMES = list(dict.fromkeys(MONTHS.values()))
MERIDIEM = regex.compile(r"(?i)([ap])\.?m")
_TIME = regex.compile(
    r"(?i)([01]?\d|2[0-4])(?:(?::|\.(?=\d\d[ap]))([0-5]\d)(?::([0-5]\d))?)?"
    r"(?:([ap])\.?m\.?)?((?<=[m.]|:\d\d)[a-z]{1,3}t|utc)?"
)
_SPAN = regex.compile(r"(\d+(?:\.\d+)?)(hrs?|mins?|secs?|[ywdhms])")
_SPANS = {"y": "year", "w": "week", "d": "day", "h": "hour", "m": "minute", "s": "second"}
_DATES = [
    regex.compile(r"(?P<y>[12]\d{3})(?P<s>[-/.])(?P<m>\d\d?)(?P=s)(?P<d>\d\d?)"),
    regex.compile(r"(?P<a>\d\d?)(?P<s>[-/.])(?P<b>\d\d?)(?P=s)(?P<y>[12]\d{3})"),
    regex.compile(r"(?P<a>\d\d?)/(?P<b>\d\d?)/(?P<y>\d\d)"),
    regex.compile(r"(?P<m>[A-Za-z]{3,9})-(?P<d>\d\d?)-(?P<y>[12]\d{3})"),
    regex.compile(r"(?P<d>\d\d?)-(?P<m>[A-Za-z]{3,9})-(?P<y>[12]\d{3})"),
]


def read_time(text: str, has_meridiem: bool = False) -> str | None:
    """`has_meridiem`: the next word is AM or PM."""
    text = regex.sub(r"(?<=\d)([ap])(?=-\d[\d:]*[ap]$)|(?<=[ap]-[\d:]+)([ap])$", r"\1\2m", text)
    start, dash, end = text.replace("~", "-").partition("-")
    if dash:
        first, last = (_time(part, has_meridiem or "m" in end.lower()) for part in (start, end))
        is_time = has_meridiem or not (start + end).isdigit()
        return f"{first} to {last}" if first and last and is_time else None
    return _time(text, has_meridiem) if has_meridiem or not text.isdigit() else None


def _time(text: str, has_meridiem: bool) -> str | None:
    if text.lower() in ("noon", "midnight"):
        return text
    if not (match := _TIME.fullmatch(text.replace(".", ":", 1) if has_meridiem else text)):
        return None
    hour, minute, second, meridiem, zone = match.groups()
    if second and (second != "00" or (len(hour) == 1 and not (meridiem or has_meridiem))):
        parts = ((hour, "hour"), (minute, "minute"), (second, "second"))
        names = [f"{cardinal(n)} {name}{'s' * (int(n) != 1)}" for n, name in parts]
        said = [names[0], names[1], "and", names[2]]
    elif minute and minute != "00":
        said = [cardinal(hour), pair(minute)]
    elif minute and int(hour) == 0:
        said = ["midnight"]
    elif minute and not (meridiem or has_meridiem):
        said = [cardinal(hour), "o'clock" if 0 < int(hour) <= 12 else "hundred"]
    else:
        said = [cardinal(hour)]
    return " ".join([*said, f"{meridiem.upper()} M" if meridiem else "", *(zone or "").upper()])


def read_date(text: str, is_day_first: bool) -> str | None:
    match = next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)
    if not match:
        return None
    parts = match.groupdict()
    if "a" not in parts:
        return date(parts["m"], parts["d"], parts["y"], is_day_first)
    is_day_first = int(parts["b"]) <= 12 and (is_day_first or int(parts["a"]) > 12)
    month, day = (parts["b"], parts["a"]) if is_day_first else (parts["a"], parts["b"])
    return date(month, day, parts["y"], is_day_first)


def read_duration(text: str) -> str | None:
    """As in "1h30m"."""
    if not fullmatch(rf"(?:{_SPAN.pattern})+", text):
        return None
    parts = [(regex.sub(r"^0(?=\d)", "", n), unit) for n, unit in _SPAN.findall(text)]
    return " ".join(f"{number(n)} {_SPANS[unit[0]]}{'s' * (n != '1')}" for n, unit in parts)


def month_name(month: str) -> str | None:
    is_numbered = month.isdigit() and 1 <= int(month) <= 12
    return _MONTH_NAMES[int(month) - 1] if is_numbered else MONTHS.get(month.lower())


def date(month: str, day: str, years: str, is_day_first: bool) -> str | None:
    name = month_name(month)
    if not name or not 1 <= int(day) <= 31:
        return None
    said = f"the {ordinal(day)} of {name}" if is_day_first else f"{name} {ordinal(day)}"
    return f"{said} {year(years)}" if years else said
