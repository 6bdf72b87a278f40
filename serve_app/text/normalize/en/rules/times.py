"""Times of day, and durations."""

import regex

from serve_app.text.normalize.boundaries import words
from serve_app.text.normalize.en.calendar import MERIDIEM, read_duration, read_time
from serve_app.text.normalize.en.numbers import cardinal, pair
from serve_app.text.normalize.en.patterns import fullmatch
from serve_app.text.normalize.en.rules.context import Readings, follows, is_counted
from serve_app.text.normalize.window import Window

_CLOCK = r"\d\d?(?:[:.]\d\d){0,2}"
_PART = regex.compile(r"\d+(?:\.\d)?(?:[ydhms]|hrs?|mins?|secs?|w)")
_TIMETABLE = words("leaves departs arrives departing arriving train appointment meeting")
_TIMED = words(
    "takes took take eta wait lasts lasted timeout duration every delay delayed expires runtime "
    "layover ttl uptime retention timer"
)


def clock(window: Window) -> Readings:
    core = window.at(0).core
    if match := fullmatch(rf"(?i)([ap])\.?m\.?[-~]({_CLOCK}.*)", core):  # "9 AM-5 PM"
        end = _with_meridiem(window, match[2]) or [read_time(match[2]) or ""]
        return [f"{match[1].upper()} M to {end[0]}", *end[1:]] if end[0] else None
    if not fullmatch(rf"(?i){_CLOCK}(?:[ap]m)?(?:[-~]{_CLOCK})?", core):
        return None
    if said := _with_meridiem(window, core):
        return said
    after = window.following().core
    if regex.match(r"(?i)[ap]\.?m\.?[-~]", after) and (time := read_time(core, True)):
        return [time]
    if fullmatch(r"(?:[01]\d|2[0-3])\.[0-5]\d", core) and follows(window, _TIMETABLE, 4):
        return (
            None if is_counted(window.following()) else [read_time(core.replace(".", ":")) or core]
        )
    match = fullmatch(r"(\d\d?):(\d\d):(\d\d)", core)
    if match and window.at(-1).key == "at" and match[3] != "00":
        minute = "hundred" if match[2] == "00" else pair(match[2])
        seconds = f"{cardinal(match[3])} second{'s' * (match[3] != '01')}"
        return [f"{cardinal(match[1])} {minute} and {seconds}"]
    return None


def _with_meridiem(window: Window, text: str) -> Readings:
    match = MERIDIEM.fullmatch(window.following().core)
    if match and (said := read_time(text, has_meridiem=True)):
        return [said, f"{match[1].upper()} M"]
    return None


def duration(window: Window) -> Readings:
    """The "m" of "2h 45m" is no metre."""
    core = window.at(0).core
    if (match := fullmatch(r"(\d+)[-~](\d+[md])", core)) and follows(window, _TIMED, 4):
        return [f"{cardinal(match[1])} to {read_duration(match[2])}"]
    if not (_PART.fullmatch(core) and core[-1] in "mdyw"):
        return None
    is_timed = _PART.fullmatch(window.preceding().core) or follows(window, _TIMED, 3)
    if not is_timed:
        after = window.following()
        is_due = window.at(-1).key in ("in", "after") and not after.core
        is_timed = (
            is_due
            or after.key in ("ago", "late", "left")
            or (_PART.fullmatch(after.core) and after.core[-1] != core[-1])
        )
    return [said] if is_timed and (said := read_duration(core)) else None
