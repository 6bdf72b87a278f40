"""Two numbers with a slash or a cross between: fractions, ratings, pressures and sizes."""

import regex

from serve_app.text.normalize.european import agreement, amounts, calendar, numbers, sums
from serve_app.text.normalize.european.spot import Readings, Spot, Unsure, taking

_RATIO = regex.compile(r"((?:[1-9]\d{0,3}|0)(?:[.,]\d)?)/([1-9]\d{0,3})(h?)")
_FRACTION = regex.compile(r"([1-9]\d?)/([2-9]|[1-9]\d|100)")
_WHOLE = regex.compile(r"(?!(?:19|20)\d\d$)\d[\d.,]*")  # No year.
_ITALIAN_MARKS = (30, 60, 110)
_TIMES = regex.compile(r"(?:(\d)-)?(\d\d?)[x×]")
_SIZE = regex.compile(r"(\d{1,4}(?:[x×]\d{1,4}){1,2})([cm]?m)?")
_SCORE = regex.compile(r"(\d\d?)[x×](\d\d?)")
_PRESSURE = regex.compile(r"tensi[oó]n|pres+(?:ión|ão|ion)|blutdruck")
_OUT_OF = {"es": "sobre", "fr": "sur", "de": "von", "pt": "de", "it": "su"}
_OVER = _OUT_OF | {"de": "zu", "pt": "por"}
_SPANS = ("h", "horas", "heures", "ore", "días", "jours", "giorni", "dias")


def read_fraction(spot: Spot) -> Readings:
    """Most are also dates or ratings, so they need a sum, a word of maths or a whole."""
    locale = spot.locale
    if not (match := _FRACTION.fullmatch(spot.core)) or spot.before.isdigit():
        return None
    top, part = int(match[1]), locale.parts.get(match[2])
    if not sums.is_operand(spot):
        if (
            spot.core in locale.fractions
            or spot.follows(locale.ratings)
            or agreement.is_label(spot)
        ):
            return None
        is_named = not locale.maths.isdisjoint(spot.window.keys_behind(1))
        if not is_named and spot.before in locale.before_date:
            return None
        if not is_named and not (part and top < int(match[2])):
            return None
        is_cued = spot.follows(locale.maths) and not spot.is_plural(spot.after())
        if not (is_cued or _has_whole(spot)):
            return None
    if not part:
        bottom = numbers.cardinal(int(match[2]), locale)
        return taking(1, numbers.cardinal(top, locale), locale.marks["divided"], bottom)
    if top > 1:
        return taking(1, numbers.cardinal(top, locale), part.many)
    return taking(1, numbers.cardinal(1, locale, "n" if spot.language == "de" else "m"), part.one)


def _has_whole(spot: Spot) -> bool:
    """As in "2/5 of 30" and "2/5 of the pupils", but not in "2/5 from 9 to 11"."""
    locale = spot.locale
    index = int(spot.after().key == (locale.marks["of"] or "von"))
    whole = spot.after(index)
    if whole.key in locale.partitives and bool(index) == (spot.language == "es"):
        noun = spot.after(index + 1)
        return spot.is_noun(noun) and noun.key not in locale.ratings
    if not index or not _WHOLE.fullmatch(whole.core):
        return False
    after = spot.after(2).key
    return after not in (*locale.ratings, *_SPANS[:4], locale.marks["to"], "às", "uhr")


def _is_mark(spot: Spot, scale: int) -> bool:
    """Out of an unusual total, as an exam's."""
    locale, after = spot.locale, spot.after()
    if scale > 200 or calendar.month_of(after, locale) or amounts.is_measured(spot, 0):
        return False
    if not locale.ratings.isdisjoint(spot.window.keys_behind(3)) and not spot.is_plural(after):
        return True
    is_usual = spot.language == "it" and scale in _ITALIAN_MARKS
    return is_usual and spot.before == "con" and not spot.is_noun(after)


def read_ratio(spot: Spot) -> Readings:
    locale, language = spot.locale, spot.language
    if not (match := _RATIO.fullmatch(spot.core)):
        return None
    if spot.core in locale.fractions:
        return _fraction(spot)
    first, second = numbers.parse(match[1], locale), int(match[2])
    top, bottom = numbers.say(first, locale), numbers.cardinal(second, locale)
    after = spot.after()
    if match[3] or after.key in _SPANS:
        is_interval = language == "pt" and first.whole == second  # "de 8/8h".
        if not is_interval and first.whole >= second:
            raise Unsure
        unit = locale.units["h"].many if match[3] or after.key == "h" else ""
        said = f"{top} {'em' if is_interval else locale.marks['to']} {bottom}"
        if language == "it":
            said = amounts.italian_range(spot, top, bottom, first.whole, second)
        return taking(1 + (after.key == "h"), said, unit)
    if after.core == "mmHg":
        return taking(2, top, _OVER[language], bottom, locale.units["mmHg"].many)
    if first.whole > second and any(_PRESSURE.search(t.key) for t in spot.window.behind):
        return taking(1, top, _OVER[language], bottom)
    is_rating = second in (5, 10, 20, 100) or _is_mark(spot, second)
    if first.whole <= second and is_rating and not agreement.is_label(spot):
        return taking(1, top, _OUT_OF[language], bottom)
    if agreement.is_label(spot):
        return taking(1, top, locale.marks["/"], bottom)
    if first.whole > 1900 or second > 1900:  # A season, or a law and its year.
        return taking(1, top, locale.marks["/"] * (first.whole < 1900), bottom)
    if first.whole + second > 200:
        return None
    raise Unsure


def _fraction(spot: Spot) -> Readings:
    locale, after = spot.locale, spot.after()
    said, unit = locale.fractions[spot.core], locale.units.get(after.core)
    if spot.before.isdigit():  # A mixed number.
        raise Unsure
    if not unit and not spot.is_noun(after):
        return [said]
    noun = unit.one if unit else after.core
    if spot.core != "1/2":
        return taking(2, said, f"{agreement.of(noun, locale)} {noun}".replace("' ", "'").strip())
    gender = unit.gender if unit else agreement.gender_of(noun, locale)
    if gender not in locale.halves:
        raise Unsure
    if spot.language == "de":
        one = agreement.counting(numbers.Number(1), spot, gender, noun)
        half = "halben" if len(one) > 4 else locale.halves[gender].split()[1]
        return taking(2, one, half, noun)
    return taking(2, locale.halves[gender], noun)


def read_score(spot: Spot) -> Readings:
    """A cross is also a size's or a sum's, so it needs a word of sport or two teams."""
    locale, text, last = spot.locale, spot.core, 0
    is_cued = any(token.key in locale.results for token in spot.window.behind)
    is_after_team = spot.language == "pt" and spot.window.preceding().core.istitle()
    if not (is_cued or is_after_team):
        return None
    if text.isdigit() and spot.after().key in ("x", "×"):
        text, last = f"{text}x{spot.after(1).core}", 2
    if not (match := _SCORE.fullmatch(text)) or amounts.is_measured(spot, last):
        return None
    after = spot.after(last)
    if after.core == "=" or (after.core.islower() and spot.is_plural(after)):
        return None
    if not is_cued and not (last and after.core.istitle()):
        return None
    if spot.language == "es" and text == "2x1" and spot.before in ("un", "el"):
        return None  # An offer.
    first, second = (numbers.cardinal(int(goals), locale) for goals in match.groups())
    return taking(last + 1, first, locale.marks["score"], second)


def read_times(spot: Spot) -> Readings:
    locale = spot.locale
    if match := _SIZE.fullmatch(spot.core):
        sides = [numbers.padded(side, locale) for side in regex.split("[x×]", match[1])]
        unit = locale.units.get(match[2] or spot.after().core)
        said = f" {locale.marks['times']} ".join(sides)
        return taking(1 + (not match[2]), said, unit.many) if unit else [said]
    if spot.language != "de" or not (match := _TIMES.fullmatch(spot.core)):
        return None
    counts = (numbers.cardinal(int(count), locale, "n") for count in match.groups() if count)
    return [f" {amounts.until(spot)} ".join(counts) + "mal"]
