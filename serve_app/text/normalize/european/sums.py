"""Operators between numbers."""

import regex

from serve_app.text.normalize.european import amounts, numbers
from serve_app.text.normalize.european.numbers import NUMBER
from serve_app.text.normalize.european.spot import Readings, Spot, taking
from serve_app.text.normalize.tokens import Token

_OPERATORS = {"+": "+", "-": "minus", "=": "equals"}
_OPERATORS |= dict.fromkeys("×x*·⋅∙", "multiplied") | dict.fromkeys("÷/:", "divided")
_TERM = regex.compile(rf"-?(?:\p{{Sc}}?{NUMBER}[%\p{{Sc}}]?|\d{{1,3}}/\d{{1,3}}|\d{{0,3}}[xyz])")
_MULTIPLE = regex.compile(r"(-?)([1-9]\d{0,2})([xyz])")
_PRODUCT = regex.compile(r"\d+,\d+×\d+|\d+×\d+,\d+")
_WITH_UNIT = regex.compile(rf"{NUMBER}\p{{L}}+")
# Without a space, a colon is a time's and a slash is a date's.
_JOINED = regex.compile(rf"{NUMBER}(?:[-+×x*·⋅∙÷=]{NUMBER}){{1,6}}")
_PIECE = regex.compile(rf"{NUMBER}|.")
_MAX_TERMS = 5


def read_operator(spot: Spot) -> Readings:
    """Most also part or join things, so they need an equals sign."""
    window = spot.window
    sign = _sign_of(window.at(0))
    if sign not in _OPERATORS or sign in "+=" or not _is_term(window.at(-1)):
        return None
    if not _TERM.fullmatch(window.at(1).core):
        return None
    is_sure = sign == "÷" and spot.language != "it"  # Italian writes ranges with it.
    is_sure = is_sure or (spot.follows(spot.locale.maths) and "/" in window.at(1).core)
    if is_sure or _reaches_equals(spot, -1) or _reaches_equals(spot, 1):
        return [spot.locale.marks[_OPERATORS[sign]]]
    return None


def read_joined(spot: Spot) -> Readings:
    """Such as "6·7=42"."""
    if not _JOINED.fullmatch(spot.core):
        return None
    is_product = _PRODUCT.fullmatch(spot.core) and not _is_size(spot, 0)
    if not is_product and "=" not in spot.core and ("-" in spot.core or spot.after().core != "="):
        return None
    locale = spot.locale
    said = (
        locale.marks[_OPERATORS[piece]]
        if piece in _OPERATORS
        else numbers.say(numbers.parse(piece, locale), locale)
        for piece in _PIECE.findall(spot.core)
    )
    return taking(1, *said)


def read_multiple(spot: Spot) -> Readings:
    """The "3x" of an equation, which elsewhere is three times."""
    if not (match := _MULTIPLE.fullmatch(spot.core)) or spot.before in spot.locale.prepositions:
        return None
    if not is_operand(spot) or not (_reaches_equals(spot, 1, 0) or _reaches_equals(spot, -1, 0)):
        return None
    sign = spot.locale.marks["minus"] * bool(match[1])
    return taking(1, sign, numbers.cardinal(int(match[2]), spot.locale), match[3])


def is_operand(spot: Spot) -> bool:
    """Whether an operator joins the token to another term."""
    window = spot.window
    for step in (-1, 1):
        if step == 1 and window.at(0).trail:
            break
        sign = _sign_of(window.at(step))
        if sign not in _OPERATORS or not _TERM.fullmatch(window.at(2 * step).core):
            continue
        if sign in "+=×÷*" or _reaches_equals(spot, 1, 0) or _reaches_equals(spot, -1, 0):
            return True
    return False


def read_cross(spot: Spot) -> str:
    """With no equals sign. A letter is typed for sizes far more often than for products."""
    marks, before = spot.locale.marks, spot.window.at(-1)
    if marks["times"] == marks["multiplied"] or not _is_term(before):
        return marks["times"]
    if not _TERM.fullmatch(spot.after().core) or _is_size(spot, 1):
        return marks["times"]
    is_product = spot.core == "×" or spot.follows(spot.locale.maths) or "/" in before.core
    return marks["multiplied" if is_product else "times"]


def _is_size(spot: Spot, index: int) -> bool:
    """By a word before, or by the unit of its last side."""
    if spot.after(index).core in ("x", "×"):
        index += 2
        if _WITH_UNIT.fullmatch(spot.window.at(index).core):
            return True
    after, sizes = spot.after(index), spot.locale.sizes
    if amounts.is_currency(after.core, spot.locale):
        return False
    return spot.follows(sizes) or after.key in sizes or amounts.is_measured(spot, index)


def _sign_of(token: Token) -> str:
    return token.core or token.trail


def _is_term(token: Token) -> bool:
    return token.trail in ("", ")") and _TERM.fullmatch(token.core) is not None


def _reaches_equals(spot: Spot, step: int, distance: int = 1) -> bool:
    """From the term that is `distance` away."""
    for index in range(distance * step, 2 * _MAX_TERMS * step, 2 * step):
        is_last = index == 0 and step < 0  # Its own punctuation is on the other side.
        if not (is_last or _is_term(spot.window.at(index))):
            return False
        sign = _sign_of(spot.window.at(index + step))
        if sign == "=" or sign not in _OPERATORS:
            return sign == "="
    return False
