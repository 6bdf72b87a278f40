"""Operators between numbers."""

import regex

from serve_app.text.normalize.european import numbers
from serve_app.text.normalize.european.numbers import NUMBER
from serve_app.text.normalize.european.spot import Readings, Spot, taking
from serve_app.text.normalize.tokens import Token

_OPERATORS = {"+": "+", "-": "minus", "=": "equals"}
_OPERATORS |= dict.fromkeys("×x*·⋅∙", "multiplied") | dict.fromkeys("÷/:", "divided")
_TERM = regex.compile(rf"-?\p{{Sc}}?{NUMBER}[%\p{{Sc}}]?")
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
    if is_sure or _reaches_equals(spot, -1) or _reaches_equals(spot, 1):
        return [spot.locale.marks[_OPERATORS[sign]]]
    return None


def read_joined(spot: Spot) -> Readings:
    """Such as "6·7=42"."""
    if not _JOINED.fullmatch(spot.core):
        return None
    if "=" not in spot.core and ("-" in spot.core or spot.after().core != "="):
        return None
    locale = spot.locale
    said = (
        locale.marks[_OPERATORS[piece]]
        if piece in _OPERATORS
        else numbers.say(numbers.parse(piece, locale), locale)
        for piece in _PIECE.findall(spot.core)
    )
    return taking(1, *said)


def _sign_of(token: Token) -> str:
    return token.core or token.trail


def _is_term(token: Token) -> bool:
    return token.trail in ("", ")") and _TERM.fullmatch(token.core) is not None


def _reaches_equals(spot: Spot, step: int) -> bool:
    for index in range(step, 2 * _MAX_TERMS * step, 2 * step):
        if not _is_term(spot.window.at(index)):
            return False
        sign = _sign_of(spot.window.at(index + step))
        if sign == "=" or sign not in _OPERATORS:
            return sign == "="
    return False
