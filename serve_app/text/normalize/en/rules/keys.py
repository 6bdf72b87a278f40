"""Keys of a keyboard or a phone."""

import regex

from serve_app.text.normalize.boundaries import words
from serve_app.text.normalize.en.forms import read_form
from serve_app.text.normalize.en.numbers import digits
from serve_app.text.normalize.en.patterns import fullmatch
from serve_app.text.normalize.en.rules.context import Readings, follows, is_numeric
from serve_app.text.normalize.en.tables import table
from serve_app.text.normalize.window import Window

_KEYS = table("""
    ctrl=Control, cmd ⌘=Command, esc=Escape, fn=Function, pgup=Page Up, pgdn=Page Down, ⌥=Option,
    ⇧=Shift, prtsc prtscn=Print Screen, alt=Alt, shift=Shift
""")
_IN_SHORTCUT = _KEYS | table(
    "del=Delete, ins=Insert, win=Windows, opt option=Option, control=Control, command=Command"
)
_MARKS = table("/=slash, -=minus, .=period, `=backtick")
_PRESSING = words("press pressing dial dialing hit enter tap followed key call text")
WORDS = words("Ctrl ctrl Cmd Esc Fn Del Win")


def shortcut(window: Window) -> Readings:
    core = window.at(0).core
    parts = regex.split(r"(?<=.)[+-](?=.)|(?<=[⌘⌥⇧])(?=[^+-])", core)
    if len(parts) > 1 and parts[0].lower() in _IN_SHORTCUT and ("+" in core or core[0] in "Cc⌘⌥⇧"):
        names = (_IN_SHORTCUT.get(p.lower()) or _MARKS.get(p) or read_form(p) for p in parts)
        return [(" plus " if "+" in core else " ").join(names)]
    key = core.lower()
    if key in _KEYS and core != "ESC" and key not in ("alt", "shift"):
        return [_KEYS[key]]
    is_pressed = key in ("del", "win") and window.at(-1).key in ("+", "press", "hit")
    return [_IN_SHORTCUT[key]] if is_pressed and core.istitle() else None


def keypad(window: Window) -> Readings:
    core = window.at(0).core
    if not fullmatch(r"[*#\d]*[*#][*#\d]*", core):
        return None
    if fullmatch(r"#\d+|\*{2,}\d+|\d+\*\d+", core):
        return None
    if not (follows(window, _PRESSING, 10) or fullmatch(r"\*[*#\d]+", core)):
        is_named = len(core) == 1 and window.at(-1).key == "the"
        if not (is_named and window.following().key in ("key", "button", "sign", "symbol")):
            return None
    if core == "#" and window.at(-1).key in ("order", "account", "member", "ticket", "phone"):
        return None
    if core == "*" and is_numeric(window.preceding()) and is_numeric(window.following()):
        return None
    return [" ".join({"*": "star", "#": "pound"}.get(char) or digits(char) for char in core)]
