"""The shorthand of prescriptions and notes."""

import regex

from serve_app.text.normalize.boundaries import words
from serve_app.text.normalize.en.letters import spell
from serve_app.text.normalize.en.numbers import cardinal
from serve_app.text.normalize.en.patterns import fullmatch
from serve_app.text.normalize.en.rules.context import Readings, follows, is_numeric
from serve_app.text.normalize.en.tables import table
from serve_app.text.normalize.window import Window

_ALWAYS = table("""
    tid=three times a day, qid=four times a day, prn=as needed, qhs=every night at bedtime,
    qam=every morning, qpm=every evening, subq=subcutaneously,
    hx=history, dx=diagnosis
""")
# Also words, or other short forms.
_AFTER_DOSE = table("bid=twice a day, po=by mouth, qd=once a day, hs=at bedtime")
_FORMS = table("tab=tablet, tabs=tablets, cap=capsule, caps=capsules")
_DOSING = words("take give takes taking prescribed dose administer sig")
_COURSES = words("days weeks months doses")
_DOSE = regex.compile(
    r"(?i)(?:[\d.]*(?:mg|mcg|ml|g)|tab(?:let)?s?|cap(?:sule)?s?|puffs?|drops?|po)"
)
WORDS = frozenset().union(_ALWAYS, _AFTER_DOSE, _FORMS, ("Hx", "Dx", "Pt", "x"))


def shorthand(window: Window) -> Readings:
    core = window.at(0).core
    key = core.lower().replace(".", "")
    if key in ("c/o", "h/o", "s/p") and window.at(-1).key in ("pt", "patient"):
        return [{"c/o": "complains of", "h/o": "history of", "s/p": "status post"}[key]]
    if core == "Pt" and not window.behind:
        return ["Patient"] if window.following().core[:1].islower() else None
    if key in _ALWAYS:
        return [_ALWAYS[key]]
    if key in _AFTER_DOSE:
        if "." in core and core.islower():
            return [_AFTER_DOSE[key]]
        if any(map(_DOSE.fullmatch, window.keys_behind(4))):
            return [_AFTER_DOSE[key]]
        return [spell(core)] if core == "PO" else None
    if core in ("x", "×") and follows(window, _DOSING, 10) and window.following().core.isdigit():
        return ["for"] if window.following(1).key in _COURSES else None
    if core in _FORMS and is_numeric(window.preceding()) and follows(window, _DOSING, 6):
        return [_FORMS[core]]
    return None


def dose(window: Window) -> Readings:
    core = window.at(0).core
    if match := fullmatch(r"(?i)q(\d\d?)(?:-(\d\d?))?(h|hrs?|d|min)", core):
        count = " to ".join(cardinal(part) for part in match.groups()[:2] if part)
        period = {"h": "hour", "d": "day", "m": "minute"}[match[3][0].lower()]
        return [f"every {period}" if count == "one" else f"every {count} {period}s"]
    if match := fullmatch(r"[x×](\d\d?)", core):
        after = window.following().key
        if after in _COURSES:
            return [f"for {cardinal(match[1])}"]
    return None
