"""Citation markers and superscripts: which are notes, and which are part of a value."""

import regex

from serve_app.text.markup.scanner import Match, Rules, Scanner
from serve_app.text.normalize.boundaries import words

RULES = Rules()

_NOTE = r"[1-9][0-9]{0,2}+"
_NOTES = rf"{_NOTE}(?:(?:, ?|[-–]){_NOTE})*+"
# Chinese and Japanese put no space before a base.
_UNSPACED_START = regex.compile(r"^.*[\p{Han}\p{Hira}\p{Kana}ー](?=[0-9A-Za-z]+$)")
_LAST_WORD = regex.compile(r"(?r)(\w*)([^\w ]*)( ?)$")
# After these, a number in brackets is something that the sentence is about.
_BEFORE_VALUE = words(
    "is are was were be equals returns gives prints get of to in at on from for with by and or "
    "the a an as like see press enter type choose select pick dial reply option item step key "
    "button number index range interval list array vector set shape size between reference "
    "call text take give add use wait"
)
# Before these, it counts nothing.
_AFTER_NOTE = words(
    "and or but nor so yet while whereas although though because since if when which that who as "
    "in on at by for from with without after before during is are was were has have had "
    "y et ou und oder e en dans avec mit con com"
)
_COUNTERS = "片粒颗个次天元岁錠個回円"
_LINK = r"(?P<link>\((?:[^()\n\0]|\([^()\n\0]*+\))*+\)|(?!\())"
_FOLLOWING = rf"(?P<next>{_LINK}[ *_]*+(?P<word>\p{{Latin}}{{0,12}}+)(?P<stop>.))"
_INDEXED = words("array args argv list data items values nums row rows result results matrix")
_BEFORE_CHINESE_VALUE = tuple("按是为为择间组第")
_UNITS = words("mm cm dm km ft in yd mi mc ms ax bx sin cos tan")
_NOTE_END = regex.compile(r"""[\n\0-\x03.,;:!?…—|)\]\[【<"”。，、；：！？）\p{Han}\p{Hira}]""")
_YEAR = regex.compile(r"1[1-9]\d\d|20\d\d")
_PRICE = regex.compile(r"(?r)\p{Sc}[\d,]+(\.\d+)?$")
_RAISED = str.maketrans("-−–0123456789", "⁻⁻⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "+")


@RULES.on("[", rf"\[{_NOTES}(?P<close>\]){_FOLLOWING}")
@RULES.on("【", rf"【{_NOTES}(?P<close>】){_FOLLOWING}")
def _citation(scan: Scanner, match: Match) -> bool | int:
    if scan.is_in_code or scan.before == "\n" or scan.out.is_cell_empty:
        return False
    word, marks, space = _LAST_WORD.search(scan.out.line).groups()
    if match["link"].startswith(("(tel:", "(sms:")) or scan.out.is_after_sign:
        return False
    if marks:
        is_value = marks[-1] in ":：=(∈+×" or (
            marks == "," and scan.before == " " and word.isdigit()
        )
    elif not word.isascii():
        is_counted = not match["word"] and match["stop"] in _COUNTERS
        is_value = is_counted or word.endswith(_BEFORE_CHINESE_VALUE)
    elif space:
        is_value = word.lower() in _BEFORE_VALUE
    else:
        is_value = word in _INDEXED or "_" in word or (word.islower() and len(word) <= 3)
    is_after_number = word.isdigit() and not marks
    if is_value or (space and not is_after_number and _is_amount(match, marks)):
        return False
    scan.out.gap()
    return int(match.start("close")) if match["link"] else True


def _is_amount(match: Match, marks: str) -> bool:
    """By what follows. A note that is read does less harm than a dose that is not."""
    following = match["word"] or match["stop"]
    if following.lower() in _AFTER_NOTE or _NOTE_END.match(following):
        return False
    return following.islower() or not any(stop in marks for stop in ".!?。！？")


@RULES.on("[", r"\[(?:citation needed|note [0-9]{1,2})\]")
@RULES.on("<", rf"<sup>(?:\[{_NOTES}\]|[*†‡]++|TM)++</sup>")
def _note(scan: Scanner, match: Match) -> None:
    scan.out.gap()


@RULES.on("<", r"<sup>([0-9]{1,4})</sup>[/⁄]<sub>([0-9]{1,4})</sub>")
def _fraction(scan: Scanner, match: Match) -> None:
    scan.out.gap()
    scan.out.write(f"{match[1]}/{match[2]}")


@RULES.on("<", r"<sup>(st|nd|rd|th|e|er|re|ème|º|ª)</sup>")
def _ordinal_ending(scan: Scanner, match: Match) -> None:
    scan.out.write(match[1])


@RULES.on("<", r"<sup> ?([-−–+]?[0-9a-z][0-9a-z.,+−–-]{0,15}+) ?</sup>")
def _superscript(scan: Scanner, match: Match) -> bool:
    raised, line = match[1], scan.out.line
    word, marks, space = _LAST_WORD.search(line).groups()
    word = _UNSPACED_START.sub("", word)
    is_note = regex.fullmatch(_NOTES, raised) is not None
    if price := _PRICE.search(line):
        if is_cents := len(raised) == 2 and raised.isdigit() and not price[1]:
            scan.out.write(f".{raised}")
        return is_cents or is_note
    symbol = word.lstrip("0123456789")
    is_base = word.isdigit() or symbol in _UNITS or (len(symbol) == 1 and symbol < "\u2e80")
    if is_note and _YEAR.fullmatch(word) and not line.endswith(f".{word}"):
        is_base = False
    if is_base and not space and marks in ("", ")") and raised[-1].isalnum():
        is_integer = raised.lstrip("-−–+").isdigit()
        scan.out.write(raised.translate(_RAISED) if is_integer else f"^{raised}")
        return True
    scan.out.gap()
    return is_note and bool(word or marks) and not space
