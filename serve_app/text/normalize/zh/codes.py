"""Chinese numbers that are names: phones, orders, rooms, plates, models and versions."""

import regex

from serve_app.text.normalize.han.context import Context
from serve_app.text.normalize.zh import tables
from serve_app.text.normalize.zh.amounts import is_amount
from serve_app.text.normalize.zh.numbers import code, digits, number

_PHONE = (
    r"\+86.*|\+\d{1,3}(?:-\d{2,}){2,}|\+\d{10,}|0\d{2,3}[-)]?\d{7,8}(?:-\d+)?"
    r"|0\d{2,3}\)\d{3,4}-\d{4}|\d{3,4}(?:-\d{3,}){2,}"
)
_GROUP = regex.compile(r"\+?\d+(?:-\d{3,})*")
_MARKS = {"-": "杠", "*": "星号", "#": "井号", "/": "斜杠", "_": "下划线", "·": "", ".": "点"}


def spell(text: str) -> str:
    """Hyphens only group the digits of a long number, but short groups would run together."""
    if regex.fullmatch(r"\d{3,}(?:-\d{3,})+", text):
        return code(text)
    return "".join(code(char) or _MARKS.get(char, char) for char in text)


def phone(here: Context) -> str | None:
    if here.match(_PHONE) and here.match(r"[\d+)-]+"):
        return "加" * (here.core[0] == "+") + ")".join(map(code, here.core.split(")")))
    if match := here.match(r"(1\d\d|\d{4,6})[*]+(\d{4}|\d{3}X)"):
        is_masked = here.match(r"1[3-9]\d[*]+\d+") or here.is_after(tables.CODE_BEFORE)
        return f"{code(match[1])}星号{spell(match[2])}" if is_masked else None
    if here.match(r"0\d{2,3}-\d{3,4}") and here.after.isdigit():
        return code(here.core)
    if here.match(r"\+\d{1,3}") and regex.match(r"\d\d", here.after):
        return "加" + code(here.core)
    return None


def label(here: Context) -> str | None:
    """Digits alone, which only their neighbours tell from an amount."""
    core = here.core
    if not here.match(r"\d[\d-]*\d") or here.is_after("第"):
        return None
    if len(core) == 2 and here.is_after(r"\d[秒米]") and not is_amount(here):  # 9秒83, 1米75
        return digits(core)
    if here.is_before("折") and len(core) == 2:
        return digits(core) if core[1] != "0" else None
    if core in tables.NAMED_AFTER and here.is_before(tables.NAMED_AFTER[core]):
        is_range = here.after in "到和或" and here.window.following(1).core[:1].isdigit()
        if not is_range or here.window.following(1).core in (*tables.NAMED_AFTER, "110", "119"):
            return code(core)
    is_room = here.match(r"(?:\d+-)*\d{3,}") and here.is_before(tables.CODE_AFTER)
    if is_room or (here.match(r"\d{3}") and here.is_before("路")):
        return spell(core)
    if here.is_after(tables.CODE_BEFORE) and (len(core) > 6 or not is_amount(here)):
        return spell(core)
    if (match := here.match(r"(\d{3})-(\d+)")) and here.is_after(tables.MAKER_BEFORE):
        return f"{code(match[1])}杠{number(match[2])}"
    if here.is_after("GB(?:/T)?|ISO|IEC"):
        return "杠".join(map(code, core.split("-")))
    if not core.isdigit() or is_amount(here):
        return None
    if core in tables.EMERGENCY or core == "120":
        if here.is_after(rf"{tables.AMOUNT_BEFORE}|(?:[压率速重高分]|\d[到至])[是为在到]?"):
            return None
        is_called = here.is_after(r"[叫报警救]了?|\d[或和，]") or not (here.before or here.after)
        is_range = here.after in ("到", "至")
        return code(core) if is_called or (core != "120" and not is_range) else None
    is_grouped = (_GROUP.fullmatch(here.window.preceding().core) and len(core) > 2) or (
        here.after.isdigit() and len(here.after) in (3, 4) and len(core) > 2
    )
    if is_grouped or len(core) > 12 or here.match(r"1[3-9]\d{9}|[48]00\d{7}"):
        return code(core)
    if len(core) > 2 and here.is_after(tables.ROOM_BEFORE):
        return code(core)
    if len(core) > 2 and core[-2:] != "00" and here.is_after(tables.MODEL_BEFORE):
        return code(core)
    is_long = len(core) > 5 or here.match(r"9[56]\d{3}|123\d\d")
    if is_long and not core.endswith("000") and here.before:
        return None if here.is_after(tables.AMOUNT_BEFORE) else code(core)
    return None


def serial(here: Context) -> str | None:
    """Digits with letters or marks."""
    if match := here.match(r"(?i)no\.(\d+)"):
        return "第" + number(match[1]) if len(match[1]) < 3 else "编号" + code(match[1])
    if match := here.match(r"#(\d{3,})|(\d+)#"):
        return code(match[1]) if match[1] else number(match[2]) + "号" * (here.after != "号")
    if match := here.match(r"([vV]?)(\d+(?:\.\d+){2,})(?::(\d+))?"):
        read_part = code if here.core.count(".") == 3 else number
        port = f"冒号{code(match[3])}" if match[3] else ""
        return f"{match[1]}{'点'.join(map(read_part, match[2].split('.')))}{port}"
    if match := here.match(r"[fF]/(\d+(?:\.\d+)?)"):  # An aperture.
        return "F" + number(match[1])
    if match := here.match(r"(720|1080|1440|2160)([pPi])"):
        return f"{digits(match[1])}{match[2]}"
    if here.match(r"\d+(?:-\d+){2,}"):
        return "杠".join(code(p) if len(p) > 2 else number(p) for p in here.core.split("-"))
    if not here.match(r"(?=.*[A-Za-z])[A-Za-z\d]+(?:[-_·][A-Za-z\d]+)*"):
        return None
    is_mixed = here.match(r"[A-Z\d·]{6,}") and regex.search(r"[A-Z]·?\d+[A-Z]+\d|·", here.core)
    is_long = regex.search(r"\d{7}", here.core) or here.match(r"0x[\dA-Fa-f]+")
    is_labelled = len(here.core) > 3 and here.is_after(tables.CODE_BEFORE)
    is_room = here.match(r"\d{3,4}[A-Z]") and here.is_before(tables.CODE_AFTER)
    return spell(here.core) if is_mixed or is_long or is_labelled or is_room else None
