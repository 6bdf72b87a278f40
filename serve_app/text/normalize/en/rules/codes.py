"""Phone numbers, one-time codes and identifiers, which are read character by character."""

import regex

from serve_app.text.normalize.boundaries import words
from serve_app.text.normalize.en.forms import PHONE
from serve_app.text.normalize.en.letters import is_word, spell
from serve_app.text.normalize.en.numbers import digit_groups, digits, plural, year
from serve_app.text.normalize.en.patterns import fullmatch
from serve_app.text.normalize.en.rules.context import Readings, follows, is_counted
from serve_app.text.normalize.window import Window

SECRETS = words("code pin otp passcode password cvv cvc digits")
DIAL_WORDS = words("call dial text phone calling ring fax tel enter")
_LABELS = SECRETS | words(
    "zip postcode id order confirmation reference ref tracking account acct ticket invoice serial "
    "extension ext ending ends booking reservation case policy card phone routing sku claim member "
    "membership passport license licence plate vin rx prescription mrn npi isbn imei ssn ein iban "
    "transaction pnr locator voucher coupon promo token lot batch badge rma po receipt shipment"
)
_LABELS_AND_PLURALS = _LABELS | {f"{label}s" for label in _LABELS}
_NAMED_AFAR = SECRETS | words("reference confirmation id extension zip")
_SET = words("set reset changed updated")
_SUMS = words("total balance price limit cost amount value discount about mileage")
_FILLERS = words("is was are number no # in with your the be will now it's reads of code id four")
_NOT_IN_LABEL = words("the a of that when year for in to and")
_MAKES = words("ford mercedes mercedes-benz lexus infiniti airbus lockheed boeing cessna chevy")
_MODELS = words("F-150 F-250 F-350 F-450 F-550 C-130")
_MAX_LABEL_WORDS = 4
_MAX_GROUPS = 6


def is_labelled(window: Window) -> bool:
    for key in window.keys_behind(5):
        if key in _LABELS:
            return True
        if key not in _FILLERS:
            break
    # "The code that we sent you is 4821."
    is_introduced = window.at(-1).key in ("is", "are") or window.at(-1).trail == ":"
    is_introduced = is_introduced or (window.at(-1).key == "to" and window.at(-2).key in _SET)
    return is_introduced and not follows(window, _SUMS, 4) and follows(window, _NAMED_AFAR, 8)


def is_near_label(window: Window) -> bool:
    return follows(window, _LABELS_AND_PLURALS, 8) and not follows(window, _SUMS, 4)


def before_label(window: Window) -> Readings:
    """As in "731 904 is your verification code"."""
    core = window.at(0).core
    if not fullmatch(r"\d{3,8}|\d{3,4}-\d{3,4}", core):
        return None
    parts = [core]
    if len(core) <= 4 and fullmatch(r"\d{3,4}", second := window.following().core):
        parts.append(second)
    last = len(parts) - 1
    if window.following(last).key not in ("is", "as"):
        return None
    if window.following(last + 1).key not in ("your", "the", "my"):
        return None
    for index in range(last + 2, last + 2 + _MAX_LABEL_WORDS):
        key = window.following(index).key
        if key in SECRETS or key in ("number", "id", "reference", "extension", "zip"):
            is_count = key == "number" and window.following(index).trail == "" and index == last + 2
            return None if is_count else _with_pauses(window, parts)
        if not key or key in _NOT_IN_LABEL:
            break
    return None


def groups(window: Window) -> Readings:
    """Groups of digits with spaces between: "(415) 555-0134", "+44 20 7946 0958"."""
    first = window.at(0)
    is_opening = fullmatch(r"\+\d{1,3}(?:\(\d{3})?|0\d{1,4}|\d{3,5}", first.core)
    if not (is_opening or (fullmatch(r"\d\d", first.core) and is_labelled(window))):
        return None
    parts = [first.core]
    while len(parts) < _MAX_GROUPS and window.at(len(parts) - 1).trail in ("", ")"):
        if not fullmatch(r"(?:0\))?\d[\d-]*", core := window.at(len(parts)).core):
            break
        parts.append(core)
    is_expected = is_labelled(window) or follows(window, DIAL_WORDS, 3)
    if len(parts) < 2 or sum(map(str.isdigit, "".join(parts))) < 9 - 3 * is_expected:
        return None
    return _with_pauses(window, parts)


def lettered_groups(window: Window) -> Readings:
    """As in "GB29 NWBK 6016 1331"."""
    is_named = window.at(-1).key == "number" or window.at(-2).key == "number" or is_labelled(window)
    if not (is_named and fullmatch(r"\d[A-Z]|[A-Z]{2}\d\d", window.at(0).core)):
        return None
    parts = [window.at(0).core]
    while len(parts) < _MAX_GROUPS:
        if not fullmatch(r"[A-Z\d]{2,4}", core := window.following(len(parts) - 1).core):
            break
        parts.append(core)
    if len(parts) < 3:
        return None
    return [f"{spell(part)}," for part in parts[:-1]] + [spell(parts[-1])]


def _with_pauses(window: Window, parts: list[str]) -> list[str]:
    pauses = [", " * (not window.at(index).trail) for index in range(len(parts) - 1)]
    return [digit_groups(part) + pause for part, pause in zip(parts, [*pauses, ""], strict=True)]


def identifier(window: Window) -> Readings:
    core, before = window.at(0).core, window.at(-1)
    if match := fullmatch(r"(?:[xX*•]{2,}-?)+(\d{3,4})", core):  # A masked number.
        return ["ending in " * (not follows(window, words("ending ends"), 2)) + digits(match[1])]
    if PHONE.search(before.core) and (match := fullmatch(r"x(\d{1,5})", core)):
        return [f"extension {digits(match[1])}"]
    if fullmatch(r"#[\dA-Fa-f]{6}", core) and follows(window, words("color colour hex"), 6):
        return [f"hash {spell(core)}"]
    if match := fullmatch(r"#([A-Z\d]+(?:-[A-Z\d]+)*)", core):
        if match[1].isdigit() and len(match[1]) < 4:
            return None
        return ["number " * (before.key not in ("number", "no")) + _read_code(match[1])]
    if fullmatch(r"\d+(?:-\d+)+", core):
        is_long = len(core) > 6 and (is_labelled(window) or before.key == "number")
        first, *_, last = core.split("-")
        is_range = len(first) <= len(last) <= 5 or last.endswith("00")
        is_long = is_long or (len(first) > 4 and not is_range)
        return [digit_groups(core)] if is_long and not is_counted(window.following()) else None
    if fullmatch(r"(?=.*[A-Z])[A-Z\d-]{4,}", core):
        is_jumbled = len(regex.findall(r"\d+|[A-Z]+", core)) > 5 and "-" not in core
        return [_read_code(core)] if is_labelled(window) or is_jumbled else None
    runs = regex.findall(r"\d+|[A-Za-z]+", core) if core.isalnum() and len(core) > 5 else []
    is_hash = len(runs) > 4 and not fullmatch(r"(?:\d+(?:[dhmsx]|min))+\d*[a-z]{0,2}", core)
    return [spell(core)] if is_hash and max(map(len, runs)) < 7 and core.isascii() else None


def model(window: Window) -> Readings:
    """A vehicle's number is said in pairs."""
    if not (match := fullmatch(r"(([A-Z]{1,3})-?([1-9]\d\d))('?s)?", window.at(0).core)):
        return None
    is_placed = window.at(-1).key in ("gate", "room", "suite", "unit", "form")
    if window.preceding().key not in _MAKES and (match[1] not in _MODELS or is_placed):
        return None
    said = f"{spell(match[2])} {year(match[3])}"
    return [plural(said) if match[4] == "s" else said + (match[4] or "")]


def _read_code(text: str) -> str:
    """The "SAVE" of "SAVE20" stays a word."""
    parts = (regex.findall(r"[A-Z]+|\d+", part) for part in text.split("-"))
    return ", ".join(
        " ".join(run if len(run) > 3 and is_word(run) else spell(run) for run in runs)
        for runs in parts
    )
