"""Signs that stand alone, and the terms between them."""

import regex

from serve_app.text.normalize.en.calendar import MERIDIEM
from serve_app.text.normalize.en.numbers import NUMBER, cardinal, number
from serve_app.text.normalize.en.patterns import fullmatch
from serve_app.text.normalize.en.rules.context import Readings, is_name, is_numeric
from serve_app.text.normalize.en.tables import DAYS, MONTHS
from serve_app.text.normalize.tokens import Token
from serve_app.text.normalize.window import Window

WORDS = frozenset("xX")
_OPERATORS = frozenset(("+", "=", "-", "<", ">", "≤", "≥", "equals"))
_TERM = regex.compile(r"[\d.]*[a-zA-Z]{1,2}\^\d|[\d.]*[a-z]|[A-Z]|[xyz]\d")
_CLOCK_END = regex.compile(r"(?i).*\d[ap]\.?m|noon|midnight")


def term(window: Window) -> Readings:
    """In a sum, "3x" is not "three times" and "2m" is not metres."""
    token = window.at(0)
    if token.trail == "!" and token.core.isdigit() and window.at(-1).key in ("=", "of", "so"):
        return [f"{cardinal(token.core)} factorial"] if window.at(1).core == "=" else None
    if (match := fullmatch(r"(\d+)(ab|ac|bc|xy|xz|yz|abc|xyz)", token.core)) and _is_in_sum(window):
        return [f"{cardinal(match[1])} {' '.join(match[2].upper())}"]
    if not (match := fullmatch(rf"(-?{NUMBER})([abcnxyzt])", token.core)):
        return None
    is_in_sum = window.at(-1).core in _OPERATORS or _is_in_sum(window)
    if is_in_sum or window.following().core in _OPERATORS:
        return [f"{number(match[1])} {match[2].replace('a', 'A')}"]
    return None


def _is_in_sum(window: Window) -> bool:
    return any(t.core in ("=", "+") or "^" in t.core for t in list(window.behind)[-6:])


def sign(window: Window) -> Readings:
    token, before = window.at(0), window.at(-1)
    core = token.core
    if core == "×" and is_numeric(before) and is_numeric(window.following()):
        is_size = window.following(1).key in ("mm", "cm", "m", "in", "inches", "ft", "feet")
        return ["by"] if is_size and "^" not in window.at(1).core else None
    if core == "#":
        return ["number" if is_numeric(window.following()) or before.key.isalpha() else "hash"]
    if core == "~":
        is_numbered = is_numeric(window.following())
        return [("to" if is_numeric(window.preceding()) else "about") * is_numbered]
    if core in (">", "→", "->", "›", "»") and before.core[:1].isupper() and len(before.core) > 1:
        is_menu = core == ">" and window.at(1).core[:1].isupper()
        return ["then"] if is_menu else None
    if core == "-" and _is_span(window):
        return ["to"]
    if core not in ("-", "--", "*", "/", "x", "X", "|"):
        return None
    if core not in ("--", "|") and (said := _operator(window)):
        return [said]
    return {"--": ["-"], "*": [""], "|": [","], "/": ["slash"]}.get(core)


def _is_span(window: Window) -> bool:
    """Between two days, months or times."""
    before = window.at(-1)
    if _is_calendar(before):
        return _is_calendar(window.at(1))
    if MERIDIEM.fullmatch(before.core) or _CLOCK_END.fullmatch(before.core):
        return is_numeric(after := window.at(1)) or after.key in ("noon", "midnight", "close")
    if is_numeric(before) and _is_calendar(window.at(-2)):
        return _is_calendar(after := window.at(1)) or is_numeric(after)
    return False


def _is_calendar(token: Token) -> bool:
    is_known = token.key in MONTHS or token.core in DAYS or token.core in DAYS.values()
    return is_known and is_name(token)


def _operator(window: Window) -> str | None:
    core, before = window.at(0).core, window.at(-1)
    is_after_term = _TERM.fullmatch(before.core) is not None
    is_after_unit = core == "x" and is_numeric(window.at(-2)) and len(before.core) <= 2
    if not (is_numeric(before) or is_after_term or is_after_unit):
        return None
    after = window.at(1)
    if is_after_unit and before.core in ("W", "D", "H", "L", "m") and is_numeric(after):
        return "by"
    if core == "*":
        return "times" if after.core else None
    is_before_term = _TERM.fullmatch(after.core) and after.core not in ("a", "I", "A")
    if core == "/":
        return "divided by" if is_numeric(after) or is_before_term else "per"
    if core == "-" and (is_numeric(after) or is_before_term):
        if is_after_term or _is_in_sum(window) or window.following(1).key in ("=", "equals", "+"):
            return "minus"
        if not (before.core.isdecimal() and after.core.isdecimal()):
            return "to"
        is_range = {"open", "hours", "from", "won", "lost", "score"} & set(window.keys_behind(4))
        return "minus" if int(after.core) < int(before.core) and not is_range else "to"
    if core in "xX" and is_numeric(after) and not is_after_term:
        is_product = bool(regex.search(r"\^|\dm?[gL]$|\dml$", after.core))
        is_product = is_product or window.following(1).key in ("mg", "mcg", "ml", "g")
        is_product = is_product or after.core[0] in "$€£" or _is_in_sum(window)
        return "times" if is_product or window.following(1).key in ("=", "equals", "is") else "by"
    return None
