"""Japanese numbers that are names: phones, postcodes, addresses, orders and versions."""

import regex

from serve_app.text.normalize.han.context import Context
from serve_app.text.normalize.ja import tables
from serve_app.text.normalize.ja.amounts import is_amount
from serve_app.text.normalize.ja.numbers import digits, number

_MARKS = {"-": "の", "(": "の", ")": "の", "+": "プラス", "#": "シャープ", "〒": "郵便番号"}
_PLACE = r"[^はがをにでとも，\P{Han}]|[ヶケ丘]|丁目|の[内門]"


def spell(text: str) -> str:
    text = regex.sub(r"(?<=\p{L})-|-(?=\p{L})", " ", text)
    return "".join(digits(char) or _MARKS.get(char, char) for char in text)


def phone(here: Context) -> str | None:
    if here.match(r"(?:0\d{1,4}|\+\d{1,3})(?:[-()]\d{1,4}){2,4}|0\d{1,4}[-)]\d{4,8}|\+\d{10,}"):
        return spell(here.core)
    if here.match(r"〒\d{3}-?\d{4}"):
        return spell(here.core[1:] if here.is_after("郵便番号は?") else here.core)
    if here.match(r"#\d{4}") and not here.is_after(tables.CODE_BEFORE + "|注文|チケット"):
        return spell(here.core)
    if here.match(r"\d{3}-\d{4}|\d{3,}(?:-\d{3,}){2,}") and not is_amount(here):
        return spell(here.core)
    if here.match(r"\+\d{1,3}") and regex.match(r"\d\d", here.after):
        return spell(here.core)
    return None


def label(here: Context) -> str | None:
    core = here.core.removeprefix("#")
    if not here.match(r"#?[A-Za-z\d]+(?:-[A-Za-z\d]+)*"):
        return None
    if core in tables.EMERGENCY and here.is_before("番 に電話 に通報 へ"):
        return number(core) if core == "110" and here.after == "番" else digits(core)
    if len(core) > 2 and here.is_after(tables.CODE_BEFORE) and not is_amount(here):
        return spell(core)
    if here.match(r"\d+(?:-\d+)+") and (core.count("-") > 1 or _is_address(here)):
        return "の".join(map(number, core.split("-")))
    if not core.isdigit():
        is_long = regex.search(r"\d{6}", core) and regex.search("[A-Z-]", core)
        is_mixed = here.match(r"[A-Z\d]{6,}") and regex.search(r"[A-Z]\d+[A-Z]+\d", core)
        return spell(core) if (is_long or is_mixed) and not is_amount(here) else None
    if len(core) < 3 or is_amount(here):
        return None
    is_grouped = here.window.preceding().core.lstrip("+").isdigit() or here.after.isdigit()
    is_long = len(core) > 5 and not core.endswith("000") and not here.is_after(tables.AMOUNT_BEFORE)
    is_named = core != here.core or here.is_before("で終わ エラー")
    return digits(core) if is_grouped or is_long or is_named else None


def _is_address(here: Context) -> bool:
    if here.is_before("番地 号"):
        return True
    is_placed = here.is_after(r"丁目|[都道府県市区町村]\D{0,7}") and here.is_after(_PLACE)
    return is_placed and not is_amount(here)


def version(here: Context) -> str | None:
    if match := here.match(r"(?:([vV](?:er\.?)?)|)(\d+(?:\.\d+)+)"):
        parts = match[2].split(".")
        if match[1] or len(parts) > 2:
            mark = "ドット" if len(parts) == 4 else "点"
            name = "バージョン" if match[1] and not here.is_after("バージョン[はが]?") else ""
            return name + mark.join(map(number, parts))
    return None
