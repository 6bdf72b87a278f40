"""The syntax of SSML's and Cartesia's tags."""

import regex

from serve_app.text.markup.characters import literal
from serve_app.text.markup.scanner import END, Match, Rules, Scanner
from serve_app.text.ssml import phonemes
from serve_app.text.tagged import Tagged
from serve_app.text.tags import Pause

RULES = Rules()
NAMES = frozenset(["break", "prosody", "say-as", "sub", "phoneme", "spell"])

# Only a short value may hold angle brackets, or a lost quote would hold up the words after its tag.
_VALUE = (
    r"""(?>\\?"(?:[^"<>\0]|(?<= )>)*"|"(?:[^"<\n\0]|<(?!/)){0,80}"|“[^”<>\0]*”"""
    r"""|'(?:[^'<>\0]|(?<=\w)'(?=\w))*'|'(?:[^'<\n\0]|<(?!/)){0,80}'|[^\s"'<>=\0]+)"""
)
_KEY, _IS = r"\s++[\w:-]++", f" *+= *+{_VALUE}"
# The first attribute needs its value, or "a <b and c> d" would be a tag.
ATTRIBUTES = f"(?:{_KEY}{_IS}(?:{_KEY}(?:{_IS})?)*)?"
PAIRS = f"(?:{_KEY}{_IS})*"
_ATTRIBUTE = regex.compile(rf"([\w:-]++) *= *({_VALUE})")
_QUOTES = regex.compile(r"""^\\?["'“]|\\?["'”]$""")
_MALFORMED = regex.compile(
    r"<(/?) ?([A-Za-z-]+)"
    r"""((?:[ ,]*[\w:-]* *= *(?:\\?["'“][^"'”<>=\0]*(?:["'”]|(?=>))|[^\s<>\0]*)"""
    r"""| +["']?\d[\w.]*["']?(?= */?>))*)["']?( */? *>| */| *[\w-]*(?=\0))?"""
)
# A few words in no known syntax, and the tag's end.
_LOOSE = regex.compile(r"<(/?) ?([A-Za-z-]++)((?:[ ,:=]++[^\s<>]+?){1,4})( *[/\\] *>|>)")
_SETTING = regex.compile(r"""[\d"=:/\\]""")
_COLON = regex.compile(r"(?<=\b(?:rate|volume|time|strength)) *:")
_SPAN = "(?i:say-as|sub|phoneme|spell)"
_INNER_TAG = regex.compile(r"</?[A-Za-z][^<>]*>|\*\*|`")
_SAY_AS = {
    "characters": "characters character spell-out verbatim letters",
    "digits": "digits number_digit",
    "cardinal": "cardinal number",
    "ordinal": "ordinal",
    "date": "date",
    "time": "time",
    "telephone": "telephone phone",
    "currency": "currency",
}
_KINDS = {name: kind for kind, names in _SAY_AS.items() for name in names.split()}


@RULES.on(
    "<",
    rf"<(?P<name>(?i:spell|say-as|phoneme|sub(?=\s)))(?P<attributes>{ATTRIBUTES})\s*+(?<!/)>"
    rf"(?P<words>[^\0]*?)(?:(?P<close></ ?{_SPAN} *+>)|<{_SPAN}[ >]|\n\n)",
)
def _span(scan: Scanner, match: Match) -> bool:
    """One that is never closed is left to the rule that drops a tag and keeps its words."""
    if scan.is_in_code or not match["close"]:
        return False
    text = literal(_INNER_TAG.sub(" ", match["words"]))
    written = " ".join(text.split())
    tagged = _tagged(match["name"].lower(), _attributes(match["attributes"]), written)
    if not tagged:
        return False
    scan.out.write(" " * match["words"].startswith(" "))
    scan.out.write_tagged(tagged)
    scan.out.write(" " * match["words"].endswith(" "))
    return True


@RULES.on("<", r"<<([^<>\n\0]{1,200}+)>>")
@RULES.on("<", r"<<([^<>\s\0]{1,200}+)>(?P<next>[^>])")
def _pronunciation(scan: Scanner, match: Match) -> bool:
    """Cartesia's: phonemes with bars between them, and no written word."""
    sounds = phonemes.from_arpabet(match[1]) or match[1]
    is_phonetic = "|" in match[1] or phonemes.is_phonetic(match[1])
    if scan.is_in_code or not is_phonetic or not (ipa := phonemes.tidy(sounds)):
        return False
    scan.out.gap()
    scan.out.write_tagged(Tagged("phoneme", phonemes.respell(ipa), ipa))
    return True


def apply(scan: Scanner, name: str, attributes: str, is_closing: bool, is_empty: bool) -> None:
    """What a tag does by itself."""
    if name == "break" and not is_closing:
        scan.out.direct(Pause.of(attributes))
    elif name == "prosody" and not is_empty:
        stack = scan.prosody
        scan.out.direct(stack.close() if is_closing else stack.open(_attributes(attributes)))
    elif is_empty and (tagged := _tagged(name, _attributes(attributes), "")):
        scan.out.write_tagged(tagged)


def apply_malformed(scan: Scanner, text: str) -> int:
    """How much of `text` is markup. None of "<break the rules>" is."""
    match = _MALFORMED.match(text)
    is_prose = match[2].lower() in ("break", "sub", "spell", "speak") and "<" not in text[1:]
    loose = _LOOSE.fullmatch(text)
    if loose and (not is_prose or _SETTING.search(text)):
        match = loose
    slash, name, attributes, end = match.groups("")
    attributes = _COLON.sub("=", attributes)
    if attributes.lstrip(" =:\"'")[:1].isdigit():
        attributes = "time=" + attributes.lstrip(" =:")
    if is_prose and not (slash or attributes or end):
        return 0
    if not text.endswith(END) or end.endswith(">"):
        apply(scan, name.lower(), attributes, bool(slash), is_empty="/" in end or "\\" in end)
    if name.lower() == "break":
        scan.out.gap()
    scan.out.seam()
    return int(match.end())


def _attributes(text: str) -> dict[str, str]:
    found = _ATTRIBUTE.findall(text)
    return {key.lower(): " ".join(literal(_QUOTES.sub("", value)).split()) for key, value in found}


def _tagged(name: str, attributes: dict[str, str], written: str) -> Tagged | None:
    if name == "sub":
        alias = attributes.get("alias")
        return Tagged("alias", written or alias, alias) if alias else None
    if name == "phoneme":
        is_ipa = attributes.get("alphabet", "ipa").lower() == "ipa"
        ipa = phonemes.tidy(attributes.get("ph", "")) if is_ipa else ""
        return Tagged("phoneme", written or phonemes.respell(ipa), ipa) if ipa else None
    form = attributes.get("format", "").lower()
    kind = "characters" if name == "spell" else attributes.get("interpret-as", "").lower()
    kind = _KINDS.get(form if kind == "number" and form in _KINDS else kind, "")
    # The reader's own rules know the region, and so which way round a date or a price is.
    if not (kind and written) or kind == "currency" or (kind == "date" and not form):
        return None
    return Tagged(kind, written, form)
