"""Japanese readings of digits, Latin units and symbols. Kana and kanji are left as they are."""

import regex

from serve_app.text.normalize.addresses import ADDRESS, read_address
from serve_app.text.normalize.han.context import CLOCK, DASH, NUMBER, Context
from serve_app.text.normalize.han.formula import Formula
from serve_app.text.normalize.ja import amounts, calendar, codes, tables
from serve_app.text.normalize.ja.numbers import digits, number
from serve_app.text.normalize.tokens import is_unspaced
from serve_app.text.normalize.window import Window

# Read at start-up, so that the patterns are compiled before a listener waits.
SAMPLE = "は3/4に9:05と5-3、4321、1234567、時~5、¥5/月、A1-2b、12F、2 kg、5zz、1.2.3 - 2個"
_RULES = (
    calendar.date,
    calendar.clock,
    codes.phone,
    codes.label,
    codes.version,
    amounts.ratio,
    amounts.measure,
)
_EDGES = regex.compile(
    rf"(?P<lead>{DASH}|[/・▲△]|(?:No|Vol|vol|TEL|Tel|FAX)[.:]?(?=\d))?(?P<body>.+?)"
    rf"(?P<tail>{DASH}|[/・])?(?P<open>[(\"'\[]*)"
)
_RANGE_START = (
    r"\d(?:[万億千]?[円時分秒日月年歳人名個回度階]|時間|"
    r"時半|週間|[かヶカ]月)|曜日?|\d[月火水木金土]"
)
_NUMERALS = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII")
_NUMERAL = regex.compile(rf"({'|'.join(_NUMERALS)})(・?[ABC]?)")
_RANK = regex.compile(r"(N[Oo]\.?)?(\d)(\(?)")
_KATAKANA = regex.compile(r"[\p{Katakana}ー]")
_FORMULA = Formula(
    number=number,
    code=digits,
    quantity=amounts.quantity,
    power=lambda exponent: f"の{exponent if exponent.isalpha() else number(exponent)}乗",
    units=tables.UNITS,
    symbols=tables.SYMBOLS | {"-": "の", "/": "スラッシュ", "%": "パーセント"},
    signs={"-": "マイナス", "~": "約"},
    in_sums={"-": "ひく", "/": "わる"},
    fraction="分の",
    per="毎",
)


def read(window: Window) -> list[str]:
    core = window.at(0).core
    if not core or is_unspaced(core):
        return [_character(window)]
    if ADDRESS.fullmatch(core):
        is_rate = core[0] == "/" and core.split("/")[1] in tables.UNITS  # "5ミリ/kg/day"
        return [core if is_rate else read_address(core, "ja", digits)]
    if rank := _rank(window):
        return [rank]
    if len(core) > 2 and core[0] == core[-1] == "$":
        return [_FORMULA.read(core[1:-1], is_in_sum=True)]
    if core in tables.CURRENCIES and regex.fullmatch(NUMBER, window.following().core):
        return ["", *(amounts.money(Context(window, core + window.at(1).core), 1) or [])]
    edges = _EDGES.fullmatch(core)
    if not edges or not regex.search("[0-9]", core):
        return [_word(Context(window, core))]
    here = Context(window, edges["body"])
    if here.core in tables.UNITS and here.is_after("[万億千円]") and not edges["tail"]:  # "m^2"
        return ["毎" * (edges["lead"] == "/") + tables.UNITS[here.core] + edges["open"]]
    lead = _lead(here, edges["lead"] or "")
    if lead is None:
        lead, here = "", Context(window, edges["lead"] + here.core)
    readings = amounts.money(here) or _with_spaced_unit(here) or [_token(here)]
    if rate := _rate(window, readings, has_slash=edges["tail"] == "/"):
        return [lead + rate[0], *rate[1:]]
    readings[0] = lead + readings[0] + _tail(here, edges["tail"] or "") + edges["open"]
    if edges["lead"] == "~" and not lead:
        readings[-1] += "まで" * (not is_unspaced(here.after))
    return readings


def _rank(window: Window) -> str | None:
    """The first few after "No." are said in English."""
    match = _RANK.fullmatch(window.at(0).core)
    if not match or match[2] not in tables.RANKS:
        return None
    if not match[1] and (window.at(-1).core, window.at(-1).trail) != ("No", "."):
        return None
    if window.following().core in ("番", "号", "~", "-"):
        return None
    return "ナンバー" * bool(match[1]) + tables.RANKS[match[2]] + str(match[3])


def _token(here: Context) -> str:
    for rule in _RULES:
        if said := rule(here):
            return said
    if match := here.match(r"(?i)pp?\.(\d+)(?:[-~](\d+))?"):
        return "から".join(number(page) for page in match.groups() if page) + "ページ"
    if match := here.match(r"B(\d)F"):
        return f"地下{number(match[1])}階"
    match = here.match(r"([A-Z]{2,3})(\d{1,4})")
    if match and (here.is_before("便")):
        return f"{match[1]}{number(match[2])}"
    return tables.ORDINALS.get(here.core) or _FORMULA.read(here.core)


def _with_spaced_unit(here: Context) -> list[str]:
    if not here.match(rf"[-+]?{NUMBER}(?:[-~/]{NUMBER})?|{CLOCK}"):
        return []
    if here.window.at(0).core[-1] != here.core[-1] or not regex.match(r"[%°μA-Za-z]", here.after):
        return []
    joined = Context(here.window, here.core + here.after)
    said = amounts.measure(joined) or amounts.ratio(joined) or calendar.time(joined.core)
    return [said, ""] if said else []


def _lead(here: Context, mark: str) -> str | None:
    """What a mark before a number says. None if it is the number's sign."""
    if mark in ("", "・"):
        return mark
    if mark[0].isalpha():
        return tables.ABBREVIATIONS[mark.rstrip(".:")]
    if mark in "▲△":  # A loss in accounts, but a rise in a market report.
        return mark
    if mark == "/":
        return "、"
    if here.is_after(_RANGE_START) and not here.window.at(-1).after:
        return "から"
    if mark == "~":
        return "から" if here.is_after(r"\d\D{0,5}") else ""
    is_name = here.is_attached and here.is_after(r"丁目|番地?|号")
    return "の" if is_name else None if mark == "-" else mark


def _tail(here: Context, mark: str) -> str:
    if mark == "/":
        return "、"
    if mark == "~" or (mark == "-" and here.is_before("翌 午")):
        return "" if here.is_before("から") else "から"
    return mark if mark == "・" else ""


def _rate(window: Window, readings: list[str], has_slash: bool) -> list[str] | None:
    """In "980円/月" the period is said first."""
    said = list(readings)
    if not has_slash:
        while len(said) < 3 and window.following(len(said) - 1).core in tables.COUNTERS:
            said.append(window.at(len(said)).core)
        if len(said) == 1 or window.following(len(said) - 1).core != "/":
            return None
        said.append("")
    name = window.following(len(said) - 1).core
    if name not in tables.PER:
        return None
    after = window.following(len(said)).core
    is_longer = after == "間" and name in "時週年分秒月"
    if regex.match(r"\p{Han}", after) and not is_longer:
        return None
    is_told = Context(window, "").is_after(f"{name}額[はが]?")
    period = "" if is_told else tables.PER[name] + "あたり"
    return [period + said[0], *said[1:], *[""] * (1 + is_longer)]


def _character(window: Window) -> str:
    """Only in brackets is one short for a word: "3月5日(水)", "(株)"."""
    token = window.at(0)
    core = token.core
    if token.trail[:1] not in (")", "）"):
        return core
    if token.lead[-1:] not in ("(", "（") and not window.at(-1).core.endswith("("):
        return core
    if core in tables.WEEKDAYS and Context(window, core).is_after(r"\d日|/\d\d?|-\d\d"):
        return core + "曜日"
    return tables.COMPANIES.get(core, core)


def _word(here: Context) -> str:
    """A token with no digit."""
    core = here.core
    if name := tables.ABBREVIATIONS.get(core):
        is_english = core == "No" and not here.window.at(1).core[:1].isdigit()
        return core if is_english else name
    if numeral := _NUMERAL.fullmatch(core):
        is_sign = regex.search("[Ⅰ-Ⅻ]", here.window.at(0).written)
        if (is_sign and here.is_before(tables.ROMAN_AFTER)) or (
            here.is_attached
            and here.is_after(r"\p{Han}" if is_sign else tables.ROMAN_BEFORE)
            and (is_sign or numeral[1] in tables.ROMAN)
        ):
            return number(str(_NUMERALS.index(numeral[1]) + 1)) + str(numeral[2])
    if core in tables.ROMAN and here.is_before(tables.ROMAN_AFTER):
        return tables.ROMAN[core]
    if core in tables.TITLE_NUMERALS and _KATAKANA.match(here.window.preceding().core):
        is_letter = len(core) == 1 and core in here.window.at(0).written  # "モデルX"
        if not is_letter and not here.is_before(tables.ROMAN_AFTER):
            return tables.TITLE_NUMERALS[core]
    if core in tables.UNITS and here.is_after(r"\d[万億千]"):
        return tables.UNITS[core]
    if regex.fullmatch(DASH + r"\(?", core):
        is_range = here.is_after(r"\d\D{0,3}") and (core == "~" or here.after[:1].isdigit())
        is_days = here.is_after("曜日?|[月火水木金土]") and here.after in tables.WEEKDAYS
        is_route = core == "~" and here.is_after(r"\p{Han}") and regex.match(r"\p{Han}", here.after)
        if is_range and core == "-" and here.window.following(1).core == "=":
            return "ひく"
        return "から" if (is_range or is_days or is_route) and not here.is_before("から") else core
    if core[0] == "/" and core[1:] in tables.UNITS:
        return "毎" + tables.UNITS[core[1:]]
    if core in ("#", "*") and here.is_before("を押 ボタン キー"):
        return "シャープ" if core == "#" else "アスタリスク"
    if core == "〒" and here.is_after("郵便番号は?"):
        return ""
    return core if core in "<>" else tables.SYMBOLS.get(core, core)
