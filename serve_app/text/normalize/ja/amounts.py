"""Japanese money, measures, ranges, fractions and scores."""

import regex

from serve_app.text.normalize.han.context import DASH, NUMBER, Context
from serve_app.text.normalize.ja import tables
from serve_app.text.normalize.ja.numbers import cardinal, number

_CURRENCY = "|".join(map(regex.escape, tables.CURRENCIES))
_MONEY = regex.compile(
    rf"([-+]?)({_CURRENCY})(-?{NUMBER})(?:{DASH}(?:{_CURRENCY})?({NUMBER}))?(?:/([a-zA-Z]+))?"
)
_UNIT = r"[%‰]|[°μΩA-Za-z][A-Za-zμ^23/]*"
_MEASURE = regex.compile(
    rf"(?:(?P<low>[-+]?{NUMBER})(?P<low_unit>{_UNIT})?{DASH})?(?P<value>[-+]?{NUMBER})"
    rf"(?P<unit>{_UNIT})?"
)


def is_amount(here: Context) -> bool:
    return here.after in tables.COUNTERS or here.is_before(tables.AMOUNT_AFTER)


def money(here: Context, start: int = 0) -> list[str] | None:
    """The currency comes after 万 and 億, so those tokens are read too. They follow `start`."""
    match = _MONEY.fullmatch(here.core)
    if not match or (match[5] and match[5] not in tables.UNITS):
        return None
    sign, currency, low, high, per = match.groups()
    values = (sign + low.removeprefix(sign and "-"), high)
    said = ["から".join(number(regex.sub(r"\.0+$", "", value)) for value in values if value)]
    following = here.window.following
    while len(said) < 5:
        after = following(start + len(said) - 1).core
        if after in ("千", "万", "億", "兆"):
            said.append(after)
        elif len(said) > 1 and regex.fullmatch(r"[\d,]*\d", after) and after[0] != ",":
            said.append(cardinal(after))
        else:
            break
    if not (following(start + len(said) - 1).core == "円" or here.is_before(tables.CURRENCY_AFTER)):
        said[-1] += tables.CURRENCIES[currency]
    said[-1] += "毎" + tables.UNITS[per] if per else ""
    return said


def quantity(value: str, unit: str) -> str | None:
    return _with_unit(number(value), unit)


def _with_unit(said: str, unit: str, names_speed: bool = True) -> str | None:
    if unit == "°F":
        return f"華氏{said}度"
    if unit in tables.CURRENCIES:
        return said + tables.CURRENCIES[unit]
    name, *pers = names = unit.split("/")
    if any(part not in tables.UNITS for part in names):
        return None
    if name in ("m", "km") and len(pers) == 1 and pers[0] in tables.SPEEDS:
        return tables.SPEEDS[pers[0]] * names_speed + said + tables.UNITS[name]
    return said + "毎".join(tables.UNITS[part] for part in names).replace("毎時間", "毎時")


def measure(here: Context) -> str | None:
    match = _MEASURE.fullmatch(here.core)
    if not match:
        return None
    said, unit = number(match["value"]), match["unit"]
    if here.core == "0" and here.is_before("時 点"):
        return cardinal("0")
    if low := match["low"]:
        first = quantity(low, match["low_unit"]) if match["low_unit"] else number(low)
        if not first:
            return None
        said = f"{first}から{said}"
    if unit == "F":
        return (
            None if here.is_after("座席[はが]?|席[はが]?") or here.is_before("席") else said + "階"
        )
    if unit == "A" and here.is_after(r"(?:電流|契約|定格|出力).{0,4}"):
        return said + "アンペア"
    if unit == "s" and here.is_after("[a-z]"):  # iPhone 6s
        return None
    return _with_unit(said, unit, not here.is_after("[時分秒]速[はが]?約?")) if unit else said


def ratio(here: Context) -> str | None:
    match = here.match(r"(\d{2,3})/(\d{2,3})(mmHg)?")
    if match and (match[3] or here.is_after("血圧[^，]{0,6}")):
        return f"{number(match[1])}の{number(match[2])}{tables.UNITS.get(match[3], '')}"
    if (match := here.match(r"(\d\.\d|\d+)/(5|10|100)")) and here.is_after(tables.RATING_BEFORE):
        return f"{number(match[2])}点中{number(match[1])}"
    if match := here.match(rf"(?:(\d+) )?({NUMBER})/(\d+)"):
        whole = f"{cardinal(match[1])}と" if match[1] else ""
        return f"{whole}{cardinal(match[3])}分の{number(match[2])}"
    if here.match(rf"{NUMBER}(?::{NUMBER})+"):
        return "対".join(map(number, here.core.split(":")))
    if (match := here.match(r"(\d+)-(\d+)")) and not is_amount(here):
        left, right = number(match[1]), number(match[2])
        if here.is_after(tables.SCORE_BEFORE) or here.is_before(tables.SCORE_AFTER):
            return f"{left}対{right}"
        return f"{left}の{right}" if int(match[1]) >= int(match[2]) else None
    return None
