"""Numbers with a slash, dash or colon between: scores, ratios, readings and ranges."""

import math

from serve_app.text.normalize.boundaries import words
from serve_app.text.normalize.en.forms import PHONE, YEAR
from serve_app.text.normalize.en.numbers import NUMBER, digits, number, year
from serve_app.text.normalize.en.patterns import fullmatch
from serve_app.text.normalize.en.rules.context import Readings, follows, is_counted, is_name
from serve_app.text.normalize.tokens import Token
from serve_app.text.normalize.window import Window

_RATED = words("rated rating score scored scores it got grade pain passed step page question")
_AFTER_RATING = words("stars rating score correct tests questions")
_RECORDS = words("are go still went finished now they're we're he's she's")
_RATIOS = words("ratio scale odds dilute dilution diluted mix aspect")
_BEFORE_SPAN = words(
    "pages pp p lines rooms numbers seats from between range ranges about around "
    "score vote voted passed won lost beat"
)
_CRICKET = words("innings wicket wickets stumps overs declared batting bowled cricket")
_STANDING = words("were was are reached reach closed finished posted made slumped resumed ended")
_NOT_RUNS = words("won beat lost vote votes voted passed pages pp winners up down ahead favour")
_USUAL_PARTS = words("2 3 4 5 6 7 8 9 10 12 16 20 24 32 36 50 52 60 64 100 1000")


def slashed(window: Window) -> Readings:
    core, before = window.at(0).core, window.at(-1)
    if fullmatch(r"\.\d{3}", core) and follows(window, words("batting hitting batted"), 4):
        return [year(core[1:])]
    if not (match := fullmatch(rf"({NUMBER})/({NUMBER})", core)) or core in ("24/7", "9/11"):
        return None
    top, bottom = map(number, match.groups())
    high, low = (float(part.replace(",", "")) for part in match.groups())
    if follows(window, words("odds"), 3):
        return [f"{top} to {bottom}"]
    after = window.following()
    if after.key in ("mg", "mcg") and low > 10:  # The strengths of two drugs.
        return [f"{top} slash {bottom}"]
    is_share = high + low == 100 and min(high, low) >= 10
    if is_share or (high == 20 and (low == 20 or after.key == "vision")):
        return [f"{top} {bottom}"]
    is_rated = follows(window, _RATED, 3) or after.key in _AFTER_RATING
    is_usual_scale = match[2] in ("5", "10", "100") and ("." in match[1] or high == low)
    is_usual_scale = is_usual_scale or match[2] in ("4.0", "5.0")
    if high <= low and ((is_rated and low > 4 and after.key != "of") or is_usual_scale):
        return [f"{top} out of {bottom}"]
    if high > low >= 10 and "." not in core:
        return [f"{top} over {bottom}"]  # Blood pressure.
    is_reducible = high < low <= 31 and math.gcd(int(high), int(low)) > 1 and low > 8
    if is_reducible and before.core and after.key != "of" and not is_counted(after):
        return [f"{top} slash {bottom}"]  # Perhaps a date.
    if "." in core or (
        before.core and high < low and match[2] not in _USUAL_PARTS and after.key != "of"
    ):
        return [f"{top} slash {bottom}"]
    return None


def dashed(window: Window) -> Readings:
    core = window.at(0).core
    if not (match := fullmatch(rf"({NUMBER})-({NUMBER})", core)):
        return None
    first, second = map(number, match.groups())
    after = window.following()
    if after.core == "=":
        return [f"{first} minus {second}"]
    if (PHONE.fullmatch(core) or YEAR.fullmatch(match[1])) and is_counted(after):
        return [f"{first} to {second}"]
    is_odd_span = fullmatch(r"\d\d[1-46-9]-\d{3}", core) and abs(int(match[2]) - int(match[1])) > 50
    if is_odd_span and not (is_counted(after) or follows(window, _BEFORE_SPAN, 4)):
        if is_name(window.at(-1)):  # An aircraft's model.
            return [f"{year(match[1])} {year(match[2])}"]
        return [f"{digits(match[1])}, {digits(match[2])}"]  # Digits are never a wrong value.
    if core == "50-50" or (
        match[1] == match[2] and follows(window, words("tied drew draw level"), 4)
    ):
        return [f"{first} {second}"]
    if fullmatch(r"\d\d?-\d\d?", core) and not follows(window, words("score vote"), 5):
        is_won = int(match[1]) > int(match[2]) + 1 and (
            window.at(-1).key in _RECORDS or window.at(-2).key in ("improved", "fell")
        )
        is_won = is_won or (
            window.at(0).lead == "(" and int(match[1]) > int(match[2]) and _is_team(window.at(-1))
        )
        if after.key == "record" or follows(window, words("record"), 3) or is_won:
            is_hours = follows(window, words("hours open shifts"), 5)
            return None if is_hours else [f"{first} and {second}"]
    return None


def innings(window: Window, plays_cricket: bool) -> Readings:
    """Runs for wickets. Under a hundred, rugby's scores look the same."""
    if not (match := fullmatch(r"([1-9]\d\d?)-(\d)", window.at(0).core)):
        return None
    is_likely = plays_cricket and len(match[1]) == 3 and follows(window, _STANDING, 4)
    if not (is_likely or follows(window, _CRICKET, 10)) or follows(window, _NOT_RUNS, 4):
        return None
    after = window.following()
    if after.core == "=" or (window.following(1) if after.key == "in" else after).key in _NOT_RUNS:
        return None
    return [f"{number(match[1])} for {'no wicket' if match[2] == '0' else number(match[2])}"]


def _is_team(token: Token) -> bool:
    return is_name(token) and token.key.endswith("s")


def ratio(window: Window) -> Readings:
    """Not a time, though it looks like one."""
    if not (match := fullmatch(r"(\d+):([1-9]\d*)", window.at(0).core)):
        return None
    if match[0] == "1:1" and window.following().key in ("meeting", "with", "session", "call"):
        return ["one on one"]
    is_ratio = follows(window, _RATIOS, 4) or window.following().key in _RATIOS
    return [f"{number(match[1])} to {number(match[2])}"] if is_ratio else None
