"""Times of day."""

from itertools import pairwise

import regex

from serve_app.text.normalize.european import amounts, numbers
from serve_app.text.normalize.european.spot import Readings, Spot, Unsure, taking
from serve_app.text.normalize.european.tables.locale import Locale

_ONE = r"([01]?\d|2[0-4])(?:([:.hH])([0-5]\d)?)?(?:h|hs|hrs|min)?"
_TIMES = regex.compile(rf"{_ONE}(?:-{_ONE})?([ap]\.?m)?")
_MINUTES = regex.compile(r"[0-5]\d")
_MERIDIEM = regex.compile(r"([ap])\.?m")
_SCORE = regex.compile(r"(\d\d?):(\d\d?)")
_HOUR_WORDS = ("h", "hs", "hrs", "hr", "horas", "heures", "uhr")
_DURATIONS = ("stunden", "std", "minuten", "min", "minutos", "minutes", "minuti", "ore")
_FROM = {"it": "dalle", "pt": "das"}
_SCORE_REACH = 4
_TIME_LABELS = ("las", "la", "às", "das", "alle", "dalle", "ore")


def read_time(spot: Spot) -> Readings:
    locale, language = spot.locale, spot.language
    if not (match := _TIMES.fullmatch(spot.core)):
        return _score(spot)
    if _is_score(spot):
        return _score(spot)
    hour, mark, minutes, end_hour, end_mark, end_minutes, meridiem = match.groups()
    marks = {mark, end_mark} - {None}
    last, has_word = 0, False
    if language == "es" and not meridiem:
        meridiem, last = _meridiem(spot)
    if not meridiem and spot.after().key in _HOUR_WORDS:
        last, has_word = 1, True
    if language == "fr" and has_word and not marks and spot.after().key == "h":
        marks = {"h"}
        if _MINUTES.fullmatch(spot.after(1).core) and not amounts.is_measured(spot, 2):
            last, written = 2, spot.after(1).core
            minutes, end_minutes = (minutes, written) if end_hour else (written, None)
    is_sure = bool(meridiem) or (language == "de" and spot.after().key == "uhr")
    if ":" in marks and spot.after().key in _DURATIONS:
        raise Unsure
    if "." in marks and not is_sure:
        is_cued = spot.before in locale.before_time and (language != "de" or spot.before == "um")
        is_sure = is_cued and (has_word or not amounts.is_measured(spot, 0))
    is_sure = is_sure or ":" in marks or bool(marks & {"h", "H"} and language in ("fr", "pt"))
    if not (is_sure or marks or end_hour) and spot.before in _TIME_LABELS and int(hour) in (1, 21):
        is_sure = language == "es" and not spot.is_noun(spot.after())
    if spot.before == "all'" and spot.core == "1":
        is_sure = not spot.is_noun(spot.after()) and not amounts.is_measured(spot, 0)
    if not is_sure or (meridiem and language != "es"):
        return None
    has_word = has_word or spot.core.endswith(("h", "hs", "hrs", "min"))
    has_word = has_word or (language == "pt" and "h" in marks)
    said = [_time(int(hour), int(minutes or 0), locale, has_word, is_last=not end_hour)]
    if end_hour:
        link = "alle" if language == "it" else "às" if language == "pt" else amounts.until(spot)
        said += [link, _time(int(end_hour), int(end_minutes or 0), locale, has_word)]
        if language in _FROM and spot.before not in locale.before_time:
            said.insert(0, _FROM[language])
    if meridiem:
        said.append(_part_of_day(int(end_hour or hour), meridiem[0]))
    return taking(last + 1, *said)


def _meridiem(spot: Spot) -> tuple[str | None, int]:
    after = spot.after()
    if match := _MERIDIEM.fullmatch(after.key):
        return match[1], 1
    if after.key in ("a", "p") and after.trail == "." and spot.after(1, past_dot=True).key == "m":
        return after.key, 2
    return None, 0


def _part_of_day(hour: int, half: str) -> str:
    if hour == 12:
        return "del mediodía" if half == "p" else "de la noche"
    if half == "a":
        return "de la madrugada" if hour < 6 else "de la mañana"
    return "de la tarde" if hour % 12 < 8 else "de la noche"


def _time(hour: int, minutes: int, locale: Locale, has_word: bool, is_last: bool = True) -> str:
    language = locale.language
    hours = numbers.cardinal(hour, locale, "n" if language == "de" else "f")
    rest = numbers.cardinal(minutes, locale, "f" * (language == "fr")) if minutes else ""
    unit = locale.units["h"]
    word = unit.one if hour == 1 or (hour == 0 and language != "es") else unit.many
    if language == "de":
        parts = [hours, "Uhr" * bool(is_last or rest), rest]
    elif language == "fr":
        parts = [hours, word, rest]
    elif language == "es":
        rest = numbers.padded(f"{minutes:02}", locale) if minutes else ""
        parts = [hours, rest, word * ((has_word and is_last) or (hour > 12 and not rest))]
    elif language == "pt" and has_word and rest:
        parts = [hours, word, "e", rest, "minuto" if minutes == 1 else "minutos"]
    else:
        parts = [hours, f"e {rest}" if rest else word * (language == "pt")]
    return " ".join(filter(None, parts))


def _is_score(spot: Spot) -> bool:
    """In spite of its shape. A match also has a time, so a word of sport is not enough."""
    locale, window = spot.locale, spot.window
    if spot.core[0] == "0" or not (match := _SCORE.fullmatch(spot.core)) or match[2][0] == "0":
        return False
    is_german, is_linked = spot.language == "de", spot.before in locale.before_score
    keys = [token.key for token in window.behind]
    is_cued = spot.follows(locale.leads) or (is_german and ("zur", "pause") in pairwise(keys))
    if is_german and spot.before == "mit" and not is_cued:  # The verb may come last.
        is_cued = any(token.key in (*locale.leads, "pause") for token in spot.ahead(_SCORE_REACH))
    if not is_cued or spot.after().key in (*_HOUR_WORDS, *_DURATIONS):
        return False
    name = window.preceding().core
    is_team = is_german and name.istitle() and name not in locale.weekdays.values()
    return is_linked or spot.before in locale.leads or (is_team and int(match[2]) % 5 != 0)


def _score(spot: Spot) -> Readings:
    if not (match := _SCORE.fullmatch(spot.core)):
        return None
    first, second = (numbers.cardinal(int(part), spot.locale) for part in match.groups())
    return taking(1, first, spot.locale.marks["score"], second)
