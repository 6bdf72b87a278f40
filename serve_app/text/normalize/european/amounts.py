"""Numbers and ranges, with their money, units and scale words."""

from dataclasses import dataclass
from functools import cache

import regex

from serve_app.text.normalize.european import agreement, numbers
from serve_app.text.normalize.european.numbers import NUMBER, Number
from serve_app.text.normalize.european.spot import Readings, Spot, Unsure, taking
from serve_app.text.normalize.european.tables import de
from serve_app.text.normalize.european.tables.locale import Locale, Noun, words

_SIGN = r"(?:[A-Z]{0,2}\p{Sc}|[A-Z]{1,3}\.?|S/\.?|U\$S)"
_AMOUNT = regex.compile(
    rf"(?P<sign>[-+~≈<>±])?(?P<money>{_SIGN})?(?P<minus>-)?(?P<low>{NUMBER})"
    rf"(?:(?P<first>[%€°])?-(?P=money)?(?P<high>{NUMBER}))?(?:[.,]--?)?(?P<unit>[^\d.,-].*)?"
)
_HEAD = regex.compile(r"(?:[1-9]\d{0,2})")
_GROUP = regex.compile(r"(\d{3}(?:[.,]\d+)?)(?:[.,]--?)?([^\d.,:-].*)?")
_SCALED_MONEY = regex.compile(r"(k|K|M|Mds?)(\p{Sc})")
_PER_AMOUNT = regex.compile(r"([2-9]|[1-9]\d{1,2})(\p{L}*)")
_PARTICIPLE = regex.compile(r"(?:[aií]do|to|cho|so)$")
_INFIXED = regex.compile(r"(\d+)€(\d\d)")
_MAX_GROUPS = 3
_FROM = ("de", "da", "dai", "dalle", "dal")
# After these, Italian has no room for "da".
_ABOUT = words("entro in tra fra ogni dopo per circa almeno altri altre prossimi ultimi primi")


@dataclass(slots=True)
class _Amount:
    low: str
    high: str | None
    money: Noun | None
    scale: Noun | None = None
    unit: Noun | None = None
    per: str = ""
    last: int = 0  # The index of its last token.


@cache
def _currency_names(locale: Locale) -> dict[str, Noun]:
    short = [_short(noun) for noun in locale.currencies.values()]
    short += [Noun("Franken", "Franken", "m")] * (locale.language == "de")
    return {name.lower(): noun for noun in short for name in (noun.one, noun.many)}


def _short(noun: Noun) -> Noun:
    return Noun(noun.one.split()[0], noun.many.split()[0], noun.gender)


def _measure(text: str, locale: Locale) -> tuple[Noun, str] | None:
    """A unit or currency, and the words for what follows its slash."""
    if noun := _unit(text, locale):
        return noun, ""
    head, *rest = text.split("/")
    noun = _unit(head, locale)
    parts = [per(part, locale) for part in rest]
    return (noun, " ".join(parts)) if noun and all(parts) else None


def _unit(text: str, locale: Locale) -> Noun | None:
    noun = locale.units.get(text) or locale.currencies.get(text)
    return noun or _currency_names(locale).get(text.lower())


def per(text: str, locale: Locale) -> str:
    """The words for a slash and what follows it."""
    if match := _PER_AMOUNT.fullmatch(text):
        unit = locale.units.get(match[2])
        link = {"fr": "pour", "it": "per"}.get(locale.language, locale.marks["per"])
        said = f"{link} {numbers.cardinal(int(match[1]), locale)}"
        return f"{said} {unit.many}" if unit else "" if match[2] else said
    noun = locale.units.get(text)
    name = noun.one if noun else text
    if not (noun or text.isalpha()):
        return ""
    if locale.language == "it" and name[0] in "aeiou":
        return f"all'{name}"
    if locale.language == "it" and name in ("persona", "notte", "settimana", "testa"):
        return f"a {name}"
    is_period = locale.language == "es" and name in ("mes", "año", "día")
    return f"{'al' if is_period else locale.marks['per']} {name}"


def is_currency(text: str, locale: Locale) -> bool:
    return text.removeprefix("-") in locale.currencies or text == "$"


def is_measured(spot: Spot, index: int) -> bool:
    """Whether a unit or currency follows the token at `index`."""
    core = spot.after(index).core
    return core in spot.locale.scales or _measure(core, spot.locale) is not None


def read_amount(spot: Spot) -> Readings:
    locale, start = spot.locale, 0
    if is_currency(spot.core, locale):  # It stands apart, as in "R$ 5".
        start = 1
    text = spot.after(past_dot=spot.core.isalpha()).core if start else spot.core
    if infixed := _INFIXED.fullmatch(text):
        text = f"{infixed[1]},{infixed[2]}€"
    if not (match := _AMOUNT.fullmatch(text)):
        return None
    sign = match["money"] or (spot.core.removeprefix("-") if start else "")
    money = locale.currencies.get(sign.rstrip("."))
    if sign and not money and sign != "$":
        return None
    amount = _Amount(match["low"], match["high"], money, last=start)
    attached = match["unit"] or match["first"] or ""
    if not attached and not amount.high:
        attached = _take_groups(spot, amount)
    if not _take_measure(spot, amount, attached):
        return None
    if sign and not amount.money:  # Pesos or dollars.
        raise Unsure(amount.last + 1)
    try:
        said = _say(spot, amount)
    except Unsure:
        raise Unsure(amount.last + 1) from None
    if said.endswith("'"):  # Elided, so it joins its noun.
        said += spot.after(amount.last).core
        amount.last += 1
    mark = "-" if match["minus"] or (start and spot.core[0] == "-") else match["sign"]
    prefix = locale.marks["minus" if mark == "-" else mark] if mark else ""
    return taking(amount.last + 1, prefix, said.replace("' ", "'"), amount.per)


def _take_groups(spot: Spot, amount: _Amount) -> str:
    """Joins "1 234 567". Returns what is attached to the last group."""
    if not _HEAD.fullmatch(amount.low) or (agreement.is_label(spot) and spot.before != "die"):
        return ""
    for _ in range(_MAX_GROUPS):
        if not (group := _GROUP.fullmatch(spot.after(amount.last).core)):
            break
        amount.low += " " + group[1]
        amount.last += 1
        if group[2] or not group[1].isdigit():
            return group[2] or ""
    return ""


def _take_measure(spot: Spot, amount: _Amount, attached: str) -> bool:
    locale = spot.locale
    index = amount.last + (not attached)
    text = attached or spot.after(amount.last).core
    if scaled := _SCALED_MONEY.fullmatch(text):
        amount.scale, text = locale.scales.get(scaled[1]), scaled[2]
        if not amount.scale:
            return False
    elif text in locale.scales and (len(text) > 1 or amount.money or (attached and text == "k")):
        amount.scale, amount.last, attached = locale.scales[text], index, ""
        text, index = spot.after(index, past_dot=len(text) <= 3).core, index + 1
        if text and text.lower() == locale.marks["of"]:  # "$5 millones de pesos".
            name = spot.after(index).core
            if name in locale.currencies or name in _currency_names(locale):
                text, index = name, index + 1
    if text == "°" and spot.after(index).core in ("C", "F"):
        text, index = text + spot.after(index).core, index + 1
    if amount.money and attached.startswith("/"):
        amount.per = per(attached[1:], locale)
        return bool(amount.per)
    found = _measure(text, locale)
    is_letter = len(text) == 1 and text.isalpha()
    if (
        not found
        or (is_letter and agreement.is_label(spot))
        or _is_word(spot, text, attached, index)
    ):
        return not attached
    noun, amount.per = found
    if _short(noun).one.lower() in _currency_names(locale):
        amount.money = noun
    elif amount.money:
        return not attached
    else:
        amount.unit = noun
    amount.last = index
    if "/" in text and text[-1].isdigit() and (unit := locale.units.get(spot.after(index).core)):
        amount.per, amount.last = f"{amount.per} {unit.many}", index + 1  # "250 mg/5 ml".
    return True


def _is_word(spot: Spot, text: str, attached: str, index: int) -> bool:
    """Units that are also common words."""
    if (spot.language, text) == ("es", "ha") and not attached:
        return _PARTICIPLE.search(spot.after(index).key) is not None
    return not attached and (spot.language, text) in (("pt", "x"), ("pt", "un"))


def _say(spot: Spot, amount: _Amount) -> str:
    locale = spot.locale
    number = numbers.parse(amount.high or amount.low, locale)
    noun = amount.money or amount.unit
    if amount.scale:
        said = _scaled(spot, number, amount.scale, noun, amount.last)
    elif amount.money:
        said = _money(spot, number, amount.money)
    elif noun:
        said = _counted(spot, number, noun)
    elif _is_german_year(spot, amount, number):
        said = numbers.year(number.whole, locale)
    elif amount.low[0] == "0" and amount.low.isdigit() and not amount.high:
        said = numbers.padded(amount.low, locale)
    else:
        said = agreement.before_word(number, spot, amount.last)
    if not amount.high:
        return said
    low = numbers.parse(amount.low, locale)
    if _is_german_year(spot, amount, low):
        first = numbers.year(low.whole, locale)
    else:
        word = spot.after(amount.last).core if not noun and locale.language != "de" else ""
        gender = noun.gender if noun else agreement.gender_of(word, locale)
        gender = "f" if locale.language == "it" and word.endswith("e") else gender
        first = numbers.say(low, locale, "f" * (gender == "f" and locale.language != "de"))
        if locale.language == "de" and low.is_one and (noun or spot.is_noun(spot.after())):
            first = numbers.cardinal(1, locale, "n")
    if not noun and (spot.before == "#" or spot.window.at(-2).key in ("calle", "carrera")):
        return f"{first}, {said}"  # A house in Colombia.
    is_score = not noun and (low.whole, low.decimals) >= (number.whole, number.decimals)
    if locale.language == "it" and not is_score and spot.before not in _FROM:
        after = spot.after(amount.last)
        is_feminine = spot.is_noun(after) and after.key.endswith("e") and low.whole < 1000
        if noun or is_feminine or spot.is_plural(after):
            return italian_range(spot, first, said, low.whole, number.whole)
        return f"{first}-{said}"  # A season or a score, said with no word between.
    return f"{first} {locale.marks['score'] if is_score else until(spot)} {said}"


def italian_range(spot: Spot, first: str, second: str, low: int, high: int) -> str:
    """Of things that are counted."""
    is_governed = spot.before in (*_ABOUT, *spot.locale.prepositions, *spot.locale.articles)
    if is_governed and spot.before not in _FROM and high <= 2 * low + 1:
        return f"{first} o {second}"  # An estimate: "entro sette o dieci giorni".
    has_opener = is_governed or spot.before in _FROM
    return f"{'da ' * (not has_opener)}{first} {until(spot)} {second}"


def until(spot: Spot) -> str:
    """The word between the ends of a range."""
    marks = spot.locale.marks
    return marks["and" if set(spot.window.keys_behind(1)) & {*marks["between"].split()} else "to"]


def _is_german_year(spot: Spot, amount: _Amount, number: Number) -> bool:
    if spot.language != "de" or not 1100 <= number.whole < 2000 or not amount.low.isdigit():
        return False
    if amount.money or amount.unit or agreement.is_label(spot) or spot.window.at(-1).core.isupper():
        return False
    is_dated = spot.before.title() in spot.locale.months or spot.before.startswith("jahr")
    if is_dated or amount.high:
        return is_dated or not spot.is_noun(spot.after())
    is_likely = spot.before in de.BEFORE_YEAR or number.whole % 100 != 0
    return is_likely and not spot.is_noun(spot.after())


def _is_singular(number: Number, locale: Locale) -> bool:
    return number.whole < 2 if locale.language == "fr" else number.is_one


def _counted(spot: Spot, number: Number, noun: Noun) -> str:
    locale = spot.locale
    name = noun.one if _is_singular(number, locale) else noun.many
    if noun == locale.units["%"] and locale.language != "de":
        return f"{numbers.say(number, locale)} {name}"
    is_millions = number.whole and not number.whole % 10**6 and not number.decimals
    said = agreement.counting(number, spot, noun.gender, name)
    return " ".join(filter(None, (said, agreement.of(name, locale) * bool(is_millions), name)))


def _scaled(spot: Spot, number: Number, scale: Noun, noun: Noun | None, last: int) -> str:
    locale = spot.locale
    if scale.one == scale.many:  # Thousands, which are part of the number.
        if not noun and spot.after(last).core in locale.scales:  # "2,5 mil milhões".
            return f"{numbers.say(number, locale)} {scale.one}"
        if len(number.decimals) > 3 or number.whole >= 10**6:
            raise Unsure
        whole = Number(number.whole * 1000 + int(number.decimals.ljust(3, "0")))
        return _counted(spot, whole, noun) if noun else agreement.before_word(whole, spot, last)
    said = _counted(spot, number, scale)
    if locale.language == "pt" and number.whole == 1:
        said = said.replace(scale.many, scale.one)
    return f"{said} {agreement.of(noun.many, locale)} {noun.many}" if noun else said


def _money(spot: Spot, number: Number, money: Noun) -> str:
    locale = spot.locale
    if len(number.decimals) > 2:
        return _counted(spot, number, money)
    whole = _counted(spot, Number(number.whole), money)
    if not (cents := int(number.decimals.ljust(2, "0"))):
        return whole
    cent = locale.cents.get(_short(money).one, locale.cents[""])
    part = _counted(spot, Number(cents), cent)
    if not number.whole:
        return part
    if locale.language == "de" and cents >= 10:  # "drei Euro fünfzig".
        return f"{whole} {numbers.cardinal(cents, locale)}"
    return f"{whole} {locale.marks['cents']} {part}"
