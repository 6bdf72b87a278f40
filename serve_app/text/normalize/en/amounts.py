"""English money and measures, within one written word."""

import regex

from serve_app.text.normalize.en.numbers import FRACTION, NUMBER, cardinal, number
from serve_app.text.normalize.en.tables import CURRENCIES, PERIODS, SCALES, UNITS

_CURRENCY = "|".join(map(regex.escape, sorted(CURRENCIES, key=len, reverse=True)))
_SCALE = rf"(?i:{'|'.join(sorted(SCALES, key=len, reverse=True))})"
_SUM = rf"(?P<value>{NUMBER})(?:-?(?P<scale>{_SCALE}))?"
MONEY = regex.compile(
    rf"(?P<sign>[-+])?(?:(?P<currency>{_CURRENCY})(?P<sign>-)?"
    rf"(?:(?P<low>{NUMBER})(?P<low_scale>{_SCALE})?[-~—](?P<again>{_CURRENCY})?)?{_SUM}"
    rf"|(?:(?P<low>{NUMBER})-)?{_SUM}(?P<currency>{_CURRENCY}))(?P<plus>\+)?(?:/(?P<per>\w+))?"
)
_VALUE = rf"[-+±]?(?:{FRACTION}|{NUMBER})"
MEASURE = regex.compile(
    rf"(?:(?P<low>{_VALUE})(?P<low_unit>[%°]?[A-Za-z]{{0,4}})[-~—])??(?P<value>{_VALUE})"
    r"(?P<hyphen>-?)(?P<unit>[^\d\s.,+-][^\s.,+-]*)?(?P<plus>\+)?"
)


def read_unit(text: str, is_one: bool) -> str | None:
    """Also powers and rates: "m^2", "mg/dL", "miles/hour"."""
    head, *periods = text.split("/")
    names = [_unit(head, is_one), *(PERIODS.get(per) or _unit(per, True) for per in periods)]
    if periods and names[0] is None and (not head or (head.isalpha() and len(head) > 3)):
        names[0] = head
    return None if None in names else " per ".join(map(str, names)).strip()


def _unit(text: str, is_one: bool) -> str | None:
    if match := regex.fullmatch(r"([kcm]?m|ft|in|mi|yd|s)\^?([23])", text):
        name = _unit(match[1], is_one)
        if match[1] == "s":
            return f"{name} squared"
        return f"{'square' if match[2] == '2' else 'cubic'} {name}"
    if text not in UNITS:
        return None
    one, _, several = UNITS[text].partition("|")
    return one if is_one else several or one + "s"


def is_singular(value: str) -> bool:
    return value.lstrip("-+") == "1"


def read_measure(match: regex.Match[str], is_adjective: bool = False) -> str | None:
    value, unit = match["value"], match["unit"]
    is_one = is_adjective or bool(match["hyphen"]) or (is_singular(value) and not match["low"])
    is_part = regex.fullmatch(r"\d/\d+", value) is not None
    name = read_unit(unit, is_one or is_part) if unit else ""
    if name is None and unit in ("k", "K", "M", "B", "bn", "mn") and match[0] not in ("4K", "8K"):
        name = SCALES[unit.lower()]
    if name is None and unit in ("x", "×"):
        name = "times"
    if name is None and match["hyphen"] and unit.isalpha():
        name = unit
    if name is None or (match["hyphen"] and not unit):
        return None
    said = f"{number(value)} {name}".rstrip() + " plus" * bool(match["plus"])
    if not match["low"]:
        return said
    low_unit = match["low_unit"]
    low_name = "" if low_unit in ("", unit) else read_unit(low_unit, is_singular(match["low"]))
    return None if low_name is None else f"{number(match['low'])} {low_name} to {said}"


def read_money(match: regex.Match[str], scale_after: str = "", is_adjective: bool = False) -> str:
    """With `scale_after`, the "million" of "$5 million", the currency is left to the caller."""
    currency = match["currency"]
    scale = SCALES.get((match["scale"] or "").lower(), "")
    said = {"-": "minus ", "+": "plus ", None: ""}[match["sign"]]
    if low := match["low"]:
        has_cents = "." in low and not (scale or scale_after)
        low_scale = SCALES.get((match["low_scale"] or "").lower(), "")
        said += f"{sum_of(low, currency) if has_cents else number(low)} {low_scale} to "
    if scale_after:
        return said + number(match["value"])
    said += sum_of(match["value"], currency, scale, is_adjective) + " plus" * bool(match["plus"])
    if per := match["per"]:
        said += " per " + ("month" if per == "m" else read_unit(per, True) or PERIODS.get(per, per))
    return said


def currency_name(currency: str, is_one: bool = False) -> str:
    return CURRENCIES[currency].split("|")[not is_one]


def sum_of(value: str, currency: str, scale: str = "", is_adjective: bool = False) -> str:
    if scale:
        return f"{number(value)} {scale} {currency_name(currency, is_adjective)}"
    small_names = CURRENCIES[currency].split("|")[2:]
    whole, _, decimals = value.partition(".")
    decimals = decimals.rstrip("0")
    if decimals and (len(decimals) > 2 or not small_names):
        return f"{number(value)} {currency_name(currency)}"
    units, cents = int(whole.replace(",", "") or 0), int(decimals.ljust(2, "0"))
    parts = []
    if units or not cents:
        parts.append(f"{cardinal(units)} {currency_name(currency, units == 1 or is_adjective)}")
    if cents:
        parts.append(f"{cardinal(cents)} {small_names[cents != 1]}")
    return " ".join(parts)
