"""Whether three or more bare digits are an amount, a year, a name or a code."""

from serve_app.text.normalize.boundaries import words
from serve_app.text.normalize.en.numbers import cardinal, digits, year
from serve_app.text.normalize.en.patterns import fullmatch
from serve_app.text.normalize.en.rules.codes import DIAL_WORDS, SECRETS, is_labelled, is_near_label
from serve_app.text.normalize.en.rules.context import Readings, follows, is_counted, is_month
from serve_app.text.normalize.en.rules.dates import DAY_RANGE
from serve_app.text.normalize.window import Window

# What these name is said in pairs of digits.
_PAIRED_LABELS = words(
    "room flight suite apt apartment rm ste highway hwy route rte unit gate train bus form error "
    "status http port boeing airbus rtx gtx interstate box "
    "united delta southwest jetblue lufthansa alaska american spirit frontier emirates qantas"
)
_BEFORE_SHORT_CODE = SECRETS | words("ext extension ending ends")
_BEFORE_YEAR = words("in since year until till during circa before after early late mid est fy")
_BEFORE_RECENT_YEAR = words("the our your their its of from by between fiscal")
_BEFORE_AMOUNT = words("about over than nearly only exactly total")
_CARDS = words("visa mastercard amex checking savings")
_STATUSES = words("200 201 301 302 400 401 403 404 408 429 500 502 503 504")


def integer(window: Window) -> Readings:
    core, before = window.at(0).core, window.at(-1)
    if not fullmatch(r"[1-9][0-9]{2,}", core):
        return None
    behind = window.keys_behind(4)
    is_code = is_labelled(window) and before.key != "of"
    is_code = is_code or (len(core) == 4 and before.key in _CARDS)
    if is_code and len(core) == 3:  # "Your order is 120", but "Your code is 120".
        is_code = follows(window, _BEFORE_SHORT_CODE, 6) or "number" in behind[:2]
    is_dialled = before.key in DIAL_WORDS or (
        before.key in ("at", "to", "on") and follows(window, DIAL_WORDS - {"enter"}, 3)
    )
    is_long_number = len(core) >= 5 and "number" in behind[:2] and before.key != "of"
    if len(core) == 4 and behind[:2] == ["is", "number"] and behind[2] not in _PAIRED_LABELS:
        is_code = is_code or behind[2] not in ("the", "that", "this", "total")
    if len(core) == 5 and not core.endswith("00") and before.key != "of":
        is_code = is_code or is_near_label(window)
    if is_code or is_dialled or is_long_number or core == "911":
        return [cardinal(core) if is_counted(window.following()) else digits(core)]
    if len(core) > 4:
        return [cardinal(core)] if is_counted(window.following()) else None
    is_airline = fullmatch(r"[A-Z][A-Z\d]", before.core) and not before.trail
    is_numbered = behind[0] in ("number", "no", "is") and behind[1] in _PAIRED_LABELS
    if (before.key in _PAIRED_LABELS and before.trail in ("", ".", ":")) or is_numbered:
        return [year(core)]
    if core in ("1040", "1098", "1099") and before.key in ("a", "your", "the", "my"):
        return [cardinal(core) if is_counted(window.following()) else year(core)]
    if core == "101" and before.core[:1].isupper() and len(window.behind) > 1:
        return [cardinal(core) if is_counted(window.following()) else year(core)]
    if is_airline and ("flight" in behind or behind[1] == "on" or len(core) == 4):
        return [year(core)]
    after = window.following()
    if core in _STATUSES and (after.key in ("error", "errors", "not") or "returned" in behind[:2]):
        return [year(core)]
    is_dated = is_month(before) or (is_month(window.at(-2)) and DAY_RANGE.fullmatch(before.core))
    if after.core in ("BC", "AD", "BCE", "CE") or (len(core) == 4 and is_dated):
        return [year(core)]
    if len(core) == 4 and before.key in _BEFORE_YEAR and core < "2200":
        is_measured = after.key in ("years", "days", "hours", "steps", "words")
        return [cardinal(core) if is_measured else year(core)]
    if "1900" < core < "2100" and len(core) == 4 and before.key in _BEFORE_RECENT_YEAR:
        return [year(core)]
    may_be_year = not before.core or before.key in _BEFORE_RECENT_YEAR | {"and", "to", "around"}
    is_amount = before.key in _BEFORE_AMOUNT or (core < "1800" and not may_be_year)
    return [cardinal(core)] if is_amount or is_counted(after) else None
