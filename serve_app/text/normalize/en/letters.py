"""Whether letters are said as a word or one by one. Spelt letters are capitals with spaces."""

import regex

from serve_app.text.normalize.boundaries import words
from serve_app.text.normalize.en.numbers import digits
from serve_app.text.normalize.en.patterns import fullmatch

# Any other two or three capitals are spelt.
_SHORT_WORDS = words("""
    an as at be by do go he if in is me my no of oh on or so to up we add app age ago aid aim air
    all and any are arm art ask ate bad bag ban bar bed bet big bin bit box boy bug bus but buy bye
    can cap car cat cow cry cup cut dad day did die dig dog dot dry due ear eat egg end eye fan far
    fat fax fee few fit fix flu fly fog for fox fun gap gas get god got gum gun guy gym had has hat
    her hey him his hit hot how hub hug ice ill ink its jam jar jaw jet job joy key kid kit lab law
    lay leg let lid lie lip log lot low mad man map max may men met mix mom mud nap net new nor not
    now nut odd off oil old one our out owe own pad pan pay pen per pet pie pop pot pro put ran raw
    red rid row rub run sad saw say see set she shy sir sit six ski sky son sum sun tab tag tap tax
    tea ten the tie tip toe ton too top toy try two use van vet via war was way web wet why win won
    wow yay yes yet you zoo
""")
_LIKE_ACRONYMS = words("""
    also else ends adds asks acts arms eggs inch odds owns arts arch apps edge able only into onto
    ugly undo urge army ache acne envy itch idle info ouch
""")
_SAID_AS_WORDS = words("""
    PIN MAC ZIP SIM RAM ROM LAN WAN GIF VIN NASA NATO ASAP COVID JSON YAML HIPAA FEMA OSHA FAFSA
    NASDAQ UNESCO UNICEF FIFA OPEC SWIFT IBAN CAPTCHA ASCII OLED BOGO EBITDA LASIK SARS AIDS CUDA
    ESTA NVIDIA IKEA BIOS WIFI SWAT SNAP COBRA
""")
_PART_WORDS = {"JPEG": "jay peg", "MPEG": "em peg", "HVAC": "H vac", "NSAID": "en sed"}
_PART_WORDS |= {"OK": "okay", "AAA": "triple A", "NAACP": "N double A C P", "IEEE": "I triple E"}
_PART_WORDS |= {"NCAA": "N C double A", "QLED": "Q led", "FTSE": "footsie", "VOIP": "voyp"}
# These could be pronounced, but are not.
_SPELT = words("""
    IMEI EEOC AARP ASPCA UEFI UUID USAA NYSE YMCA YWCA ICYMI AEST AEDT CEST OECD
    USMCA USCIS AICPA UNHCR EMEA IAEA EITC ICAO NYPD LAPD
""")
_PRONOUNCEABLE = regex.compile(
    r"(?:[^AEIOU]|[BCFGP][LR]|[DTW]R|[CGKPRSTW]H|S[CKLMNPQTW]|[DT]W|[GK]N|PS|S[CPT]R|SPL|[CPST]HR|SCH)?"
    r"[AEIOUY](?:[A-Z]*[AEIOUY])?"
    r"(?:[^AEIOU]|[LRW][^AEIOUHJQ]|[CGPST]H|CK|[CFPSX]T|M[BNP]|N[CDGKTX]|S[KMP]|FF|GG|ZZ|GN|DD|BT"
    r"|[LNRT]CH|GHT|[DFLMNPRX]TH|NGTH|[MR]PT|RST|RLD|NCT|RSH|THM)?S?"
)
_CAPITALS = regex.compile(r"([A-Z]{2,})(?:('S|'?s)(?![a-z])|('[A-Z]{1,2})\b|(?![a-z]))")
_JOINT = regex.compile(r"(?<=[A-Z]{2})-(?=\p{L})|(?<=\p{L})-(?=[A-Z]{2})")
_HAS_CAPITALS = regex.compile("[A-Z]{2}")
_SPELT_IN_ADDRESS = words("eu uk io ai de fr ca au edu vip api faq usa ceo ui id exe irs ssa usps")
_SPELT_IN_ADDRESS |= words("py ly nyc ie")


def spell(text: str) -> str:
    """Letters and digits, one by one."""
    return " ".join(digits(char) or char.upper() for char in text if char.isalnum())


def is_word(capitals: str) -> bool:
    """Whether these are an ordinary word, written large."""
    if len(capitals) <= 3:
        return capitals.lower() in _SHORT_WORDS
    if capitals in _SAID_AS_WORDS or capitals in _SPELT or capitals in _PART_WORDS:
        return False
    if fullmatch("[AEIOU][^AEIOUY]{2}.", capitals):  # Such as "USPS" and "UCLA".
        return capitals.lower() in _LIKE_ACRONYMS
    return _PRONOUNCEABLE.fullmatch(capitals) is not None


def settle_capitals(said: str) -> str:
    """Leaves runs of capitals only in acronyms that are said as words."""
    if not _HAS_CAPITALS.search(said):
        return said
    return str(_CAPITALS.sub(_settle, _JOINT.sub(" ", said)))


def _settle(match: regex.Match[str]) -> str:
    run, ending = match[1], (match[2] or match[3] or "").lower()
    gap = " " * match.string[: match.start()][-1:].isalpha()  # As in "OpenAI".
    if run in _SAID_AS_WORDS or run in _PART_WORDS:
        return f"{gap}{_PART_WORDS.get(run, run)}{ending}"
    if match[3] or match[0] == "IT'S" or (is_word(run) and match[2] != "s"):
        return f"{gap}{run.lower()}{ending}"
    return str(gap + spell(run) + "'s" * bool(ending))


def settle_address(said: str) -> str:
    """Spells the parts of a mail or web address that are no words."""
    return str(regex.sub(r"\b[a-z]+\b", _settle_part, regex.sub(r"(?<=dot )us$", "U S", said)))


def _settle_part(match: regex.Match[str]) -> str:
    part: str = match[0]
    is_spelt = len(part) == 1 or part in _SPELT_IN_ADDRESS or not regex.search("[aeiouy]", part)
    return spell(part) if is_spelt else part
