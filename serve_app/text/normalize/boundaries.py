"""Where sentences and clauses end."""

import regex

from serve_app.text.normalize.european import stops
from serve_app.text.normalize.tokens import CLOSERS, Token
from serve_app.text.normalize.window import Window


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_STOP = regex.compile(r"\p{Sentence_Terminal}")
_CLAUSE_MARKS = frozenset(",;:—，、；：،")
_DOTTED = regex.compile(r"(?:\p{L}{1,2}\.)+\p{L}")
_MERIDIEM = regex.compile(r"(?:[\d:.-]*[ap]\.m)+")
_TITLES = words(
    "Mr Mrs Ms Mx Prof Mt Gen Sen Rep Gov Lt Col Sgt Capt Rev Hon Pres Messrs Ft "
    "Maj Cpl Pvt Adm Fr Cmdr Cdr Det Insp Supt Atty Amb Asst Drs Msgr Brig Ofc Rs "
    "Mme Mlle Sra Srta Dra Lic Dott"
)
_NEVER_LAST = words("e.g i.e vs cf approx viz attn incl excl esp mr mrs bzw z.b d.h vgl ggf")
_SHORT_MONTHS = words("Jan Feb Mar Apr Jun Jul Aug Sep Sept Oct Nov Dec")
_BEFORE_NUMBER = words("no nos nr n° p pp fig figs vol ch ext tel apt ste rm eq ca est ref")
_BEFORE_NUMBER |= words("pg sec art ver")
# What follows these starts a sentence if it has a capital.
_BEFORE_CAPITAL = words(
    "etc lb lbs oz ft tsp tbsp hr hrs min mins sec secs yr yrs mo qt sq misc avg usw al sept "
    "jan feb apr jun jul aug sep oct nov dec ext ref est exp ea bal wk wks mos "
    "qty amt acct appt "
    "fl cu pkg doz intl mgr"
)
# A name may follow these, so only a typical first word starts a sentence.
_BEFORE_NAME = words("co corp inc ltd jr sr bros dept ave blvd rd ln ct hwy pkwy univ assn govt")
_BEFORE_NAME |= words("ter pl cir trl cres bldg rte rt fl flr assoc esq natl")
NUMBERED = words(
    "policy order account acct invoice serial reference ref phone tracking ticket case claim model "
    "member flight booking part"
)
_SHORT_DAYS = words("Mon Tue Tues Wed Thu Thur Thurs Fri Sat Sun")
_AFTER_TIME = words(
    "monday tuesday wednesday thursday friday saturday sunday eastern central pacific mountain "
    "et ct mt pt est edt cst cdt mst mdt pst pdt utc gmt bst cet cest ist jst"
)
_FIRST_WORDS = words(
    "a about after all also although an and another any are as at be because before both bring but "
    "by call can come could did do does don each even every finally first for from get go had has "
    "have he her here his how however i if in is it its just keep later let look make many maybe "
    "meanwhile more most my never next no not now on once one only or our over please see she "
    "should since so some sorry still such take thank thanks that the their then there these they "
    "this those though to today tomorrow try turn unfortunately use was we well were what when "
    "where which while who why will with would yes yet you your"
)
_ORDINAL_DOT_LANGUAGES = words("de da no nb nn fi cs sk sl hr hu et lv is tr")
_GERMAN_MONTHS = words(
    "januar februar märz april mai juni juli august september oktober november dezember"
)


def is_first_word(token: Token) -> bool:
    return token.core[:1].isupper() and token.key.partition("'")[0] in _FIRST_WORDS


def is_title(token: Token) -> bool:
    return token.core in _TITLES or token.core in ("Dr", "St")


def is_abbreviation(token: Token) -> bool:
    """Whether its dot may be its own."""
    shortened = (
        _NEVER_LAST,
        _BEFORE_NUMBER - {"no", "art"},
        _BEFORE_CAPITAL,
        _BEFORE_NAME,
        {"www"},
    )
    is_known = any(token.key in table for table in shortened) or token.core in _SHORT_MONTHS
    return token.trail == "." and (is_known or is_title(token))


def is_street(window: Window, index: int = 0) -> bool:
    """Whether "Dr" or "St" closes the name before it, rather than opening the one after."""
    before = window.at(index - 1)
    if before.trail or not (before.core[:1].isupper() or before.core[:1].isdigit()):
        return False
    if is_first_word(before):
        return False
    if before.key.endswith(("st", "nd", "rd", "th")) and before.core[0].isdigit():
        return True
    if window.at(index).trail not in ("", "."):
        return True
    after = window.at(index + 1)
    if len(after.core) == 1 and after.trail == "." and not _has_number(window, index):
        return False  # An initial.
    if not after.core[:1].isupper() or is_first_word(after) or after.key in ("apt", "suite"):
        return True
    return before.core.istitle() and _has_number(window, index)


def _has_number(window: Window, index: int) -> bool:
    leads = (window.at(index - back).key for back in (2, 3))
    return any(key.isdigit() and len(key) > 1 for key in leads)


def is_number_label(window: Window, index: int = 0) -> bool:
    """As in "No. 5" and "p. 55"."""
    token = window.at(index)
    if token.key not in _BEFORE_NUMBER or token.trail != ".":
        return False
    if token.key == "no" and window.at(index - 1).key in ("said", "say", "says", "or", "was"):
        return False
    if token.key in ("sec", "art", "ver") and not token.core.istitle():
        return False
    if token.core == "no" and window.at(index - 1).key == "is":
        return False
    after = window.at(index + 1).core
    is_roman = token.key in ("vol", "ch", "art", "fig") and after != "" and not after.strip("IVX")
    return is_roman or any(char.isdigit() for char in after[:2])


def is_circa(window: Window, index: int = 0) -> bool:
    token = window.at(index)
    if token.core != "c" or token.trail != ".":
        return False
    return len(after := window.at(index + 1).core) == 4 and after.isdigit()


def ends_clause(token: Token) -> bool:
    return token.trail.rstrip(CLOSERS)[-1:] in _CLAUSE_MARKS


def ends_sentence(window: Window, index: int, language: str) -> bool:
    token = window.at(index)
    if token.after == "\n":
        return True
    marks = token.trail.rstrip(CLOSERS)
    if not _STOP.match(marks[-1:] or token.core[-1:]):
        return False
    if marks[-1:] in ("。", "！", "？") or not marks:
        return True
    if marks.endswith(".."):
        after = window.at(index + 1)
        return not after.written or (after.core[:1].isupper() and after.key != "i")
    if marks != token.trail:  # '"Really?" she asked.'
        return not window.at(index + 1).core[:1].islower()
    return marks != "." or _is_full_stop(window, index, language)


def _is_full_stop(window: Window, index: int, language: str) -> bool:
    if (is_stop := stops.is_full_stop(window, index, language)) is not None:
        return is_stop
    token = window.at(index)
    core, key = token.core, token.key
    if core in _TITLES or key in _NEVER_LAST or is_number_label(window, index):
        return False
    if key == "no" and window.at(index - 1).key in NUMBERED and not window.at(index - 1).trail:
        return _is_followed_by_sentence(window.at(index + 1))
    if key in ("dr", "st"):
        if is_street(window, index):
            return _is_followed_by_sentence(window.at(index + 1))
        after = window.at(index + 1)
        return is_first_word(after) and after.trail != "."
    if core.rpartition("-")[2] in _SHORT_DAYS and "-" in core:
        return _is_followed_by_sentence(window.at(index + 1))
    if (
        _MERIDIEM.fullmatch(key)
        or key.lstrip("0123456789.-/") in _BEFORE_CAPITAL
        or core in _SHORT_MONTHS | _SHORT_DAYS
    ):
        after = window.at(index + 1)
        if after.key in _AFTER_TIME or after.core in _SHORT_MONTHS:
            return False
        return not after.written or after.core[:1].isupper()
    is_initial = len(core) == 1 and core.isascii() and core.isalpha()
    if is_initial and core.islower() and language == "en" and core != "v":
        return not is_circa(window, index)
    if core in ("max", "gal"):  # Not "Max", which ends many a greeting.
        after = window.at(index + 1)
        return not after.written or after.core[:1].isupper()
    if core == "in" and window.at(index - 1).core[-1:].isdigit() and language == "en":
        return not window.at(index + 1).core[:1].islower()
    if is_initial and core == "I" and not window.at(index - 1).core[:1].isupper():
        return True
    if is_initial or key in _BEFORE_NAME or _DOTTED.fullmatch(core):
        after = window.at(index + 1)
        is_next_initial = len(after.core) == 1 and after.trail == "."
        return _is_followed_by_sentence(after) and not is_next_initial
    if language in _ORDINAL_DOT_LANGUAGES and core.isdigit() and len(core) <= 2:
        after = window.at(index + 1)
        has_article = window.at(index - 1).key in ("am", "im", "der", "den", "dem", "zum", "vom")
        return not (after.core[:1].islower() or after.key in _GERMAN_MONTHS or has_article)
    return True


def _is_followed_by_sentence(after: Token) -> bool:
    return not after.written or is_first_word(after)
