"""Abbreviations, of up to three tokens."""

from dataclasses import dataclass
from functools import cache

import regex

from serve_app.text.normalize.european.tables.locale import Locale
from serve_app.text.normalize.tokens import Token
from serve_app.text.normalize.window import Window

MAX_TOKENS = 3
_STREET = regex.compile(r"(\p{Lu}[\p{L}-]+)([sS])tr")
_NUMBER = regex.compile(r"(\p{Lu}\p{L}+?)\.?-?[nN]r")
_DATED = regex.compile(r"\d\d?(?:[.:-]\d\d?[.:-].*|[:-]\d.*|\.)")
ELIDED = regex.compile(r"(?i)^(?:l|d|all|dell|dall|nell|sull|qu|jusqu)'(?=.)")
_SAINT = regex.compile(r"St(e?-\p{Lu}.+)")
_NUMBERED = regex.compile(r"[A-Z-]*\d.*|[IVX]{2,}")
# Titles that could be an initial or a word, and so need a name after them.
_TITLES = {("fr", "M."): "monsieur", ("fr", "Me"): "maître", ("es", "D."): "don"}
_TITLES |= {("pt", "R."): "rua", ("es", "C."): "calle"}
_PARTICLES = ("de", "do", "da", "dos", "das", "del")
_BEFORE_STREET = ("na", "da", "à", "pela", "em", "en", "la", "endereço", "morada", "dirección")
_BEFORE_LETTER = ("vitamina", "letra", "classe", "série", "grupo", "plano", "hepatite")
_ROYAL = ("rei", "rainha", "imperador", "infante", "príncipe", "ponte", "rodovia", "teatro")
_OPENING = regex.compile(r"horari|horaire|orari|abiert|abr[ei]|ouvert|apert|aten[cd]|atiend")
_GREETINGS = ("bonjour", "bonsoir", "merci", "cher", "avec", "pour", "hola", "estimado", "sr")


@dataclass(frozen=True, slots=True)
class Abbreviation:
    said: str
    num_tokens: int = 1
    may_be_last: bool = False


@cache
def _beginnings(locale: Locale) -> frozenset[str]:
    keys = [key.split() for key in locale.abbreviations | locale.openers]
    return frozenset(" ".join(key[:end]) for key in keys for end in range(1, len(key)))


def find(window: Window, index: int, locale: Locale) -> Abbreviation | None:
    """The one that starts at `index`."""
    token = window.at(index)
    core = ELIDED.sub("", token.core, count=1) if "'" in token.core else token.core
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
    said = _TITLES.get((locale.language, dotted))
    is_measure = window.at(index - 1).core[-1:].isdigit() and not window.at(index - 1).trail
    if said in ("rua", "calle") and not is_measure and _is_street(window, index):
        return Abbreviation(said)
    if said and window.at(index + 1).core.istitle():
        before = window.at(index - 1)
        is_initial = before.core.istitle() and not before.trail and before.key not in _GREETINGS
        return None if is_initial else Abbreviation(said)
    if (locale.language, dotted) == ("pt", "D."):
        return _dom(window, index, locale)
    if locale.language == "fr" and (saint := _SAINT.fullmatch(core)):
        return Abbreviation(f"Saint{saint[1]}", may_be_last=True)
    if core[:1].isdigit() and window.at(index - 1).key in locale.before_date:
        return None  # "24/7" is also a day.
    if (has_dot or "-" in core) and (found := _weekday(window, index, locale, core, has_dot)):
        return found
    if found := _look_up(dotted, locale, 1) or _look_up(core, locale, 1):
        return found
    said = locale.before_number.get(dotted)
    if said and token.trail in ("", ".") and _NUMBERED.fullmatch(window.at(index + 1).core):
        return Abbreviation(said)
    return None


def _look_up(text: str, locale: Locale, count: int) -> Abbreviation | None:
    if said := locale.openers.get(text):
        return Abbreviation(said, count)
    said = locale.abbreviations.get(text)
    return Abbreviation(said, count, may_be_last=True) if said else None


def _is_street(window: Window, index: int) -> bool:
    """Where the name alone does not tell, as "R. dos Santos" may be a person."""
    is_cued = window.at(index - 1).key in _BEFORE_STREET
    first = window.at(index + 1).core
    if _NUMBERED.fullmatch(first):  # Named for a date.
        return window.following(index + 1).core == "de" and window.at(index + 3).core.istitle()
    if first not in _PARTICLES:
        return is_cued and first.istitle()
    name = window.at(index + 2)
    if not name.core.istitle():
        return False
    return is_cued or (name.trail == "," and window.at(index + 3).core[:1].isdigit())


def _dom(window: Window, index: int, locale: Locale) -> Abbreviation | None:
    """Only before a name whose gender is known."""
    before = window.at(index - 1)
    if before.key in _BEFORE_LETTER or (before.key in locale.labels and not before.trail):
        return None
    is_known = before.key in (*_ROYAL, *locale.streets, *locale.small_words)
    if before.core.istitle() and not is_known and (not before.trail or len(before.core) == 1):
        return None  # An initial.
    name = window.at(index + 1)
    gender = locale.rulers.get(name.key) if name.core.istitle() else None
    return Abbreviation("Dom" if gender == "m" else "Dona") if gender else None


def _lettered_days(window: Window, index: int, locale: Locale, core: str) -> list[str | None]:
    """Such as "L-S", which may also be sizes or initials."""
    first, _, last = core.partition("-")
    order = list(locale.day_letters)
    if first not in order or last not in order[order.index(first) + 1 :]:
        return []
    is_cued = core == "L-V" or any(_OPENING.match(token.key) for token in window.behind)
    if not is_cued and window.at(index).trail in ("", ":", ","):
        has_link = window.at(index + 1).key in locale.day_ranges
        is_cued = _DATED.fullmatch(window.at(index + 1 + has_link).core) is not None
    return [locale.day_letters[first], locale.day_letters[last]] if is_cued else []


def _german(window: Window, index: int, core: str, has_dot: bool) -> Abbreviation | None:
    if has_dot and (match := _STREET.fullmatch(core)):
        return Abbreviation(f"{match[1]}{match[2]}traße", may_be_last=True)
    if has_dot and (match := _NUMBER.fullmatch(core)) and len(match[1]) > 3:
        return Abbreviation(f"{match[1]}nummer")
    if core == "Fr" and has_dot and window.at(index - 1).key not in ("bis", "-"):
        return Abbreviation("Frau") if window.at(index + 1).core.istitle() else None
    return None


def _day_range(before: Token, first: str, last: str, locale: Locale) -> str:
    """With its opening word, unless the text has one."""
    key = "" if before.trail else before.key
    if not locale.day_ranges or key in (*locale.day_ranges, *locale.articles, *locale.prepositions):
        return f"{first} {locale.day_ranges.get(key, locale.marks['to'])} {last}"
    opener, link = next(iter(locale.day_ranges.items()))
    return f"{opener} {first} {link} {last}"


def _weekday(
    window: Window, index: int, locale: Locale, core: str, has_dot: bool
) -> Abbreviation | None:
    """Most are also words, so they need a range, a date or a time."""
    days = [locale.weekdays.get(part.rstrip(".")) for part in core.lower().split("-")]
    days = _lettered_days(window, index, locale, core) or days
    if len(days) == 2 and days[0] and days[1]:
        return Abbreviation(
            _day_range(window.at(index - 1), days[0], days[1], locale), may_be_last=True
        )
    if len(days) > 1 or not days[0] or not has_dot or (locale.language == "de" and core.islower()):
        return None
    after, links = window.at(index + 1), (locale.marks["to"], locale.marks["and"], "-")
    is_dated = _DATED.fullmatch(after.core + after.trail[:1]) and core != "mar"
    if after.core.isdigit() and not after.trail:
        is_dated = window.at(index + 2).key in (*locale.months, *locale.short_months)
    is_listed = after.core in links or (window.at(index - 1).key in links and core != "mar")
    if is_dated or is_listed or window.at(index).trail in (".,", ".:"):
        return Abbreviation(days[0], may_be_last=True)
    return None
