"""Capitals that are a word in one sentence and an acronym in another."""

from serve_app.text.normalize.boundaries import words
from serve_app.text.normalize.en.letters import is_word, spell
from serve_app.text.normalize.en.patterns import fullmatch
from serve_app.text.normalize.en.rules.context import Readings, is_numeric
from serve_app.text.normalize.en.tables import ABBREVIATIONS
from serve_app.text.normalize.tokens import Token
from serve_app.text.normalize.window import Window

# Words among other capitals, and spelt elsewhere.
_EITHER = words("IT US AM WHO HI SAT ACT LED SEA ERA DOE LAX DEN")
_DETERMINERS = words("the an our your their my")
_AFTER_ACRONYM = words(
    "department team support desk help helpdesk staff services manager dollars citizen citizens "
    "government customers residents"
)
_BEFORE_PRONOUN = {
    "IT": words(
        "do did love got get that's fix touch take use try buy want need lose miss drop open keep "
        "send sign share delete read mean made make nailed worth stop"
    ),
    "US": words("call join help tell let contact trust with about give text choose"),
}
_AFTER_PRONOUN = words("to now today at on in again if when first right know up off out") | {""}
_BEFORE_LETTERS = words(
    "confirmation reference locator pnr booking ticker symbol plate initials flight spelled spelt"
)
_FILLERS = words("is code number")


def capitals(window: Window) -> Readings:
    core = window.at(0).core
    if match := fullmatch(r"((?:[A-Z]\.){2,})(-\p{L}+|'s)", core):  # "U.S.-based"
        return [spell(match[1]) + match[2].replace("-", " ")]
    if core in ABBREVIATIONS:
        return None
    if fullmatch(r"[A-Za-z](?:\.[A-Za-z])+|[A-Z](?:-[A-Z]){2,}", core):
        return [spell(core)]
    if not fullmatch(r"[A-Z]{2,}", core):
        return None
    label = next((key for key in window.keys_behind(4) if key not in _FILLERS), "")
    if label in _BEFORE_LETTERS and len(core) <= 6 and not _is_shouted(window.at(-1)):
        is_emphasis = core in ("NOT", "NOW", "STILL", "FREE", "FINAL", "VALID", "IS", "ON", "WAS")
        return None if is_emphasis else [spell(core)]
    before = window.preceding()
    if core == "OR" and before.key in ("the", "an"):
        return [spell(core)]
    if core not in _EITHER:
        return None
    if core == "AM":
        return [spell(core) if is_numeric(before) or not _is_among_capitals(window) else "am"]
    is_noun = before.key in _DETERMINERS and core in ("IT", "US", "WHO")
    if is_noun or window.following().key in _AFTER_ACRONYM:
        return [spell(core)]
    is_object = before.key in _BEFORE_PRONOUN.get(core, ()) and (
        window.following().key in _AFTER_PRONOUN
    )
    return [core.lower() if is_object or _is_among_capitals(window) else spell(core)]


def _is_among_capitals(window: Window) -> bool:
    if window.at(-1).core == "I" or any(map(_is_shouted, list(window.behind)[-3:])):
        return True
    return _is_shouted(window.following())


def _is_shouted(token: Token) -> bool:
    stem = token.core.partition("'")[0]
    return token.core.isupper() and stem.isalpha() and (is_word(stem) or "'" in token.core)
