"""Questions that several rules ask about a token and its neighbours."""

from collections.abc import Callable, Iterable

import regex

from serve_app.text.normalize.boundaries import words
from serve_app.text.normalize.en.amounts import read_unit
from serve_app.text.normalize.en.numbers import FRACTION, NUMBER
from serve_app.text.normalize.en.tables import MONTHS
from serve_app.text.normalize.tokens import Token
from serve_app.text.normalize.window import Window

# One reading for each token that a rule takes, or None if it does not apply.
Readings = list[str] | None
Rule = Callable[[Window], Readings]

AMOUNT = regex.compile(
    rf"[~<>≤≥≈±+-]?(?:(?:{FRACTION}|{NUMBER})[-~x×]){{0,2}}(?:{FRACTION}|{NUMBER})[kKM+]?"
)
WHOLE_SCALES = words("thousand million billion trillion bn mn lakh crore")
_NUMERIC = regex.compile(r"[-+~$€£¥(]?\.?[0-9]")
_NOT_NOUNS = words(
    "was is has as its his this us does plus across thus always perhaps expires leaves departs "
    "arrives ships works ends starts shows appears remains belongs needs means contains includes "
    "boards lands opens closes takes gets gives says comes goes runs stops looks matches covers"
)
_COUNTED = words("people men women children feet staff hundred thousand million billion percent")
_NOT_AFTER_ADJECTIVE = words("a an and or to of for in on at per each off from with is was")


def cased(keys: Iterable[str]) -> frozenset[str]:
    """Each in small letters, and with a capital."""
    return frozenset(form for key in keys for form in (key, key.capitalize()))


def follows(window: Window, keys: frozenset[str], count: int) -> bool:
    """Whether one of the last `count` words of the sentence is among `keys`."""
    return not keys.isdisjoint(window.keys_behind(count))


def is_month(token: Token) -> bool:
    return token.key in MONTHS and token.core != "mar"


def is_numeric(token: Token) -> bool:
    return _NUMERIC.match(token.core) is not None


def is_name(token: Token) -> bool:
    return token.core[:1].isupper() and not token.core.isupper()


def is_adjective(window: Window, back: int, index: int = 0) -> bool:
    """As in "a 5 kg bag" and "a $20 bill"."""
    article = window.at(-back)
    if article.core not in ("a", "an", "A", "An") or article.trail:
        return False
    after = window.following(index)
    return after.core[:1].isalpha() and after.key not in _NOT_AFTER_ADJECTIVE


def is_counted(after: Token) -> bool:
    key = after.key
    is_plural = after.core.islower() and key.endswith("s") and key not in _NOT_NOUNS
    is_unit = key not in ("", "in") and read_unit(after.core, False) is not None
    return is_plural or is_unit or key in _COUNTED
