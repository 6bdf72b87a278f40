"""Sums whose scale or currency is a word of its own."""

import regex

from serve_app.text.normalize.boundaries import words
from serve_app.text.normalize.en.amounts import (
    MONEY,
    currency_name,
    is_singular,
    read_money,
    sum_of,
)
from serve_app.text.normalize.en.numbers import NUMBER, cardinal, number
from serve_app.text.normalize.en.rules.context import WHOLE_SCALES, Readings, is_adjective
from serve_app.text.normalize.en.tables import CURRENCIES, SCALES
from serve_app.text.normalize.window import Window

WORDS = frozenset(CURRENCIES)
_NUMBER = regex.compile(NUMBER)
_DETERMINERS = words("the your our my this that their his her one")
_PRICED = words(
    "fee charge credit deposit bill gift voucher coupon discount copay deductible refund payment "
    "plan bonus fine limit minimum late monthly annual service transfer loan rebate balance option"
)


def amount(window: Window) -> Readings:
    token = window.at(0)
    if match := MONEY.fullmatch(token.core):
        after = window.following() if not (match["scale"] or match["per"]) else None
        if after and (after.key in WHOLE_SCALES or after.core in ("M", "B", "K")):
            name = currency_name(match["currency"], is_adjective(window, 1, 1))
            return [read_money(match, after.key), f"{SCALES[after.key]} {name}"]
        if after and after.core in CURRENCIES and match["currency"] == "$" and not match["low"]:
            return ["minus " * (match["sign"] == "-") + sum_of(match["value"], after.core), ""]
        if after and after.key in ("dollars", "euros", "pounds"):
            return [read_money(match), ""]
        is_price = after and after.key in _PRICED and window.preceding().key in _DETERMINERS
        return [read_money(match, is_adjective=bool(is_price) or is_adjective(window, 1))]
    if _NUMBER.fullmatch(token.core) and (code := window.following().core) in CURRENCIES:
        if "." in token.core:
            return [sum_of(token.core, code), ""]
        return [cardinal(token.core), currency_name(code, is_singular(token.core))]
    return None


def code_first(window: Window) -> Readings:
    """As in "EUR 15.50", "CAD $20" and "Rs. 500"."""
    token = window.at(0)
    core = token.core
    if core not in CURRENCIES or token.trail not in ("", "." * (core == "Rs")):
        return None
    after = window.at(1)
    value = after.core.removeprefix("$")
    if after.lead or after.said is not None or not _NUMBER.fullmatch(value):
        return None
    if (scale := window.following(1).key) in WHOLE_SCALES:
        return ["", number(value), f"{SCALES[scale]} {currency_name(core)}"]
    return ["", sum_of(value, core)]
