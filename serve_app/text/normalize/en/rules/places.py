"""Postal addresses, seats and gates."""

import regex

from serve_app.text.normalize.boundaries import is_first_word, is_street, words
from serve_app.text.normalize.en.letters import spell
from serve_app.text.normalize.en.numbers import digits, year
from serve_app.text.normalize.en.patterns import fullmatch
from serve_app.text.normalize.en.rules.context import (
    Readings,
    follows,
    is_counted,
    is_name,
    is_numeric,
)
from serve_app.text.normalize.en.tables import table
from serve_app.text.normalize.window import Window

_STATES = table("""
    AL=Alabama, AK=Alaska, AZ=Arizona, AR=Arkansas, CA=California, CO=Colorado, CT=Connecticut,
    DE=Delaware, FL=Florida, GA=Georgia, HI=Hawaii, ID=Idaho, IL=Illinois, IN=Indiana, IA=Iowa,
    KS=Kansas, KY=Kentucky, LA=Louisiana, ME=Maine, MD=Maryland, MA=Massachusetts, MI=Michigan,
    MN=Minnesota, MS=Mississippi, MO=Missouri, MT=Montana, NE=Nebraska, NV=Nevada,
    NH=New Hampshire, NJ=New Jersey, NM=New Mexico, NY=New York, NC=North Carolina,
    ND=North Dakota, OH=Ohio, OK=Oklahoma, OR=Oregon, PA=Pennsylvania, RI=Rhode Island,
    SC=South Carolina, SD=South Dakota, TN=Tennessee, TX=Texas, UT=Utah, VT=Vermont, VA=Virginia,
    WA=Washington, WV=West Virginia, WI=Wisconsin, WY=Wyoming, PR=Puerto Rico, ON=Ontario,
    QC=Quebec, BC=British Columbia, AB=Alberta, MB=Manitoba, SK=Saskatchewan, NS=Nova Scotia,
    NB=New Brunswick
""")
_STATE_ENDS = frozenset(name.split()[-1] for name in _STATES.values())
# Also words, degrees or other short forms.
_UNSURE_STATES = words("IN OR ME OK HI OH ON ID MD PA MA MS LA CT MT PR AR MB SD DE")
_DEGREES = words("MD PA MA MS MB MT")
_BEFORE_TOWN = words("in near to from at of for and outside")
_STREET_TYPES = table("""
    Ter Terr=Terrace, Pl=Place, Cir=Circle, Sq=Square, Trl=Trail, Cres=Crescent, Aly=Alley,
    Plz=Plaza, Xing=Crossing, Hts=Heights, Fwy=Freeway, Tpke=Turnpike, Cl=Close, Gdns=Gardens,
    Av=Avenue, Wy=Way, Ctr=Center, Pk=Park, Pt=Point, Cv=Cove, Grv=Grove, Jct=Junction, Stn=Station
""")
_PARTS = table("Apt=Apartment, Ste=Suite, Rm=Room, Fl Flr=Floor, Bldg=Building, Rte Rt=Route")
_STREETS = frozenset(key.lower() for entry in _STREET_TYPES.items() for key in entry) | words(
    "st street ave avenue rd road blvd boulevard dr drive ln lane ct court hwy highway pkwy "
    "parkway expy broadway loop pike row"
)
_COMPASS = table("""
    N=North, S=South, E=East, W=West, NE=Northeast, NW=Northwest, SE=Southeast, SW=Southwest
""")
_SPOTS = words(
    "apt apartment seat seats gate room row unit suite ste flat platform exit section grade "
    "terminal bay aisle door track"
)
_OUTWARD = regex.compile(r"[A-Z]{1,2}\d[A-Z\d]?")
_ZIP = regex.compile(r"\d{5}(?:-\d{4})?|[A-Z]\d[A-Z]")
BEARINGS = frozenset(_COMPASS)
WORDS = frozenset().union(_STREET_TYPES, _PARTS, ("Dr", "dr", "St", "st"))


def postcode(window: Window) -> Readings:
    core, before = window.at(0).core, window.at(-1)
    if fullmatch(r"\d[A-Z][A-Z\d]", core) and _OUTWARD.fullmatch(window.preceding().core):
        return [spell(core)]
    if fullmatch(r"[A-Z]\d[A-Z](?:\d[A-Z]\d)?|[A-Z]{1,2}\d[A-Z\d]?\d[A-Z]{2}", core):
        return [spell(core)]
    is_after_state = before.core in _STATES or before.core in _STATE_ENDS or before.core == "DC"
    if is_after_state and fullmatch(r"\d{5}", core) and not is_counted(window.following()):
        return [digits(core)]
    return None


def number(window: Window) -> Readings:
    """Of a house, a seat or a road."""
    core, before = window.at(0).core, window.at(-1)
    if match := fullmatch(r"(I|US|SR)-([1-9]\d{0,2})", core):
        return [f"{spell(match[1])} {year(match[2])}"]
    if follows(window, _SPOTS, 3) and (match := fullmatch(r"(\d\d?)([A-K])-(\d\d?)([A-K])", core)):
        return [f"{year(match[1])} {match[2]} to {year(match[3])} {match[4]}"]
    if match := fullmatch(r"(10[49]\d)-([A-Z]{1,4})", core):  # A tax form.
        return [f"{year(match[1])} {spell(match[2])}"]
    if match := fullmatch(r"#?([1-9]\d{0,3})([A-Z]?)", core):
        is_listed = before.key in ("and", "or", "is", "to") and follows(window, _SPOTS, 3)
        if (before.key in _SPOTS and core != match[1]) or (match[2] and is_listed):
            return [f"{year(match[1])} {match[2]}"]
    match = fullmatch(r"([1-9]\d{2,4})([A-D]?)", core)
    if match and _is_house_number(window):
        return [f"{(digits if len(match[1]) == 5 else year)(match[1])} {match[2]}"]
    return None


def _is_house_number(window: Window) -> bool:
    for index in range(4):
        token = window.following(index) if index != 1 else window.at(2)
        if token.key in _STREETS and (index or token.key == "broadway"):
            return True
        is_numbered = fullmatch(r"\d+(?:st|nd|rd|th)", token.core)
        if not (token.core[:1].isupper() or is_numbered):
            return False
        if token.trail and token.core not in _COMPASS:
            return False
    return False


def state(window: Window) -> Readings:
    token, town = window.at(0), window.at(-1)
    if token.core not in _STATES or not is_name(town) or is_first_word(town):
        return None
    said = [_STATES[token.core]]
    if town.trail == ",":
        length = next((n for n in (1, 2, 3) if not is_name(window.at(-n - 1))), 3)
        opener = window.at(-length - 1).key
        is_placed = opener in ("in", "near") or _is_after_street(window)
        # "Sent to Ann Lee, MD" has two names, and "Thanks to Ann, OK?" is a question.
        is_short = length == 1 or token.core not in _DEGREES
        is_likely = opener in _BEFORE_TOWN and is_short and "?" not in token.trail
        if token.core not in _UNSURE_STATES or is_placed or is_likely:
            return said
    is_open = (
        town.trail in ("", ",") and token.trail in ("", ",") and (token.core != "ID" or town.trail)
    )
    return said if is_open and _ZIP.fullmatch(window.at(1).core) else None


def _is_after_street(window: Window) -> bool:
    return any(t.key in _STREETS and t.trail[-1:] == "," for t in list(window.behind)[-6:])


def street(window: Window) -> Readings:
    token, before = window.at(0), window.preceding()
    core, key = token.core, token.key
    is_marked = core.istitle() or token.trail[:1] == "." or is_numeric(window.at(-1))
    if key in ("dr", "st") and is_marked:
        if is_street(window):
            return ["Drive" if key == "dr" else "Street"]
        if key == "dr":
            return ["Doctor"]
        after = window.at(1)
        return ["Saint" if after.core[:1].isupper() and not is_first_word(after) else "Street"]
    if core in _STREET_TYPES and (is_name(before) or is_numeric(before)):
        return None if is_first_word(before) else [_STREET_TYPES[core]]
    if core in _PARTS and not (token.trail == "." and core in ("Apt", "Ste", "Rm")):
        is_part = core == "Bldg" or is_numeric(before) or len(window.at(1).core) == 1
        return [_PARTS[core]] if is_part or regex.match(r"#?\d", window.at(1).core) else None
    return None


def compass(window: Window) -> Readings:
    token, before = window.at(0), window.at(-1)
    if not (name := _COMPASS.get(token.core.replace(".", ""))):
        return None
    if before.key in _STREETS and before.trail in ("", ".") and before.core.istitle():
        return [name]
    is_road = fullmatch(r"(?:I|US|SR)-\d+", window.preceding().core)
    is_road = is_road or (
        before.core.isdigit() and window.at(-2).key in ("hwy", "highway", "route")
    )
    if is_road or follows(window, words("wind winds"), 4):
        return [name]
    is_placed = window.preceding().core.isdigit() or before.key in ("on", "onto", "at", "to")
    if before.key in ("and", "&") and token.trail in ("", "."):
        return [name] if fullmatch(r"\d+(?:st|nd|rd|th)", window.at(1).core) else None
    if is_placed and token.trail in ("", "."):
        after = window.at(1)
        is_named = is_name(after) and not is_first_word(after)
        return [name] if is_named or fullmatch(r"\d+[a-z]{2}", after.core) else None
    return None
