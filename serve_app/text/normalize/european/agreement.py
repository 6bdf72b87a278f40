"""The gender and case that a number takes from the words around it."""

import regex

from serve_app.text.normalize.european import numbers
from serve_app.text.normalize.european.numbers import Number
from serve_app.text.normalize.european.spot import Spot, Unsure
from serve_app.text.normalize.european.tables import de
from serve_app.text.normalize.european.tables.locale import Locale, words
from serve_app.text.normalize.tokens import Token

_LONGEST_ENDING = 6
_IMPURE = regex.compile(r"s[^aeiouàèéìòù]|z|gn|ps|x|y")
_VOWEL = regex.compile(r"[aeiouàâèéêìîòôù]")
_GERMAN_LABELS = ("nummer", "-nr", "straße", "strasse", "str", "weg", "gasse", "allee")
_LINKS = ("a", "à", "y", "e", "et", "o", "ou", "bis", "oder", "und")
_ADJECTIVE = regex.compile(r"\p{Ll}{2,}e[mnrs]?")
_GOVERNORS = de.DATIVE | de.ACCUSATIVE | de.GENITIVE | de.TRANSITIVE | de.LINKING
_HEDGES = words(
    "ca circa etwa nur mindestens maximal knapp rund max je noch bitte täglich jetzt sie du wir es"
)


def gender_of(word: str, locale: Locale) -> str:
    """Nothing where it cannot be told."""
    word = word.lower()
    forms = [word]
    if locale.language == "de":  # A compound has the gender of its last part.
        forms += [word[start:] for start in range(3, len(word) - 2)]
    elif word.endswith("s"):
        forms += [word[:-1], word.removesuffix("es")]
    for form in forms:
        if form in locale.genders:
            return locale.genders[form]
    stem = word.removesuffix("s") if locale.language == "fr" else word
    for length in range(min(_LONGEST_ENDING, len(stem) - 1), 0, -1):
        if gender := locale.endings.get(stem[-length:]):
            return gender.strip("?")
    return ""


def counting(number: Number, spot: Spot, gender: str, noun: str) -> str:
    """The number before a noun of a known gender."""
    locale = spot.locale
    if number.is_one and locale.language == "de":
        return numbers.spell(1, locale, _german_one(spot, gender))
    if number.is_one and locale.language == "it" and gender == "m" and _IMPURE.match(noun.lower()):
        return numbers.cardinal(1, locale)
    if number.is_one and locale.language == "it" and gender == "f" and _VOWEL.match(noun):
        return "un'"
    return numbers.say(number, locale, gender)


def _governing(spot: Spot) -> str:
    keys = [key for key in spot.window.keys_behind(4) if key not in _HEDGES]
    if keys[:2] == ["zu", "bis"]:  # "bis zu" governs nothing.
        return ""
    if not keys or not spot.before or keys[0] in _GOVERNORS:
        return keys[0] if keys and spot.before else ""
    verbs = (key for key in spot.window.keys_behind(8) if key in de.TRANSITIVE or key in de.LINKING)
    return next(verbs, "")


def _german_one(spot: Spot, gender: str) -> str:
    word = _governing(spot)
    if word in de.DATIVE:
        return "cardinal-r" if gender == "f" else "cardinal-m"
    if word in de.GENITIVE:
        return "cardinal-r" if gender == "f" else "cardinal-s"
    if (word in de.ACCUSATIVE or word in de.TRANSITIVE) and gender == "m":
        return "cardinal-n"
    return "cardinal-feminine" if gender == "f" else "cardinal-neuter"


def before_word(number: Number, spot: Spot, index: int) -> str:
    """A number with no unit, which ends at `index`. Waits only if its words could differ."""
    locale = spot.locale
    plain = numbers.say(number, locale)
    is_millions = number.whole and not number.whole % 10**6 and not number.decimals
    if not is_millions and all(numbers.say(number, locale, g) == plain for g in "mf"):
        return plain
    if is_label(spot):
        return plain
    noun = spot.after(index)
    if noun.key in _LINKS and spot.after(index + 1).core[:1].isdigit():
        return _before_range(number, spot, spot.after(index + 2))
    is_adjective = locale.language == "de" and _ADJECTIVE.fullmatch(noun.core)
    if is_adjective and noun.key not in locale.small_words:
        noun = spot.after(index + 1)
    if not spot.is_noun(noun) or noun.key in locale.months:
        return plain
    if locale.language != "de" and noun.core.istitle() and spot.window.at(-1).core.istitle():
        return plain  # Between a street and a town.
    if is_millions:
        return f"{plain} {of(noun.core, locale)}".strip()
    if locale.language != "de" and not number.is_one and not noun.key.endswith(("s", "x")):
        return plain  # No plural follows, so nothing is counted.
    gender = gender_of(noun.core, locale)
    if not gender and not number.is_one:
        gender = locale.articles.get(spot.before, "")
    word = _governing(spot)
    has_case = word in _GOVERNORS
    if not gender or (locale.language == "de" and gender == "m" and not has_case):
        raise Unsure(index + 1)
    return counting(number, spot, gender, noun.core)


def _before_range(number: Number, spot: Spot, noun: Token) -> str:
    """The first number of "1 to 2 weeks" agrees with the noun after the second."""
    locale = spot.locale
    unit = locale.units.get(noun.core)
    if locale.language == "de":
        return numbers.say(number, locale, "n" * bool(unit or spot.is_noun(noun)))
    gender = unit.gender if unit else gender_of(noun.core, locale) * spot.is_noun(noun)
    if locale.language == "it" and spot.is_noun(noun) and noun.key.endswith("e"):
        gender = "f"  # No masculine plural ends so.
    return numbers.say(number, locale, "f" * (gender == "f" and noun.key not in locale.months))


def is_label(spot: Spot) -> bool:
    """Whether the word before makes a name of the number, as a room's or a house's."""
    return spot.before in spot.locale.labels or spot.before.endswith(_GERMAN_LABELS)


def of(noun: str, locale: Locale) -> str:
    """What joins "million" to its noun."""
    return "d'" if locale.language == "fr" and _VOWEL.match(noun) else locale.marks["of"]


def german_ending(spot: Spot, noun: str) -> str:
    """What follows the "e" of an ordinal, by the article or preposition before it."""
    before, earlier = spot.before, spot.window.at(-2).key
    gender = gender_of(noun, spot.locale) if noun else "m"
    if before in ("und", "oder", "bis", "-") and spot.window.at(-2).core.isdigit():
        # The second of two agrees as the first did.
        before, earlier = spot.window.at(-3).key, spot.window.at(-4).key
    if ending := de.ORDINAL_ENDINGS.get(before):
        return ending.strip("e")
    if before == "der" and (gender == "m" or earlier in de.DATIVE or earlier in de.GENITIVE):
        return "" if gender == "m" else "n"
    if before == "der" and gender == "f":
        return "n"
    if before in ("ab", "seit", "von", "mit", "nach", "an", "in") and gender:
        return "r" if gender == "f" else "m"
    if spot.before in ("bis", "und", "oder", "auf", "für") and not noun:
        return "n"
    if gender and (not before or before in de.POSSESSIVES or not spot.window.at(-1).core.islower()):
        return {"m": "r", "f": "", "n": "s"}[gender]
    raise Unsure
