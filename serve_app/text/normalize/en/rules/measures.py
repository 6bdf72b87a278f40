"""Units after a number, and numbers whose neighbours say what they measure."""

import regex

from serve_app.text.normalize.boundaries import words
from serve_app.text.normalize.en.amounts import (
    MEASURE,
    currency_name,
    is_singular,
    read_measure,
    read_unit,
)
from serve_app.text.normalize.en.forms import YEAR, read_form, version
from serve_app.text.normalize.en.numbers import NUMBER, cardinal, number, year
from serve_app.text.normalize.en.patterns import fullmatch
from serve_app.text.normalize.en.rules.context import (
    AMOUNT,
    WHOLE_SCALES,
    Readings,
    follows,
    is_adjective,
    is_counted,
    is_name,
    is_numeric,
)
from serve_app.text.normalize.en.tables import CURRENCIES, UNITS, table
from serve_app.text.normalize.window import REMEMBERED, Window

_PREFIXES = table("sq=square, cu=cubic, fl=fluid")
_SCALES = table("C=Celsius, F=Fahrenheit")
_BEARINGS = table("N=north, S=south, E=east, W=west")
_SIDES = table("W=wide, D=deep, H=high, L=long")
WORDS = frozenset().union(UNITS, _SIDES, _PREFIXES, _SCALES, _BEARINGS, ("bn", "A", "U"))
_AFTER_INCHES = words("long wide tall thick deep high x by of")
_BEFORE_DECADE = words(
    "the my your his her their our early mid late low high upper lower and or to"
)
_BEFORE_SIZE = words("the your one two three four x ×")
_SIZED = words(
    "tablet tablets capsule capsules dose doses pill pills bottle bottles bag model plan refill "
    "refills prescription inhaler patch vial injection strength layover stopover delay flight"
)
_STRENGTHS = words("mg mcg μg IU")
_DURATIONS = words("h hr hrs min mins sec secs")
_WEIGHED = words("weigh weighs weighed weighing weight lost lose gained")
_POUNDS = regex.compile(r"(\d|1[0-3])(lbs?)?")
_NAMING = words("size hwy highway route rte room seat exit gate apt unit suite row form line model")
_TIMED = words("every takes took wait time timeout lasted delay")
_DOSED = words("inject insulin give dose heparin take")
_VERSIONED = words("version python ios v macos ubuntu node go java ruby php release kubernetes")
_HEAT = words(
    "temperature temp oven preheat bake fever high low highs lows heat thermostat degrees weather "
    "outside reach reaches roast cook sunny cloudy currently feels store below above"
)
_ELECTRIC = words("charger breaker fuse circuit outlet current draws supply amp rated adapter")
_NETWORK = words("baud speed bandwidth modem link bitrate connection")
_AFTER_K = words("run race walk resolution video display monitor screen gold")
_AFTER_RACE = words("in on last this next time pace with") | {""}
_AFTER_LARGE_K = words("light bulb bulbs white warm cool daylight")


def unit(window: Window) -> Readings:
    token, before = window.at(0), window.preceding()
    core = token.core
    if core in ("in", "A") and not regex.search(r"[0-9]|sq$|^cu$", window.at(-1).core):
        return None  # The commonest words leave at once.
    is_rate = window.at(-1).key.endswith("/sq") or window.keys_behind(2) == ["sq", "per"]
    if is_rate and core in UNITS:
        return [read_unit(core, True) or core]
    if core == "sq" and before.key == "per":
        return ["square"]
    if core in _SIDES and window.at(-1).trail in ('"', "'") and is_numeric(window.at(-1)):
        return [_SIDES[core]]
    if len(core) == 1 and core.isupper() and window.at(-2).key in _NAMING:
        return None
    if window.at(-1).key in _PREFIXES and AMOUNT.fullmatch(window.at(-2).core):
        name = read_unit(core, is_singular(window.at(-2).core) or is_adjective(window, 3))
        return [name] if name else None
    if before.key in ("degree", "degrees") or before.core.endswith("°"):
        name = _SCALES.get(core) or _BEARINGS.get(core)
        return [name] if name else None
    if before.key in WHOLE_SCALES and core in CURRENCIES:
        return [currency_name(core)]
    if before.key == "per" and len(core) > 1 and core in UNITS and core != "in":
        return [read_unit(core, True) or core]
    if fullmatch(r"[\d.x×]+\^-?\d+", before.core) and core not in ("in", "A"):
        return [name] if (name := read_unit(core, False)) else None
    if core in ("y/o", "yo") and window.at(-2).key in ("a", "an"):
        return ["year old"]
    if fullmatch(rf"\p{{L}}+/{NUMBER}", before.core) and core in UNITS:  # "mg/5 mL"
        return [read_unit(core, before.core.endswith("/1")) or core]
    if not AMOUNT.fullmatch(before.core) and not (before.key in WHOLE_SCALES and len(core) > 2):
        return None
    if core in _PREFIXES or core == "bn":
        return [_PREFIXES.get(core, "billion")]
    if core in _SCALES and follows(window, _HEAT, 8):
        return [f"degrees {_SCALES[core]}"]
    if core == "A" and follows(window, _ELECTRIC, 8):
        return ["amp" if is_singular(before.core) else "amps"]
    if core == "U" and follows(window, _DOSED, 6):
        return ["unit" if is_singular(before.core) else "units"]
    if core == "bps" and follows(window, _NETWORK, 8):
        return ["bits per second"]
    if core == "in" and not _is_inches(window):
        return None
    if core in ("W", "V", "L") and not token.trail and window.following().core[:1].isupper():
        return None  # "12 W Main St"
    is_part = fullmatch(r"\d/\d\d?", before.core) and not window.at(-2).core.isdigit()
    if read_unit(core, True) is None:
        return None
    is_one = is_singular(before.core) or ("/" not in core and _is_attribute(window, 2, core))
    name = read_unit(core, bool(is_part) or is_one)
    return [name] if name else None


def _is_attribute(window: Window, back: int, name: str) -> bool:
    """Also in "two 5 mg tablets". Only after a cue or a drug's unit, so that others do not wait."""
    last = 0
    if name in _DURATIONS:  # "a 2 hr 10 min flight", with or without spaces.
        if window.at(-back).key.lstrip("0123456789") in _DURATIONS and not window.at(-back).trail:
            back += 1 if is_numeric(window.at(-back)) else 2
        elif window.at(-back).key in ("a", "an", *_BEFORE_SIZE) and is_numeric(window.following()):
            last = 2 if window.at(1).core.isdigit() else 1
            if window.following(last - 1).key.lstrip("0123456789") not in _DURATIONS:
                return False
    if is_adjective(window, back, last):
        return True
    before = window.at(-back).key
    is_cued = before in _BEFORE_SIZE or (name in _STRENGTHS and before not in _DOSED)
    return is_cued and window.following(last).key in _SIZED


def stone(window: Window) -> Readings:
    """A body's weight, which looks like an ordinal."""
    core = window.at(0).core
    if match := fullmatch(r"([1-9]\d?)st(\d\d?lbs?)", core):
        return [f"{cardinal(match[1])} stone {read_form(match[2])}"]
    if not (match := fullmatch(r"([1-9]\d?(?:\.5)?)(st)?", core)):
        return None
    is_ordinal = match[2] and match[1][-1] == "1" and match[1] != "11"
    if is_ordinal and window.at(-1).key in _BEFORE_DECADE - {"to", "and", "or"}:
        return None
    last = 0 if match[2] else 1
    if last and window.following().core != "st":
        return None
    after = window.following(last)
    pounds = _POUNDS.fullmatch(after.core)
    is_sure = pounds and (pounds[2] or window.following(last + 1).core in ("lb", "lbs"))
    is_weighed = follows(window, _WEIGHED, 4) and not is_ordinal and not is_name(after)
    if not (is_sure or is_weighed):
        return None
    return [number(match[1]), "stone"] if last else [f"{number(match[1])} stone"]


def _is_inches(window: Window) -> bool:
    if window.at(-2).key in ("ft", "feet", "foot"):
        return True
    if YEAR.fullmatch(window.at(-1).core):
        return False
    return window.at(0).trail[:1] in (".", ",") or window.following().key in _AFTER_INCHES


def quantity(window: Window) -> Readings:
    token = window.at(0)
    core, before = token.core, window.at(-1).key
    if core[0] == "~" and before in ("about", "around", "roughly", "approximately", "approx"):
        return [read_form(core[1:])]
    if before in _NAMING and (match := fullmatch(rf"({NUMBER})([A-Z]{{1,2}})", core)):
        return [f"{number(match[1])} {' '.join(match[2])}"] if len(match[2]) == 1 else None
    if token.lead[-1:] == "'" and "'" not in token.trail and fullmatch(r"0\d", core):
        return [year(core)]
    if before in _VERSIONED and fullmatch(r"\d+\.[1-9]\d", core):
        return [version(core)]
    if fullmatch(r"\d{1,3}", core):
        after = window.following().core
        if regex.match(r"\d\d?/\d\d?(?![\d/])", after) and after != "24/7":
            whole, _, part = read_form(f"{core} {after}").rpartition(" and ")
            return [whole, f"and {part}"] if whole else None
    if fullmatch(r"[1-9]0s", core) and before not in _BEFORE_DECADE and not token.lead:
        is_timed = core < "60s" or before in ("in", "for", "after") or follows(window, _TIMED, 3)
        return [f"{cardinal(core[:-1])} seconds"] if is_timed else None
    if token.trail[:1] in ('"', "'") and fullmatch(
        r"\d{1,3}(?:\.\d\d?)?|(?:\d\d?[- ])?\d\d?/\d\d?", core
    ):
        return _length(window)
    if size := fullmatch(rf"({NUMBER})(['\"])[x×]({NUMBER})", core):
        name = "feet" if size[2] == "'" else "inches"
        return [f"{number(size[1])} by {number(size[3])} {name}"]
    match = MEASURE.fullmatch(core)
    if not (match and match["unit"]):
        return None
    if said := _lettered(window, match):
        return [said]
    if match["unit"] in UNITS and match["unit"] != "s" and _is_attribute(window, 1, match["unit"]):
        return [said] if (said := read_measure(match, is_adjective=True)) else None
    return None


def _length(window: Window) -> Readings:
    """Marks for feet and inches, unless they close a quotation."""
    token = window.at(0)
    mark = token.trail[0]
    if token.lead or any(mark in earlier.lead for earlier in window.behind):
        return None
    if len(window.behind) == REMEMBERED or token.core == "1":  # It may have opened earlier.
        return None
    return [
        f"{number(token.core)} {read_unit('ft' if mark == chr(39) else 'in', _is_size(window))}"
    ]


def _is_size(window: Window) -> bool:
    return window.at(-1).key in ("a", "an") and len(window.at(0).trail) == 1


def _lettered(window: Window, match: regex.Match[str]) -> str | None:
    """One letter that stands for several things."""
    letter, value = match["unit"], match["value"]
    if len(letter) > 1 or match["hyphen"]:
        return None
    said = f"{number(match['low'])} to " * bool(match["low"]) if match["low"] else ""
    said += number(value)
    if letter in _SCALES and (follows(window, _HEAT, 8) or "." in value or value[0] == "-"):
        return f"{said} degrees {_SCALES[letter]}"
    if letter == "A" and (
        follows(window, _ELECTRIC, 8) or "." in value or window.following().key in _ELECTRIC
    ):
        return f"{said} {'amp' if is_singular(value) or is_adjective(window, 1) else 'amps'}"
    if letter in "kK" and value.isdigit() and not match["low"]:
        after = window.following()
        if len(value) == 4 and (letter == "K" or after.key in _AFTER_LARGE_K):
            return f"{year(value)} K"
        is_race = value in ("5", "10") and window.at(-1).key in ("a", "first", "the", "your", "my")
        return (
            f"{said} K" if after.key in _AFTER_K or (is_race and after.key in _AFTER_RACE) else None
        )
    if letter == "m" and not match["low"]:
        after = window.following()
        is_many = is_counted(after) and not is_numeric(after) and after.key != "across"
        return f"{said} million" if is_many else None
    return None
