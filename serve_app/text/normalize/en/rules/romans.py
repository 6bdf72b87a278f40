"""Roman numerals. "I", "V", "X" and "IV" are more often something else."""

import regex

from serve_app.text.normalize.boundaries import is_first_word, is_title, words
from serve_app.text.normalize.en.numbers import cardinal, ordinal
from serve_app.text.normalize.en.rules.context import Readings, follows, is_name
from serve_app.text.normalize.window import Window

WORDS = words("I V X L i ii iii iv vi vii viii ix")
_NUMERAL = regex.compile(r"(?=.)M{0,3}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3})")
_VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
_LABELS = words(
    "chapter ch part war act scene phase stage type volume vol section level title class book "
    "article art fig "
    "episode grade tier schedule division appendix annex category bowl mark mk factor psalm unit "
    "table figure phases stages chapters parts types saturn apollo rocky fantasy vatican gta"
)
_RULERS = words(
    "henry george elizabeth charles louis edward william richard james paul benedict john pius leo "
    "mary napoleon philip felipe peter nicholas alexander catherine frederick wilhelm ramses "
    "ramesses gregory clement innocent francis ivan ferdinand carlos gustaf harald rama cleopatra"
)
_FIRST_NAMES = _RULERS | words("robert michael david thomas joseph martin luther samuel frank king")
_AFTER_FIRST = words("of was is ruled reigned died became who and in had began ended")
_ADDRESSING = words("tell told ask asked thanks hi hello sorry remind assure promised know")
_AFTER_DRIP = words("fluids fluid line drip bag antibiotics infusion push access therapy site")
_TITLE_ENDS = words(
    "trek wars auto souls fighter kombat scrolls gate empires kings duty warfare story park future "
    "impossible godfather zeppelin kid cop weapon man hard age"
)
_BEFORE_DRIP = words(
    "give given gave start started administer administered receive received receiving prescribed "
    "infuse dose mg patient nurse"
)
_SIZES = words("XL XXL XXXL XXX")


def numeral(window: Window) -> Readings:
    token, before = window.at(0), window.preceding()
    if window.at(-1).key in ("vol", "ch", "art", "fig") and window.at(-1).trail == ".":
        before = window.at(-1)
    core, mark, ending = token.core.partition("'")
    if core.islower():
        is_item = core in WORDS and (token.trail[:1] == ")" or core in ("ii", "iii", "vii", "viii"))
        return [cardinal(_value(core.upper()))] if is_item and not mark else None
    if ending not in ("", "s"):
        return None
    parts = regex.split("([-/])", core)
    if len(parts) > 3 or not all(map(_NUMERAL.fullmatch, parts[::2])):
        return None
    if len(parts) == 3:
        joint = " to " if parts[1] == "-" else " "
        said = joint.join(cardinal(_value(part)) for part in parts[::2])
        return [said] if before.key in _LABELS else None
    value, is_small = _value(core), set(core) <= set("IVX")
    if core == "I" and not _is_first(window):
        return None
    if before.key in _RULERS and is_name(before) and is_small:
        return [f"the {ordinal(value)}{mark}{ending}"]
    is_listed = window.at(-1).key in ("and", "or", "to") and window.at(-3).key in _LABELS
    if before.key in _LABELS or is_listed:
        is_letter = len(core) == 1 and before.key in ("appendix", "annex", "type") and core != "I"
        if (is_small and not is_letter) or before.key == "bowl":
            return [cardinal(value) + mark + ending]
    is_clear = len(core) > 1 and is_small if len(core) < 4 else core not in _SIZES
    if not is_clear or core in _SIZES:
        return None
    is_after_name = is_name(before) and not is_first_word(before)
    if core in ("IV", "VI", "XI", "XX"):
        is_opening = core == "IV" and len(window.behind) == 1  # "Start IV"
        is_drug = core == "IV" and follows(window, _BEFORE_DRIP, 5)
        if not is_after_name or is_opening or is_drug or window.following().key in _AFTER_DRIP:
            return None
    if before.key == "the" and window.following().key in ("century", "dynasty", "olympiad"):
        return [ordinal(value)]
    earlier = window.at(-2)
    is_person = (
        earlier.key in _FIRST_NAMES
        or is_title(earlier)
        or len(earlier.trail) == 1 == len(earlier.core)
    )
    # Two names, as in "Tom Hale III". Titles such as "Star Trek III" are known by their ends.
    is_person = is_person or (is_name(earlier) and not is_first_word(earlier) and value in (3, 4))
    is_person = is_person and before.key not in _TITLE_ENDS
    said = f"the {ordinal(value)}" if is_after_name and is_person else cardinal(value)
    return [said + mark + ending]


def _is_first(window: Window) -> bool:
    """Rather than the pronoun."""
    token, before, earlier = window.at(0), window.preceding(), window.at(-2)
    if before.key in _LABELS and before.key != "mark":
        if is_name(before) or token.trail:
            return True
        return window.following().key in ("diabetes", "trial", "trials", "cancer", "error", "is")
    if before.key not in _RULERS or not is_name(before) or earlier.key in _ADDRESSING:
        return False
    is_crowned = earlier.key in ("king", "queen", "pope", "emperor", "tsar")
    return bool(token.trail) or is_crowned or window.following().key in _AFTER_FIRST


def _value(text: str) -> int:
    values = [_VALUES[char] for char in text]
    following = [*values[1:], 0]
    return sum(-v if v < after else v for v, after in zip(values, following, strict=True))
