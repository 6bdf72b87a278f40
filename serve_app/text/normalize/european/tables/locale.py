"""What the rules need to know of a language, and the short notation of its tables."""

from dataclasses import dataclass, field

import regex

_PLURAL = regex.compile(r"\((?:(\w*)\|)?(\w*)\)")


@dataclass(frozen=True, slots=True)
class Noun:
    one: str
    many: str
    gender: str  # "m", "f" or "n".


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def in_order(text: str) -> list[str]:
    return text.split()


def pairs(text: str) -> dict[str, str]:
    """From "key other=value; ...". An underscore in a key is a space."""
    entries = (entry.strip().split("=") for entry in text.split(";"))
    return {key.replace("_", " "): value for keys, value in entries for key in keys.split()}


def nouns(text: str) -> dict[str, Noun]:
    """As `pairs`, with values such as "metro(s)" and "or(a|e):f"."""
    split = {key: value.partition(":") for key, value in pairs(text).items()}
    return {
        key: Noun(_PLURAL.sub(r"\1", name), _PLURAL.sub(r"\2", name), gender or "m")
        for key, (name, _, gender) in split.items()
    }


def genders(**texts: str) -> dict[str, str]:
    return {word: gender for gender, text in texts.items() for word in text.split()}


@dataclass(frozen=True, eq=False)
class Locale:
    language: str
    rules: str  # The name of CLDR's rule file.
    marks: dict[str, str]  # Names of symbols, and the small words that readings are made of.
    months: list[str]
    short_months: dict[str, str]
    weekdays: dict[str, str]  # By their short forms.
    units: dict[str, Noun]
    currencies: dict[str, Noun]
    cents: dict[str, Noun]  # By the currency's singular, with "" for the rest.
    scales: dict[str, Noun]
    fractions: dict[str, str]
    halves: dict[str, str]  # Before a noun, by its gender.
    genders: dict[str, str]  # Of nouns whose ending misleads or says nothing.
    endings: dict[str, str]  # The longest that fits gives the gender. "?" is either.
    articles: dict[str, str]  # With the gender that each shows.
    small_words: frozenset[str]  # Never what a number counts, and with a capital never a name.
    abbreviations: dict[str, str]  # With their dots. These may end a sentence.
    openers: dict[str, str]  # Abbreviations that never end one.
    before_number: dict[str, str]  # Abbreviations only where a number follows.
    labels: frozenset[str]  # The number after one names a thing, and counts nothing.
    code_labels: frozenset[str]
    phone_labels: frozenset[str]
    fillers: frozenset[str]  # May stand between a label and its code.
    secrets: frozenset[str]  # Labels that hold from a few words back.
    copulas: frozenset[str]
    amount_words: frozenset[str]  # A sentence with one may give an amount in spite of a label.
    prepositions: frozenset[str]  # With those that hold an article.
    before_phone: frozenset[str]  # Articles, which an amount takes only with its noun.
    spans: frozenset[str]  # Of time, in the plural.
    flights: frozenset[str]
    results: frozenset[str]  # Of a match, where its score is written with a cross.
    leads: frozenset[str]  # Of a match, where its score could be a time.
    before_score: frozenset[str]
    parts: dict[str, Noun]  # Of a whole, by their number.
    partitives: frozenset[str]  # What follows a fraction of a group.
    maths: frozenset[str]
    ratings: frozenset[str]
    entering: frozenset[str]  # Verbs for typing a code.
    streets: frozenset[str]
    day_ranges: dict[str, str]  # The word between two weekdays, by the one before. Usual first.
    before_date: frozenset[str]
    before_time: frozenset[str]
    rulers: dict[str, str]  # Names that take a numeral, with their gender.
    decimal: str = ","  # Nothing where the tag does not tell.
    thousands: str = "."
    says_first_day: bool = True  # The first of a month is an ordinal.
    is_day_first: bool = True  # False where either order is in use.
    day_letters: dict[str, str] = field(default_factory=dict)  # In the week's order.
    states: dict[str, str] = field(default_factory=dict)  # By the code that follows a town.
    sizes: frozenset[str] = frozenset()  # Only where a size's cross is not said as a product's.
    respellings: dict[str, str] = field(default_factory=dict)  # Of CLDR's words.
