"""Titles and other short forms that need their dot or their neighbours."""

from serve_app.text.normalize.boundaries import (
    NUMBERED,
    is_circa,
    is_first_word,
    is_number_label,
    words,
)
from serve_app.text.normalize.en.amounts import MONEY
from serve_app.text.normalize.en.rules.context import AMOUNT, Readings, cased, is_name, is_numeric
from serve_app.text.normalize.en.tables import DOTTED, NUMBER_LABELS, TITLES
from serve_app.text.normalize.window import Window

WORDS = cased(NUMBER_LABELS).union(DOTTED, TITLES)
HOMOGRAPHS = words("min Min max v c est Est")
_AFTER_MINIMUM = words("order purchase payment balance deposit spend age stay charge of")


def homograph(window: Window) -> Readings:
    token, before = window.at(0), window.preceding()
    has_dot = token.trail[:1] == "."
    if token.core == "min" and before.key in ("a", "one", "two", "five", "ten", "few"):
        if token.trail in ("", ".") and window.at(1).key in _AFTER_MINIMUM:
            return ["minimum"]
        return ["minute" if before.key in ("a", "one") else "minutes"]
    if token.key == "min" and not AMOUNT.fullmatch(before.core) and before.key != "per":
        if MONEY.fullmatch(before.core) or (has_dot and token.core == "min"):
            return ["minimum"]
        after = window.at(1) if token.trail in ("", ".", ":") else token
        return ["minimum"] if after.key in _AFTER_MINIMUM or is_numeric(after) else None
    if token.core == "max" and token.trail == "." and not window.at(1).core[:1].isupper():
        return ["maximum"] if window.at(1).core else None
    if is_circa(window):
        return ["circa"]
    if token.core == "v" and is_name(before) and token.trail in ("", "."):
        return ["versus"] if window.at(1).core[:1].isupper() else None
    if token.key == "est" and token.trail == "." and not token.core.isupper():
        value = window.at(1).core
        return ["established" if len(value) == 4 and value.isdigit() else "estimated"]
    return None


def _chapter(window: Window) -> str:
    return "channel" if window.at(-1).key in ("on", "watch") else "chapter"


def shortened(window: Window) -> Readings:
    token = window.at(0)
    core, has_dot = token.core, token.trail[:1] == "."
    if core in ("Sec", "Ch") and not has_dot and is_numeric(window.following()):
        return ["Section" if core == "Sec" else _chapter(window)]
    if token.key == "ch" and is_number_label(window):
        return [_chapter(window)]
    if token.key in NUMBER_LABELS and is_number_label(window):
        return [NUMBER_LABELS[token.key]]
    if token.key == "no" and has_dot and window.preceding().key in NUMBERED:
        return ["number"]
    if token.key == "ref" and has_dot and not is_first_word(window.at(1)):
        return ["reference"]
    if token.key == "exp" and has_dot and window.at(1).key == "date":
        return ["expiration"]
    if core in ("ext", "Ext") and (has_dot or is_numeric(window.following())):
        return ["extension"]
    if has_dot and core in DOTTED:
        return [DOTTED[core]]
    if core in TITLES and (has_dot or (core not in ("Gen", "Hon") and is_name(window.following()))):
        return [TITLES[core]]
    return None
