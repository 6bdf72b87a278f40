"""English readings that depend on the neighbouring words.

A rule gives one reading for each token that it takes, or None if it does not apply.
"""

import regex

from serve_app.text.normalize.boundaries import is_first_word, is_number_label, is_street, words
from serve_app.text.normalize.en.amounts import (
    MEASURE,
    MONEY,
    currency_name,
    is_singular,
    read_measure,
    read_money,
    read_unit,
    sum_of,
)
from serve_app.text.normalize.en.calendar import MERIDIEM, date, read_time
from serve_app.text.normalize.en.forms import PHONE, YEAR, read_form, version
from serve_app.text.normalize.en.numbers import (
    FRACTION,
    NUMBER,
    cardinal,
    digit_groups,
    digits,
    number,
    ordinal,
    year,
)
from serve_app.text.normalize.en.tables import (
    ABBREVIATIONS,
    CURRENCIES,
    DAYS,
    DOTTED,
    MONTHS,
    NUMBER_LABELS,
    SCALES,
    UNITS,
)
from serve_app.text.normalize.tokens import Token
from serve_app.text.normalize.window import REMEMBERED, Window

Readings = list[str] | None

_NUMBER = regex.compile(NUMBER)
_AMOUNT = regex.compile(rf"[~<>≈±+-]?(?:{NUMBER}[-~])?(?:{FRACTION}|{NUMBER})[kKM+]?")
_DAY = regex.compile(r"(?i)(0?[1-9]|[12]\d|3[01])(?:st|nd|rd|th)?")
_DAYS = regex.compile(rf"{_DAY.pattern}(?:-{_DAY.pattern})?")
_NUMERALS = "II III IV V VI VII VIII IX X XI XII XIII XIV XV XVI"
_ROMAN = {numeral: value for value, numeral in enumerate(_NUMERALS.split(), start=2)}
_NUMBERED = words("chapter part war act phase stage type volume section level title class book")
_REGNAL = words("henry george elizabeth charles louis edward william richard james paul benedict")
_CODE_LABELS = words(
    "code pin otp passcode password zip postcode id order confirmation reference ref tracking "
    "account ticket invoice serial extension ext ending ends digits booking reservation case "
    "policy card cvv phone routing sku claim"
)
_CODE_FILLERS = words("is was number no # in with your the be will now it's reads of code id")
_DIAL_WORDS = words("call dial text phone calling ring fax tel enter")
_PAIRED_LABELS = words("room flight suite apt apartment rm ste highway route unit gate")
_STREETS = words(
    "st street ave avenue rd road blvd boulevard dr drive ln lane way ct court hwy highway pkwy "
    "parkway expy place terrace square broadway"
)
_COMPASS = {"N": "North", "S": "South", "E": "East", "W": "West"}
_BEFORE_YEAR = words("in since year until till during circa before after early late mid")
_BEFORE_RECENT_YEAR = words("the our your their its of from by between fiscal")
_BEFORE_DECADE = words(
    "the my your his her their our early mid late low high upper lower and or to"
)
_PLACES = words("apt apartment seat gate room row unit suite flat platform exit section grade")
_BEFORE_DATE = words("on by due until till before after dated")
_NOT_NOUNS = words("was is has as its his this us does plus across thus always perhaps")
_COUNTED = words("people men women children feet staff hundred thousand million billion percent")
_WHOLE_SCALES = words("thousand million billion trillion bn mn lakh crore")
_ATTENTION = frozenset().union(
    ABBREVIATIONS,
    DOTTED,
    DAYS,
    UNITS,
    CURRENCIES,
    _ROMAN,
    _COMPASS,
    ("x", "X", "sq", "fl", "cu", "C", "F"),
)
_ATTENTION_ANY_CASE = frozenset().union(MONTHS, NUMBER_LABELS, ("dr", "st", "am", "pm", "bn"))


class English:
    def __init__(self, region: str) -> None:
        self._is_day_first = region in ("gb", "au", "nz", "ie", "in", "za")

    def read(self, window: Window) -> list[str]:
        token = window.at(0)
        core = token.core
        if core.isalpha() and core not in _ATTENTION and token.key not in _ATTENTION_ANY_CASE:
            return ["pi" if core == "π" else core]
        if regex.search("[0-9]", core):
            said = _unit(window) or _money(window) or self._date(window) or _time(window)
            said = said or _phone(window) or _integer(window) or _quantity(window)
        else:
            said = _unit(window) or _sign(window) or _abbreviation(window)
        return said or [read_form(core, self._is_day_first)]

    def _date(self, window: Window) -> Readings:
        token, before = window.at(0), window.at(-1)
        if match := regex.fullmatch(r"(\d\d?)/(\d\d?)", token.core):
            is_padded = token.core[0] == "0" or match[2][0] == "0"
            if not (is_padded or before.key in _BEFORE_DATE):
                return None
            is_share = int(match[1]) < int(match[2]) <= 4 and not is_padded
            if is_share and (before.key == "by" or window.following().key == "of"):
                return None
            month, day = match.groups()[:: -1 if self._is_day_first else 1]
            said = date(month, day, "", self._is_day_first)
            return [said] if said else None
        if not (match := _DAYS.fullmatch(token.core)):
            return None
        days = " to ".join(ordinal(day) for day in match.groups() if day)
        is_after_day = _DAY.fullmatch(window.at(-2).core) and not window.at(-2).trail
        if _is_month(before) and not is_after_day and before.trail in ("", "."):
            is_count = before.key in ("may", "march") and before.core.islower()
            return None if is_count else [days]
        after = window.following()
        if _is_month(after) and not (after.key in ("may", "march") and after.core.islower()):
            return [f"{'' if before.key == 'the' else 'the '}{days} of", MONTHS[after.key]]
        return None


def _is_month(token: Token) -> bool:
    return token.key in MONTHS and (token.key != "mar" or token.core != "mar")


def _is_numeric(token: Token) -> bool:
    return regex.match(r"[-+~$€£¥(]?\.?[0-9]", token.core) is not None


def _is_adjective(window: Window, back: int, index: int = 0) -> bool:
    """As in "a 5 kg bag" and "a $20 bill"."""
    article = window.at(-back)
    if article.core not in ("a", "an", "A", "An") or article.trail:
        return False
    return window.following(index).core.isalpha()


def _unit(window: Window) -> Readings:
    token, before = window.at(0), window.preceding()
    core = token.core
    if window.at(-1).key in ("sq", "cu", "fl") and _AMOUNT.fullmatch(window.at(-2).core):
        name = read_unit(core, is_singular(window.at(-2).core))
        return [name] if name else None
    if core in ("C", "F") and before.key in ("degree", "degrees", "°"):
        return ["Celsius" if core == "C" else "Fahrenheit"]
    if before.key in _WHOLE_SCALES and core in CURRENCIES:
        return [currency_name(core)]
    if not _AMOUNT.fullmatch(before.core) and not (before.key in _WHOLE_SCALES and len(core) > 2):
        return None
    if core in ("sq", "cu", "fl"):
        return [{"sq": "square", "cu": "cubic", "fl": "fluid"}[core]]
    if core == "bn":
        return ["billion"]
    if core == "in" and window.at(-2).key not in ("ft", "feet", "foot"):
        is_last = token.trail[:1] in (".", ",") and not YEAR.fullmatch(before.core)
        if not (
            is_last or window.following().key in ("long", "wide", "tall", "thick", "deep", "x")
        ):
            return None
    if core in ("W", "V", "L") and not token.trail and window.following().core[:1].isupper():
        return None  # "12 W Main St"
    is_part = regex.fullmatch(r"\d/\d+", before.core) and not window.at(-2).core.isdigit()
    if read_unit(core, True) is None:
        return None
    name = read_unit(core, bool(is_part) or is_singular(before.core) or _is_adjective(window, 2))
    return [name] if name else None


def _money(window: Window) -> Readings:
    token = window.at(0)
    if match := MONEY.fullmatch(token.core):
        after = window.following() if not (match["scale"] or match["per"]) else None
        if after and (after.key in _WHOLE_SCALES or after.core in ("M", "B", "K")):
            name = currency_name(match["currency"], _is_adjective(window, 1, 1))
            return [read_money(match, after.key), f"{SCALES[after.key]} {name}"]
        if after and after.core in CURRENCIES and match["currency"] == "$" and not match["low"]:
            return ["minus " * (match["sign"] == "-") + sum_of(match["value"], after.core), ""]
        if after and after.key in ("dollars", "euros", "pounds"):
            return [read_money(match), ""]
        return [read_money(match, is_adjective=_is_adjective(window, 1))]
    if _NUMBER.fullmatch(token.core) and (code := window.following().core) in CURRENCIES:
        if "." in token.core:
            return [sum_of(token.core, code), ""]
        return [cardinal(token.core), currency_name(code, is_singular(token.core))]
    return None


def _time(window: Window) -> Readings:
    core = window.at(0).core
    if not regex.fullmatch(r"\d\d?(?:[:.]\d\d){0,2}(?:[ap]m)?(?:-\d\d?(?::\d\d)?)?", core):
        return None
    match = MERIDIEM.fullmatch(window.following().core)
    if match and (said := read_time(core, has_meridiem=True)):
        return [said, f"{match[1].upper()}M"]
    return None


def _phone(window: Window) -> Readings:
    """Groups of digits with spaces between: "(415) 555-0134", "+44 20 7946 0958"."""
    first = window.at(0)
    is_area = (
        first.lead[-1:] == "(" and first.trail == ")" and regex.fullmatch(r"\d{3}", first.core)
    )
    if not (is_area or regex.fullmatch(r"\+\d{1,3}(?:\(\d{3})?|0\d{2,4}|\d{3,4}", first.core)):
        return None
    groups = [first.core]
    while len(groups) < 6 and window.at(len(groups) - 1).trail in ("", ")"):
        if not regex.fullmatch(r"\d[\d-]*", core := window.at(len(groups)).core):
            break
        groups.append(core)
    if len(groups) < 2 or sum(map(str.isdigit, "".join(groups))) < 9 - 3 * _is_code(window):
        return None
    pauses = [", " * (not window.at(index).trail) for index in range(len(groups) - 1)]
    return [digit_groups(group) + pause for group, pause in zip(groups, [*pauses, ""], strict=True)]


def _is_code(window: Window) -> bool:
    for key in window.keys_behind(5):
        if key in _CODE_LABELS:
            return True
        if key not in _CODE_FILLERS:
            return False
    return False


def _is_counted(after: Token) -> bool:
    key = after.key
    is_plural = after.core.islower() and key.endswith("s") and key not in _NOT_NOUNS
    is_unit = key != "in" and read_unit(after.core, False) is not None
    return is_plural or is_unit or key in _COUNTED


def _integer(window: Window) -> Readings:
    core, before = window.at(0).core, window.at(-1)
    if not regex.fullmatch(r"[1-9][0-9]{2,}", core):
        return None
    behind = window.keys_behind(4)
    is_labelled = _is_code(window) and "of" not in behind[:1]
    if is_labelled and len(core) == 3:  # "Your order is 120", but "Your code is 120".
        is_labelled = bool({"code", "pin", "cvv", "ext", "extension", "digits"} & set(behind))
    is_dialled = before.key in _DIAL_WORDS or (before.key == "at" and behind[2] in _DIAL_WORDS)
    is_zip = len(core) == 5 and regex.fullmatch("[A-Z]{2}", before.core) and window.at(-2).trail
    is_long_number = len(core) >= 5 and "number" in behind[:2] and "of" not in behind[:1]
    if is_labelled or is_dialled or is_zip or is_long_number or core == "911":
        return [cardinal(core) if _is_counted(window.following()) else digits(core)]
    if len(core) > 4:
        return [cardinal(core)] if _is_counted(window.following()) else None
    if before.key in _PAIRED_LABELS or _is_house_number(window):
        return [year(core)]
    is_dated = _is_month(before) or (_is_month(window.at(-2)) and _DAYS.fullmatch(before.core))
    if window.following().core in ("BC", "AD", "BCE", "CE") or (len(core) == 4 and is_dated):
        return [year(core)]
    if len(core) == 4 and before.key in _BEFORE_YEAR and core < "2200":
        is_measured = window.following().key in ("years", "days", "hours", "steps", "words")
        return [cardinal(core) if is_measured else year(core)]
    is_amount = behind[0] in ("about", "over", "than", "nearly", "only", "exactly", "total")
    if "1900" < core < "2100" and len(core) == 4 and before.key in _BEFORE_RECENT_YEAR:
        return [year(core)]
    if (
        core < "1800"
        and before.core
        and before.key not in _BEFORE_RECENT_YEAR | {"and", "to", "around"}
    ):
        is_amount = True
    return [cardinal(core)] if is_amount or _is_counted(window.following()) else None


def _is_house_number(window: Window) -> bool:
    for index in range(4):
        token = window.following(index) if index != 1 else window.at(2)
        if index and token.key in _STREETS:
            return True
        if not (token.core[:1].isupper() or (index and token.core[:1].isdigit())):
            return False
        if token.trail and token.core not in _COMPASS:
            return False
    return False


def _quantity(window: Window) -> Readings:
    token = window.at(0)
    core, before = token.core, window.at(-1).key
    if before in ("version", "python", "ios", "v") and regex.fullmatch(r"\d+\.[1-9]\d", core):
        return [version(core)]
    if regex.fullmatch(r"\d{1,3}", core):
        after = window.following().core
        if regex.match(r"\d\d?/\d\d?(?![\d/])", after) and after != "24/7":
            whole, _, part = read_form(f"{core} {after}").rpartition(" and ")
            return [whole, f"and {part}"] if whole else None
    if match := regex.fullmatch(rf"({NUMBER})/(\d+)", core):
        top, bottom = match.groups()
        if (
            len(top) >= 2
            and len(bottom) >= 2
            and "." not in top
            and int(top[:9].replace(",", "")) > int(bottom)
        ):
            return [f"{number(top)} over {number(bottom)}"]  # Blood pressure.
        is_score = {"rated", "rating", "score", "scored", "it"} & set(window.keys_behind(3))
        if bottom in ("5", "10", "100") and (is_score or "." in top or top == bottom):
            return [f"{number(top)} out of {number(bottom)}"]
    if match := regex.fullmatch(rf"({NUMBER})-({NUMBER})", core):
        if _is_code(window) and len(core) > 6:
            return [digit_groups(core)]
        is_ambiguous = PHONE.fullmatch(core) or YEAR.fullmatch(match[1])
        if window.following().core == "=":
            return [f"{number(match[1])} minus {number(match[2])}"]
        if is_ambiguous and _is_counted(window.following()):
            return [f"{number(match[1])} to {number(match[2])}"]
    if regex.fullmatch(r"[1-9]0s", core) and before not in _BEFORE_DECADE and not token.lead:
        is_timed = core < "60s" or before in ("in", "for", "after", "every", "takes", "wait")
        return [f"{cardinal(core[:-1])} seconds"] if is_timed else None
    if before in _PLACES and (match := regex.fullmatch(r"([1-9]\d{0,3})([A-Z])", core)):
        return [f"{year(match[1])} {match[2]}"]
    if regex.fullmatch(r"(?=.*[A-Z])[A-Z\d-]{4,}", core) and _is_code(window):
        pieces = regex.findall(r"(?=[A-Z]*[AEIOU])[A-Z]{4,}|\w", core)  # "SAVE20" has a word.
        return [" ".join(digits(piece) or piece for piece in pieces)]
    is_quoted = token.lead or any('"' in earlier.lead for earlier in window.behind)
    if token.trail[:1] == '"' and not is_quoted and regex.fullmatch(r"\d\d?(?:\.\d)?", core):
        is_whole_sentence = len(window.behind) < REMEMBERED  # Or the quote may have opened earlier.
        return [f"{number(core)} inches"] if is_whole_sentence and core != "1" else None
    match = MEASURE.fullmatch(core)
    if match and match["unit"] in UNITS and match["unit"] != "s" and _is_adjective(window, 1):
        return [said] if (said := read_measure(match, is_adjective=True)) else None
    return None


def _sign(window: Window) -> Readings:
    token, before = window.at(0), window.at(-1)
    core = token.core
    if core in CURRENCIES and not token.trail and _NUMBER.fullmatch(window.following().core):
        value = window.at(1).core
        if (scale := window.following(1).key) in _WHOLE_SCALES:
            return ["", number(value), f"{SCALES[scale]} {currency_name(core)}"]
        return ["", sum_of(value, core)]
    if core in ("#", "~"):
        is_numbered = _is_numeric(window.following())
        return [{"#": "number", "~": "about"}[core] if is_numbered else "hash" * (core == "#")]
    if core not in ("-", "--", "*", "/", "x", "X", "|"):
        return None
    is_after_number = _is_numeric(before) or bool(MERIDIEM.fullmatch(before.core))
    is_after_term = is_after_number or (len(before.core) == 1 and before.core.isalpha())
    if is_after_term and core not in ("--", "|"):
        after = window.at(1)
        if core == "*" and after.core:
            return ["times"]
        if core == "/" and is_after_number and not _is_numeric(after):
            return ["per"]
        if _is_numeric(after) and core == "-":
            is_sum = "=" in window.keys_behind(6) or window.following(1).key in ("=", "equals", "+")
            is_less = (
                before.core.isdecimal()
                and after.core.isdecimal()
                and int(after.core) < int(before.core)
            )
            return ["minus" if is_sum or is_less or not is_after_number else "to"]
        if _is_numeric(after) and core == "/":
            return ["divided by"]
        if _is_numeric(after) and is_after_number:
            return ["times" if window.following(1).key in ("=", "equals", "is") else "by"]
    return {"--": ["-"], "*": [""], "|": [","]}.get(core)


def _abbreviation(window: Window) -> Readings:
    token, before = window.at(0), window.at(-1)
    core, key, has_dot = token.core, token.key, token.trail[:1] == "."
    if key in ("dr", "st") and (core.istitle() or has_dot or before.core[:1].isdigit()):
        if is_street(window):
            return ["Drive" if key == "dr" else "Street"]
        if key == "dr":
            return ["Doctor"]
        after = window.at(1)
        return ["Saint" if after.core[:1].isupper() and not is_first_word(after) else "Street"]
    if key in NUMBER_LABELS and is_number_label(window):
        return [NUMBER_LABELS[key]]
    if has_dot and core in DOTTED:
        return [DOTTED[core]]
    if _is_month(token) and MONTHS[key].lower() != key and token.trail in ("", "."):
        return [MONTHS[key]] if _is_numeric(window.at(1)) else None
    if core in DAYS and token.trail in ("", ".", ",", ".,"):
        if core not in ("Sat", "Sun", "Wed", "Mon", "Thu"):
            return [DAYS[core]]
        after = window.at(1)
        is_dated = _is_month(after) or (_is_numeric(after) and before.key != "the")
        return [DAYS[core]] if is_dated else None
    if match := regex.fullmatch(r"(\w+)-(\w+)", core):
        names = [DAYS.get(day, day) for day in match.groups()]
        return [" to ".join(names)] if set(names) <= set(DAYS.values()) else None
    if core in _ROMAN and not before.trail:
        if before.key in _NUMBERED:
            return [cardinal(_ROMAN[core])]
        if before.key in _REGNAL and len(core) > 1:
            return [f"the {ordinal(_ROMAN[core])}"]
    if core in _COMPASS and window.preceding().core.isdigit() and token.trail in ("", "."):
        after = window.at(1)
        return [_COMPASS[core]] if after.core[:1].isupper() or _is_numeric(after) else None
    return None
