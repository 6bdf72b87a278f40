"""Ordinals, and Roman numerals in names and centuries."""

import regex

from serve_app.text.normalize.european import agreement, calendar, numbers
from serve_app.text.normalize.european.spot import Readings, Spot, Unsure, taking
from serve_app.text.normalize.european.tables import de
from serve_app.text.normalize.european.tables.locale import Locale, genders, words
from serve_app.text.normalize.window import Window

_SUFFIXED = regex.compile(r"([1-9]\d{0,2})\.?(°|ª|\p{Ll}{1,4})((?<=[°ª])[ABDE])?")
_SUFFIXES = {
    "es": genders(m="° o er ro do to mo vo no ero", f="ª a ra da ta ma va na era"),
    "pt": genders(m="° o", f="ª a"),
    "it": genders(m="° o", f="ª a"),
    "fr": genders(m="er ers e es ème èmes eme è ième", f="re res ère ères ere"),
}
_LONG_FRENCH = regex.compile(r"([1-9]\d{3,14})(?:e|ème)")
_SECOND = {"2nd": "second", "2nde": "seconde", "2d": "second", "2de": "seconde"}
_RANKED = regex.compile(r"arrivat|classificat|finit|qued[óoaé]|termin|lleg|ficou|ficar|chegou")
_MASCULINE = words("el del al o do no ao il nel dal")
_ARTICLES = _MASCULINE | words("la a da na alla della nella in su sua seu suo")
_GERMAN_DAYS = regex.compile(r"(\d\d?)\.?-(\d\d?)")
ROMAN = regex.compile(r"(?=[IVX])(X{0,3})(IX|IV|V?I{0,3})(e|er|ème|re)?")
_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_CENTURIES = ("secolo", "sec", "secoli")
_WEATHER = regex.compile(r"temp|m[aá]xim|m[ií]nim|massim|f[ei]+bre|febbre|[hf]orno|[aâá]ng[uo]l")
_LAST_ORDINAL_NAME = 10  # "Felipe sexto", but "Alfonso trece".


def read_ordinal(spot: Spot) -> Readings:
    if spot.language == "de":
        return _german(spot)
    if spot.language == "fr" and spot.core in _SECOND:
        return [_SECOND[spot.core]]
    if spot.language == "fr" and (long := _LONG_FRENCH.fullmatch(spot.core)):
        return [numbers.ordinal(int(long[1]), spot.locale)]
    match = _SUFFIXED.fullmatch(spot.core)
    if not match or not (gender := _SUFFIXES[spot.language].get(match[2])):
        return None
    after = spot.after()
    is_before_noun = spot.is_noun(after) and after.key not in (
        "izq",
        "dcha",
        "izquierda",
        "derecha",
    )
    if match[2] in ("a", "o") and not (is_before_noun and spot.before in _ARTICLES):
        return None  # A house or a seat.
    if match[2] == "°" and not (match[3] or "." in spot.core or _is_ordinal(spot, int(match[1]))):
        return None
    if is_before_noun and match[2] == "°" and spot.language == "it":
        gender = spot.locale.articles.get(spot.before, gender)
    said = numbers.ordinal(int(match[1]), spot.locale, gender, is_before_noun or match[2] == "er")
    return taking(1, said + "s" * match[2].endswith("s"), match[3])


def _is_ordinal(spot: Spot, value: int) -> bool:
    """The ring of "3°" is typed for both an ordinal and degrees."""
    after, locale = spot.after(), spot.locale
    if any(_WEATHER.match(token.key) for token in spot.window.behind) or after.core == "F":
        return False
    if after.core == "C":
        return spot.window.at(-1).core[:1].isdigit()  # A flat, after its house number.
    if spot.is_noun(after) or agreement.is_label(spot) or after.core in ("A", "B", "D"):
        return True
    if spot.before in _MASCULINE:
        return True
    if value == 1 and after.key == "de" and calendar.month_of(spot.after(1), locale):
        return True
    if _RANKED.match(spot.before):
        return True
    return "º" in spot.window.at(0).written and value <= _LAST_ORDINAL_NAME


def is_german_ordinal(window: Window, index: int, locale: Locale) -> bool:
    """Whether the dot after a number makes an ordinal of it."""
    before, after = window.at(index - 1), window.at(index + 1)
    if after.core[:1].islower() or after.key in de.ORDERED or calendar.month_of(after, locale):
        return True
    if after.core == "-" or (after.core.isdigit() and after.trail == "."):
        return True
    if before.key in ("am", "vom", "zum", "dem", "den", "im"):
        return True
    has_article = before.key in de.ORDINAL_ENDINGS or before.key in (
        "der",
        "ihr",
        "sein",
        "an",
        "ab",
    )
    return has_article and after.core.isalpha() and after.key not in locale.small_words


def _german(spot: Spot) -> Readings:
    window, locale = spot.window, spot.locale
    days = _GERMAN_DAYS.fullmatch(spot.core)
    if window.at(0).trail[:1] != "." or not (days or (spot.core.isdigit() and len(spot.core) < 4)):
        return None
    if window.at(0).trail == "." and not is_german_ordinal(window, 0, locale):
        return None
    after = spot.after(past_dot=True)
    month = calendar.month_of(after, locale)
    is_named = spot.is_noun(after) and not month
    ending = agreement.german_ending(spot, after.core if is_named else "")
    values = days.groups() if days else [spot.core]
    said = " bis ".join(numbers.ordinal(int(value), locale) + ending for value in values)
    return [said, month] if month else [said]


def read_roman(spot: Spot) -> Readings:
    if not (match := ROMAN.fullmatch(spot.core)):
        return None
    locale, window = spot.locale, spot.window
    value = 10 * len(match[1]) + _UNITS.index(match[2])
    if match[3]:
        is_word = spot.language != "fr" or spot.core in ("Ie", "Ver", "Ire")
        return None if is_word else [numbers.ordinal(value, locale, _SUFFIXES["fr"][match[3]])]
    name = window.preceding()
    if name.core[:1].isupper() and (gender := locale.rulers.get(name.key)):
        return _regnal(spot, value, gender)
    if spot.before in ("via", "piazza", "corso", "viale", "rua") and spot.core != "I":
        return [numbers.cardinal(value, locale)]  # A street named for a date.
    is_letter = len(spot.core) == 1
    if spot.before in locale.streets and spot.core != "I":
        month = spot.after(int(spot.after().key == "de"))
        if calendar.month_of(month, locale) or not (is_letter or spot.is_noun(spot.after())):
            return [numbers.cardinal(value, locale)]
    is_listed = spot.before in ("y", "e", "et", "al", "a", "ao") and ROMAN.fullmatch(
        window.at(-2).core
    )
    if (spot.before in locale.labels and spot.before != "die") or is_listed:
        if is_letter and not spot.before.startswith(("s", "cap", "chap", "kap", "t", "part", "a")):
            return None
        is_ordinal = spot.language == "pt" and spot.before.startswith("séc") and value <= 10
        if spot.language == "it" and (is_listed or spot.before in _CENTURIES):
            is_ordinal = True
        return [(numbers.ordinal if is_ordinal else numbers.cardinal)(value, locale)]
    gender = locale.articles.get(spot.before, "m" * (spot.before[-1:] == "'"))
    if gender and spot.language != "fr":
        after = spot.after()
        if after.key in _CENTURIES or (not is_letter and spot.is_noun(after)):
            return [numbers.ordinal(value, locale, gender, is_before_noun=True)]
    return None


def _regnal(spot: Spot, value: int, gender: str) -> Readings:
    locale, window = spot.locale, spot.window
    if len(spot.core) == 1 and window.at(0).trail == ".":
        after = window.at(1)
        if after.core[:1].isupper() and after.key not in locale.small_words:
            return None  # An initial.
    if spot.language == "de":
        return [_german_regnal(spot, value, gender)]
    last = {"fr": 1, "it": 99}.get(spot.language, _LAST_ORDINAL_NAME)
    is_ordinal = value <= last
    return [numbers.ordinal(value, locale, gender) if is_ordinal else numbers.spell(value, locale)]


def _german_regnal(spot: Spot, value: int, gender: str) -> str:
    """The case comes from the preposition before the name and its titles."""
    behind = list(reversed(spot.window.behind))[:4]
    known = de.DATIVE | de.ACCUSATIVE
    first = next((t for t in behind if not t.core.istitle() or t.key in known), None)
    word = first.key if first and not first.trail else ""
    said = numbers.ordinal(value, spot.locale).title()
    if word in de.DATIVE:
        return f"{'der' if gender == 'f' else 'dem'} {said}n"
    if word in de.GENITIVE:
        raise Unsure
    if gender == "f":
        return f"die {said}"
    return f"den {said}n" if word in de.ACCUSATIVE else f"der {said}"
