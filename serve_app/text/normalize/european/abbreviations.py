"""Abbreviations, of up to three tokens."""

from dataclasses import dataclass
from functools import cache

import regex

from serve_app.text.normalize.european.tables import de
from serve_app.text.normalize.european.tables.locale import Locale
from serve_app.text.normalize.window import Window

MAX_TOKENS = 3
_STREET = regex.compile(r"(\p{Lu}[\p{L}-]+)([sS])tr")
_NUMBER = regex.compile(r"(\p{Lu}\p{L}+?)\.?-?[nN]r")
_DAYS = regex.compile(r"(\p{Lu}\p{Ll})\.?-(\p{Lu}\p{Ll})")


@dataclass(frozen=True, slots=True)
class Abbreviation:
    said: str
    num_tokens: int = 1
    may_be_last: bool = False


@cache
def _beginnings(locale: Locale) -> frozenset[str]:
    keys = [key.split() for key in locale.abbreviations | locale.openers]
    return frozenset(" ".join(key[:end]) for key in keys for end in range(1, len(key)))


def find(window: Window, index: int, locale: Locale, core: str = "") -> Abbreviation | None:
    """The one that starts at `index`."""
    token = window.at(index)
    core = core or token.core
    has_dot = token.trail[:1] == "." and token.trail[:2] != ".."
    text = dotted = core + "." * has_dot
    count = 1
    while text in _beginnings(locale) and window.at(index + count - 1).trail in ("", "."):
        after = window.at(index + count)
        if after.said is not None or after.lead:
            break
        text += f" {after.core}{'.' * after.trail.startswith('.')}"
        count += 1
        if found := _look_up(text, locale, count):
            return found
    if locale.language == "de" and (found := _german(window, index, core, has_dot)):
        return found
    if core == "M" and has_dot and locale.language == "fr" and window.at(index + 1).core.istitle():
        before = window.at(index - 1)
        is_initial = before.core.istitle() and before.key in locale.rulers
        return None if is_initial else Abbreviation("monsieur")
    if found := _look_up(dotted, locale, 1) or _look_up(core, locale, 1):
        return found
    said = locale.before_number.get(dotted)
    is_counted = window.at(index - 1).core[-1:].isdigit() and not window.at(index - 1).trail
    if said and token.trail in ("", ".") and not is_counted:
        after = window.at(index + 1).core
        return Abbreviation(said) if after[:1].isdigit() or (has_dot and after.isupper()) else None
    return None


def _look_up(text: str, locale: Locale, count: int) -> Abbreviation | None:
    if said := locale.openers.get(text):
        return Abbreviation(said, count)
    said = locale.abbreviations.get(text)
    return Abbreviation(said, count, may_be_last=True) if said else None


def _german(window: Window, index: int, core: str, has_dot: bool) -> Abbreviation | None:
    if has_dot and (match := _STREET.fullmatch(core)):
        return Abbreviation(f"{match[1]}{match[2]}traße", may_be_last=True)
    if has_dot and (match := _NUMBER.fullmatch(core)) and len(match[1]) > 3:
        return Abbreviation(f"{match[1]}nummer")
    if (match := _DAYS.fullmatch(core)) and all(day in de.WEEKDAYS for day in match.groups()):
        return Abbreviation(" bis ".join(de.WEEKDAYS[day] for day in match.groups()), 1, True)
    if core not in de.WEEKDAYS or not has_dot:
        return None
    after = window.at(index + 1)
    if core == "Fr" and after.core.istitle() and window.at(index - 1).key != "bis":
        return Abbreviation("Frau")
    is_dated = after.core[:1].isdigit() and after.trail[:1] == "." and len(after.core) < 3
    is_listed = after.key in ("bis", "und", "-") or window.at(index - 1).key in ("bis", "und", "-")
    if is_dated or is_listed or window.at(index).trail == ".,":
        return Abbreviation(de.WEEKDAYS[core], may_be_last=True)
    return None
