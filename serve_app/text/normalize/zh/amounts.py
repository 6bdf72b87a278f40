"""Chinese money, measures, ranges, fractions and scores."""

from decimal import Decimal

import regex

from serve_app.text.normalize.han.context import DASH, NUMBER, Context
from serve_app.text.normalize.zh import tables
from serve_app.text.normalize.zh.numbers import cardinal, count, number

_CURRENCY = "|".join(map(regex.escape, tables.CURRENCIES))
_PRICE = rf"{NUMBER}[kKwWMB]?"
_MONEY = regex.compile(
    rf"([-+]?)({_CURRENCY})(-?)({_PRICE})(?:{DASH}(?:{_CURRENCY})?({_PRICE}))?(?:/([a-z]+\^?\d?))?"
)
_UNIT = r"[%‰]|[°μΩA-Za-z][A-Za-zΩμ^23/·]*"
_MEASURE = regex.compile(
    rf"(?:(?P<low>[-+]?{NUMBER})(?P<low_unit>{_UNIT})?{DASH})?(?P<value>[-+]?{NUMBER})"
    rf"(?P<unit>{_UNIT})?"
)
_SIGNS = {"-": "负", "+": "正"}


def is_counted(here: Context) -> bool:
    if here.is_after(r"第\d*|分之|\d月"):
        return False
    if here.is_before("栋 幢 排 组 床 座") and (
        here.is_after("[号区园苑期]") or here.window.following(1).core[:1].isdigit()
    ):
        return False  # An address or a seat.
    is_measured = here.after in tables.MEASURE_WORDS or here.is_before(tables.COUNTED_AFTER)
    return is_measured and not here.is_before(tables.NOT_COUNTED_AFTER)


def is_amount(here: Context) -> bool:
    return here.after in tables.MEASURE_WORDS or here.is_before(tables.AMOUNT_AFTER)


def money(here: Context) -> list[str] | None:
    """The currency comes after 万 and 亿, so those tokens are read too."""
    match = _MONEY.fullmatch(here.core)
    if not match or (match[6] and match[6] not in tables.PER_UNITS):
        return None
    sign, currency, inner_sign, low, high, per = match.groups()
    prices = "到".join(_price(value) for value in (low, high) if value)
    said = [_SIGNS.get(sign or inner_sign, "") + prices]
    following = here.window.following
    while len(said) < 3 and (scale := following(len(said) - 1).core) in ("万", "亿", "千"):
        said.append(scale)
    is_named = here.is_before(tables.CURRENCY_AFTER) or following(len(said) - 1).core == "元"
    said[-1] += "" if is_named else tables.CURRENCIES[currency]
    said[-1] += "每" + tables.PER_UNITS[per] if per else ""
    return said


def _price(text: str) -> str:
    if text[-1] in tables.SCALES:
        text = format(Decimal(f"{text[:-1].replace(',', '')}e{tables.SCALES[text[-1]]}"), "f")
    return count(regex.sub(r"\.0+$|(?<=\.\d)0$", "", text))


def quantity(value: str, unit: str) -> str | None:
    if unit in ("%", "‰"):
        share = "百分之" if unit == "%" else "千分之"
        return _SIGNS.get(value[0], "") + share + number(value.lstrip("+-"))
    return _with_unit(count(value), unit)


def _with_unit(said: str, unit: str) -> str | None:
    name, *pers = unit.split("/")
    if name not in tables.UNITS and name not in tables.LETTER_UNITS:
        return None
    if any(per not in tables.PER_UNITS for per in pers):
        return None
    said += tables.UNITS.get(name, name)
    if pers in (["h"], ["s"]):
        return f"每{tables.UNITS[pers[0]]}{said}"
    return "每".join([said, *(tables.PER_UNITS[per] for per in pers)])


def measure(here: Context) -> str | None:
    match = _MEASURE.fullmatch(here.core)
    if not match:
        return None
    low, value, unit = match["low"], match["value"], match["unit"] or ""
    low_unit = match["low_unit"] or unit
    if unit in ("%", "‰") or low_unit != unit:
        ends = [(low, low_unit), (value, unit)] if low else [(value, unit)]
        parts = [quantity(v, u) if u else number(v) for v, u in ends]
        return None if None in parts else "到".join(map(str, parts))
    values = [low, value] if low else [value]
    if here.is_before("元 块 美元"):
        values = [regex.sub(r"\.00$|(?<=\.\d)0$", "", value) for value in values]
    is_two = "2" in values and (unit or is_counted(here))
    said = "到".join(map(count if is_two else number, values))
    if "负" in said and (unit in ("°C", "°") or (not unit and here.is_before("度 摄"))):
        said = said.replace("负", "" if here.is_after("零下") and not low else "零下")
    if not unit:
        return said
    if unit in tables.CURRENCIES:
        return said + tables.CURRENCIES[unit]
    if unit in tables.ELECTRIC_UNITS and (
        here.is_after(tables.ELECTRIC_BEFORE) or here.is_before(tables.ELECTRIC_AFTER)
    ):
        return said + tables.ELECTRIC_UNITS[unit]
    if unit in ("k", "K") and low:
        return "到".join(number(value) + unit for value in values)
    if unit == "s" and here.is_after("[a-z]|小米"):  # iPhone 6s
        return None
    return _with_unit(said, unit)


def ratio(here: Context) -> str | None:
    match = here.match(r"(\d{2,3})/(\d{2,3})(mmHg)?")
    if match and (match[3] or here.is_after("血压[^，]{0,6}") or here.is_before("毫米汞")):
        return f"{number(match[1])}比{number(match[2])}{tables.UNITS.get(match[3], '')}"
    if (match := here.match(r"(\d\.\d|\d+)/(5|10|100)")) and here.is_after(tables.RATING_BEFORE):
        return f"{number(match[1])}分，满分{number(match[2])}" + "分" * (here.after != "分")
    if (here.match(r"\d+/\d+") and here.is_after("第")) or here.core in ("24/7", "985/211"):
        return None
    if match := here.match(rf"(-?)(?:(\d+) )?({NUMBER})/(\d+)([a-zA-Z]*)"):
        if match[5] and match[5] not in tables.UNITS:
            return None
        whole = f"{cardinal(match[2])}又" if match[2] else ""
        said = f"{'负' * len(match[1])}{whole}{cardinal(match[4])}分之{number(match[3])}"
        return said + tables.UNITS.get(match[5], "")
    if here.match(rf"{NUMBER}(?::{NUMBER})+"):
        return "比".join(map(number, here.core.split(":")))
    if match := here.match(r"(\d+)-(\d+)"):
        left, right = number(match[1]), number(match[2])
        is_score = here.is_after(tables.SCORE_BEFORE) and not is_counted(here)
        if is_score or here.is_before(tables.SCORE_AFTER):
            return f"{left}比{right}"
        is_house = here.is_after("[路街巷道弄图表]") and not is_amount(here)
        if is_house or (int(match[1]) >= int(match[2]) and not is_amount(here)):
            return None if here.is_before("月 日 时") else f"{left}杠{right}"
    return None
