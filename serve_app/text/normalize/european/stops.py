"""Whether a dot ends a sentence, or belongs to an abbreviation or an ordinal."""

from serve_app.text.normalize.european import abbreviations, calendar, ordinals
from serve_app.text.normalize.european.tables import LOCALES
from serve_app.text.normalize.european.tables.locale import Locale
from serve_app.text.normalize.tokens import Token
from serve_app.text.normalize.window import Window

_DOTTED_GERMAN_UNITS = ("Min", "Std", "Sek", "Stk", "Tbl", "I.E")


def is_full_stop(window: Window, index: int, language: str) -> bool | None:
    """None where these languages have no rule of their own."""
    if not (locale := LOCALES.get(language)):
        return None
    token, before = window.at(index), window.at(index - 1)
    is_counted = before.core[-1:].isdigit()
    is_dated = before.key == "de" and window.at(index - 2).core[:1].isdigit()
    if (is_counted and token.core in ("fr", "Fr")) or (
        is_dated and token.key in locale.short_months
    ):
        return _opens(window.at(index + 1))
    if is_counted and token.core in _DOTTED_GERMAN_UNITS:  # A noun may follow.
        return _is_first_word(window.at(index + 1), locale)
    if is_counted and (token.core in locale.units or token.key in locale.short_months):
        return _opens(window.at(index + 1))
    for back in reversed(range(abbreviations.MAX_TOKENS)):
        found = abbreviations.find(window, index - back, locale)
        if found and found.num_tokens > back:
            if found.num_tokens > back + 1 or not found.may_be_last:
                return False
            after = window.at(index + 1)
            return _is_first_word(after, locale) if language == "de" else _opens(after)
    if token.key in ("a.m", "p.m") or (token.key == "m" and before.key in ("a", "p")):
        return _opens(window.at(index + 1))
    if is_counted and token.core in locale.scales and len(token.core) <= 3:
        after = window.at(index + 1)
        is_named = language == "de" or after.core in locale.currencies
        return _is_first_word(after, locale) if is_named else _opens(after)
    if token.core in ("Fr", "SFr", "S/", "Bs") and window.at(index + 1).core[:1].isdigit():
        return False
    if language == "de" and token.core[:1].isdigit():
        return _after_german_number(window, index, locale)
    if len(token.core) == 1 and token.core.isupper():
        return _is_first_word(window.at(index + 1), locale)
    if language == "de" and ordinals.ROMAN.fullmatch(token.core):
        return _is_first_word(window.at(index + 1), locale)
    return None


def _after_german_number(window: Window, index: int, locale: Locale) -> bool:
    core = window.at(index).core
    if calendar.is_short_date(core):
        return _opens(window.at(index + 1))
    if len(core.rpartition("-")[2]) > 3 or not ordinals.is_german_ordinal(window, index, locale):
        return True
    return _is_first_word(window.at(index + 1), locale)


def _opens(token: Token) -> bool:
    return not token.written or token.core[:1].isupper() or token.lead[:1] in ("¿", "¡")


def _is_first_word(token: Token, locale: Locale) -> bool:
    is_small = token.key in locale.small_words and (len(token.core) > 1 or not token.trail)
    return not token.written or (_opens(token) and is_small)
