"""Chinese readings of digits, Latin units and symbols. Han characters are left as they are."""

import regex

from serve_app.text.normalize.addresses import ADDRESS, read_address
from serve_app.text.normalize.han.context import CLOCK, DASH, NUMBER, Context
from serve_app.text.normalize.han.formula import Formula
from serve_app.text.normalize.tokens import OPENERS, is_unspaced
from serve_app.text.normalize.window import Window
from serve_app.text.normalize.zh import amounts, calendar, codes, tables
from serve_app.text.normalize.zh.numbers import code, digits, number

# Read at start-up, so that the patterns are compiled before a listener waits.
SAMPLE = "在2025年3/15，约120，共4321，9:05和5-3，天-5，1/2和65w，5zz/，¥5，A1-2b，2个 - x+y"
_RULES = (
    calendar.year,
    calendar.date,
    calendar.clock,
    codes.phone,
    codes.label,
    codes.serial,
    amounts.ratio,
    amounts.measure,
)
_EDGES = regex.compile(
    rf"(?P<lead>{DASH}|[/+])?(?P<body>.+?)(?P<tail>{DASH}|/)?(?P<open>[(\"'\[]*)"
)
_RANGE_START = (
    r"\d(?:[万亿千百个]?(?![为是到至了于约温])\p{Han}|分钟|小时|公[里斤]|[毫厘千][克升米]|美元|点半|年级)"
    r"|(?:周|星期)[一二三四五六日天]"
)


def _power(exponent: str) -> str:
    said = exponent if exponent.isalpha() else number(exponent)
    return {"2": "的平方", "3": "的立方"}.get(exponent, f"的{said}次方")


_FORMULA = Formula(
    number=number,
    code=code,
    quantity=amounts.quantity,
    power=_power,
    units=tables.UNITS,
    symbols=tables.SYMBOLS | {"-": "杠", "/": "杠", "%": "百分号"},
    signs={"-": "负", "~": "约"},
    in_sums={"-": "减", "/": "除以"},
    fraction="分之",
    per="每",
)


def read(window: Window) -> list[str]:
    core = window.at(0).core
    if not core or is_unspaced(core):
        return [core]
    if ADDRESS.fullmatch(core):
        return [read_address(core, "zh", digits)]
    if len(core) > 2 and core[0] == core[-1] == "$":
        return [_FORMULA.read(core[1:-1], is_in_sum=True)]
    if core in tables.CURRENCIES and regex.fullmatch(NUMBER, window.following().core):
        is_scaled = window.following(1).core in ("万", "亿")
        said = amounts.money(Context(window, core + window.at(1).core)) or [""]
        if is_scaled:
            return ["", number(window.at(1).core), window.at(2).core + tables.CURRENCIES[core]]
        is_named = window.following(1).core == "元"
        return ["", said[0].removesuffix("元") if is_named else said[0]]
    edges = _EDGES.fullmatch(core)
    if not edges or not regex.search("[0-9]", core):
        return [_word(Context(window, core))]
    here = Context(window, edges["body"])
    if here.core in tables.UNITS and here.is_after(
        r"[万亿千多余元每]"
    ):  # "m^2" after 万 or a slash.
        return [
            "每" * (edges["lead"] == "/")
            + tables.UNITS[here.core]
            + _tail(here, edges["tail"] or "")
        ]
    lead = _lead(here, edges["lead"] or "")
    if lead is None:
        lead, here = "", Context(window, edges["lead"] + here.core)
    tail = _tail(here, edges["tail"] or "") + edges["open"]
    readings = amounts.money(here) or ([] if tail else _with_spaced_unit(here)) or [_token(here)]
    readings[0] = lead + readings[0] + tail
    return readings


def _token(here: Context) -> str:
    for rule in _RULES:
        if said := rule(here):
            return said
    if here.match(r"\d+(?:/\d+)+") and here.core.count("/") == 1:
        return "杠".join(code(p) if len(p) > 2 else number(p) for p in here.core.split("/"))
    if match := here.match(r"(\d+)°(\d+)'?(?:(\d+)\"?)?([NSEW]?)|(\d+\.\d+)°([NSEW])"):
        parts = zip((match[1] or match[5], match[2], match[3]), "度分秒", strict=True)
        said = "".join(number(value) + name for value, name in parts if value)
        return tables.BEARINGS.get(match[4] or match[6], "") + said
    if (match := here.match(r"(\d+)F")) and here.is_after(tables.FLOOR_BEFORE):
        return number(match[1]) + "楼"
    if match := here.match(r"(\d+V)/?([\d.]+)A"):
        return f"{amounts.quantity(match[1][:-1], 'V')}{number(match[2].strip('.') or '0')}安"
    return _FORMULA.read(here.core)


def _with_spaced_unit(here: Context) -> list[str]:
    if not here.match(rf"[-+]?{NUMBER}(?:[-~/]{NUMBER})?|{CLOCK}"):
        return []
    unit = here.after.removesuffix("/")
    if not regex.match(r"[%‰°μΩA-Za-z]", unit) or unit in tables.LETTER_UNITS:
        return []
    joined = Context(here.window, here.core + unit)
    said = amounts.measure(joined) or amounts.ratio(joined) or calendar.time(joined.core, True)
    return [said + "每" * (unit != here.after), ""] if said else []


def _lead(here: Context, mark: str) -> str | None:
    """What a mark between a character and a number says. None if it is the number's sign."""
    if not mark:
        return ""
    if mark == "/":
        is_per = (amounts.is_counted(here) or here.core[-1].isalpha()) and not here.is_before("元")
        return "每" if here.is_after("[元块]") and is_per else "，"
    is_joined = here.is_attached and is_unspaced(here.before[-1:])
    if mark == "+":
        is_sign = here.is_after("[为是至到约]") or here.match(r"\d+-.*|86|\d{8,}")
        return "加" if is_joined and not is_sign and not here.after.isdigit() else None
    if is_joined and here.is_after(r"\d号?[楼栋幢座室]|单元") and not here.is_before("楼"):
        return "杠"
    if is_joined and here.is_after(_RANGE_START):
        return "到"
    if mark != "-":
        return "约" if mark == "~" else mark
    if not is_joined or not here.match(r"\d+[A-Za-z]{0,3}"):
        return None
    if here.is_after(tables.NAME_BEFORE) and not here.is_before("度 摄 元 万 分"):
        return ""
    is_signed = here.is_after(tables.SIGN_BEFORE) or not here.core.isdigit()
    return None if is_signed or amounts.is_amount(here) or here.is_before("层 楼 摄") else "杠"


def _tail(here: Context, mark: str) -> str:
    if mark in ("", "/"):
        return "每" * len(mark)
    return "到" if here.is_before("次 第 凌 下 晚 中 上 明 零") else " "


def _word(here: Context) -> str:
    """A token with no digit."""
    core = here.core
    if core.lower() == "vs" and _is_versus(here):
        return "对"
    if core.isalpha():
        if core in tables.ROMAN and here.is_before(tables.ROMAN_AFTER):
            return tables.ROMAN[core] if len(core) > 1 or here.after != "型" else core
        is_unit = core in tables.UNITS and len(core) > 1 and here.is_after(r"\d[万亿千多余]|每")
        return tables.UNITS[core] if is_unit else core
    if regex.fullmatch(DASH, core):
        return _dash(here)
    if core == "/":
        if here.is_after(r"\d") and here.after[:1].isdigit():
            return "除以"
        is_unit = here.after in tables.MEASURE_WORDS or here.is_before(tables.PER_AFTER)
        return "每" if is_unit and here.is_after(r"\d\D{0,4}|[元次]") else core
    if core[0] == "/" and core[1:] in tables.PER_UNITS:
        return "每" + tables.PER_UNITS[core[1:]]
    if core in ("#", "*") and here.is_before("号 键"):
        return ("井" if core == "#" else "星") + "号" * (here.after != "号")
    if here.match(r"[A-Za-z]?(?:[=+×÷<>≤≥≠≈][A-Za-z]{0,2})+|\w\^\w") and "++" not in core:
        return _FORMULA.read(core)
    if match := here.match(r"([A-Za-z]+)\+"):
        return str(match[1]) + ("加" if len(match[1]) == 1 or here.is_before("型 级") else " Plus")
    name = core.rstrip(OPENERS)
    if name in tables.UNITS and len(name) > 1:
        return tables.UNITS[name] + core[len(name) :]
    return tables.SYMBOLS.get(core, core)


def _is_versus(here: Context) -> bool:
    """In capitals it is also Visual Studio."""
    before, after = here.window.at(-1).core, here.window.at(1).core
    if here.core != "VS":
        return bool(before and after)
    is_tool = here.is_after("[用装在的款个和与]|打开|启动|下载|微软")
    return is_unspaced(before) and is_unspaced(after) and not is_tool


def _dash(here: Context) -> str:
    if here.is_after(r"\d\D{0,2}") and regex.match(r"[-¥$]?\d", here.after):
        return "减" if here.core == "-" and here.window.following(1).core == "=" else "到"
    if here.is_after(_RANGE_START) and here.is_before("周 星 次 下 晚 中 第 凌"):
        return "到"
    return "" if here.core == "~" else here.core
