"""English money and measures, within one written word."""

import regex

from serve_app.text.normalize.en.numbers import FRACTION, NUMBER, cardinal, digits, number
from serve_app.text.normalize.en.patterns import fullmatch
from serve_app.text.normalize.en.tables import CURRENCIES, PERIODS, SCALES, UNITS

_CURRENCY = "|".join(map(regex.escape, sorted(CURRENCIES, key=len, reverse=True)))
_SCALE = rf"(?i:{'|'.join(sorted(SCALES, key=len, reverse=True))})"
_SUM = rf"(?P<value>{NUMBER})(?:-?(?P<scale>{_SCALE}))?"
MONEY = regex.compile(
    rf"(?P<sign>[-+])?(?:(?P<currency>{_CURRENCY})(?P<sign>-)?"
    rf"(?:(?P<low>{NUMBER})(?P<low_scale>{_SCALE})?[-~—](?P<again>{_CURRENCY})?)?{_SUM}"
    rf"|(?:(?P<low>{NUMBER})-)?{_SUM}(?P<currency>{_CURRENCY}))(?P<plus>\+)?(?:/(?P<per>\w[\w/]*))?"
)
_SPANS = ("year", "years", "months", "days", "nights")
_VALUE = rf"[-+±]?(?:{FRACTION}|{NUMBER})"
MEASURE = regex.compile(
    rf"(?:(?P<low>{_VALUE})(?P<low_unit>[%°]?[A-Za-z]{{0,4}})[-~—])??(?P<value>{_VALUE})"
    r"(?P<hyphen>-?)(?P<unit>[^\d\s.,+~—-][^\s,+~—-]*)?(?P<plus>\+)?"
)


def read_unit(text: str, is_one: bool) -> str | None:
    """Also powers and rates: "m^2", "mg/dL", "miles/hour"."""
    if text in UNITS:
        return _unit(text, is_one)
    head, *periods = text.split("/")
    names = [_unit(head, is_one), *map(_period, periods)]
    if not head or (names[0] and len(head) > 1):  # After a unit or a count, any noun makes a rate.
        nouns = [per if fullmatch("[a-z]{4,}", per) else None for per in periods]
        names[1:] = [name or noun for name, noun in zip(names[1:], nouns, strict=True)]
    if periods and names[0] is None and (not head or (head.isalpha() and len(head) > 3)):
        names[0] = head
    if periods and head in ("x", "×", "U"):
        names[0] = ("unit" if head == "U" else "time") + "s" * (not is_one)
    # "3 years/36,000 miles" and "3 days/2 nights" are no rates.
    is_pair = names[0] in _SPANS and text.partition("/")[2][:1].isdigit()
    return None if None in names else (", " if is_pair else " per ").join(map(str, names)).strip()


def _period(text: str) -> str | None:
    """What a rate is per: "day", "kg", "5mL"."""
    if match := fullmatch(rf"({NUMBER})([kKM]?)(\p{{L}}*?)", text):
        if name := _unit(match[2] + match[3], is_singular(match[1])):
            return f"{number(match[1])} {name}"
        return None if match[3] else f"{number(match[1])} {SCALES.get(match[2].lower(), '')}"
    return PERIODS.get(text) or _unit(text, True)


def _unit(text: str, is_one: bool) -> str | None:
    if match := fullmatch(r"([kcm]?m|ft|in|mi|yd|s)\^?([23])", text):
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
    is_part = fullmatch(r"\d/\d+", value) is not None
    if unit and regex.match(r"/\d", unit):  # More of a number, not a rate.
        return None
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
    if low_unit and not unit:  # "5W-30"
        return None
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
        for part in per.split("/"):
            name = "month" if part == "m" else _period(part) or _spell_digits(part)
            said += " each" if name == "each" else f" per {name}"
    return said


def _spell_digits(text: str) -> str:
    return str(regex.sub(r"[0-9]+", lambda run: f" {digits(run[0])} ", text))


def currency_name(currency: str, is_one: bool = False) -> str:
    return CURRENCIES[currency].split("|")[not is_one]


def sum_of(value: str, currency: str, scale: str = "", is_adjective: bool = False) -> str:
    if scale:
        return f"{number(value)} {scale} {currency_name(currency, is_adjective)}"
    small_names = CURRENCIES[currency].split("|")[2:]
    whole, _, decimals = value.partition(".")
    decimals = decimals.rstrip("0")
    is_rate = currency.isalpha() and not whole.strip("0")  # Cents alone would lose the currency.
    if decimals and (len(decimals) > 2 or not small_names or is_rate):
        return f"{number(value)} {currency_name(currency)}"
    units, cents = int(whole.replace(",", "") or 0), int(decimals.ljust(2, "0"))
    parts = []
    if units or not cents:
        parts.append(f"{cardinal(units)} {currency_name(currency, units == 1 or is_adjective)}")
    if cents:
        parts.append(f"{cardinal(cents)} {small_names[cents != 1]}")
    return " ".join(parts)
