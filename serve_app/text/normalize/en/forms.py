"""English readings that need no neighbouring word."""

import unicodedata

import regex

from serve_app.text.normalize import library
from serve_app.text.normalize.addresses import ADDRESS, read_address
from serve_app.text.normalize.en.amounts import (
    MEASURE,
    MONEY,
    read_measure,
    read_money,
    read_unit,
    sum_of,
)
from serve_app.text.normalize.en.calendar import read_date, read_duration, read_time
from serve_app.text.normalize.en.letters import settle_address, spell
from serve_app.text.normalize.en.numbers import (
    NUMBER,
    cardinal,
    digit_groups,
    digits,
    number,
    ordinal,
    plural,
    year,
)
from serve_app.text.normalize.en.patterns import fullmatch
from serve_app.text.normalize.en.tables import ABBREVIATIONS, PERIODS, SYMBOLS, UNITS

YEAR = regex.compile(r"1[1-9]\d\d|20\d\d")
PHONE = regex.compile(
    r"(?:\+?\d{1,3}[-.]?)??\(?\d{3}(?:\)-?|[-.])\d{3}[-.]\d{4}(?:-\d+)?|\+\d[\d()-]{6,}"
    r"|\d{3}-\d\d-\d{4}|\d{5}-\d{4}|\d{3,5}(?:-\d{3,}){2,}|0\d+(?:-\d+)+|\d{3}-(?!\d\d00)\d{4}"
)
_NEEDS_READING = regex.compile(
    r"[^\p{L}\p{M}'.,:;!?()\"-]|--|^-.|(?<!\p{Greek})\p{Greek}(?!\p{Greek})"
)
_PIECE = regex.compile(
    rf"{NUMBER}(?:(?:st|nd|rd|th)\b)?|\p{{Greek}}+|[[\p{{L}}\p{{M}}']--\p{{Greek}}]+|[<>!=]=|->|--+|.",
    regex.V1,
)
_SILENT = frozenset("*|`~[]{}•·")
# Dotted names, hidden files, paths and commands.
_CODE_NAME = regex.compile(
    r"(?:[a-z_]\w+\.)+[a-z_]\w+|\*?\.[A-Za-z][\w.]+|(?:[A-Z]:|\.{1,2}|~)?(?:[\\/][A-Za-z_.][\w.-]*)+[\\/]?"
    r"|localhost:\d+\S*|@\w+[._][\w.]+"
)
_CALL = regex.compile(r"([fghOP]|sin|cos|tan|log)\(([\w^+-]+)")
# Each number costs a call to the library.
_MAX_NUMBERS = 4


def read_form(text: str, is_day_first: bool = False) -> str:
    if text in ABBREVIATIONS:
        return ABBREVIATIONS[text]
    if text[:1] == "/" and text[1:] in PERIODS | UNITS and (rate := read_unit(text, True)):
        return rate
    if ADDRESS.fullmatch(text) or _CODE_NAME.fullmatch(text):
        return settle_address(read_address(text, "en", digits))
    if fullmatch(r"[A-Z]{1,3}&[A-Z]{1,3}", text):
        return " and ".join(map(spell, text.split("&")))
    if match := fullmatch(r"([\w.]+)\(", text):  # "print()"
        return read_form(match[1])
    if match := fullmatch(r"(\d[\d.]*)((?:\(\w{1,3}\)?)+)", text):  # A clause of a law.
        parts = regex.findall(r"\w+", match[2])
        return " ".join(
            [read_form(match[1]), *(read_form(p) if p.isdigit() else spell(p) for p in parts)]
        )
    if match := _CALL.fullmatch(text):
        return f"{match[1]} of {read_form(match[2])}"
    if match := fullmatch(r"(AB|[A-DO])-", text):  # A grade, or a blood group.
        return f"{spell(match[1])} {'negative' if match[1] in ('O', 'AB') else 'minus'}"
    if not _NEEDS_READING.search(text):
        return text
    if text in SYMBOLS:
        return SYMBOLS[text]
    return _read_whole(text, is_day_first) or _read_pieces(text)


def _read_whole(text: str, is_day_first: bool) -> str | None:
    if text[0] in "~≈" and text[1:2] not in "~≈":
        return "about " + read_form(text[1:])
    if fullmatch(r"[<>≤≥]=?[-$€£]?\d.*", text):
        sign = text[:2] if text[1] == "=" and text[0] in "<>" else text[0]
        return f"{SYMBOLS[sign]} {read_form(text[len(sign) :])}"
    if match := fullmatch(r"#([0-9]+)", text):
        return "number " + (cardinal(match[1]) if len(match[1]) < 4 else digits(match[1]))
    if match := fullmatch(r"([A-Za-z]{2,})#(\d*)", text):
        return f"{read_form(match[1])} number {digits(match[2])}"
    if match := fullmatch(r"(\d\d?)W-?(\d0)", text):  # A grade of oil.
        return f"{cardinal(match[1])} W {cardinal(match[2])}"
    if match := fullmatch(r"#(\p{L}+)", text):
        return f"hashtag {match[1]}"
    if match := fullmatch(r"(--?)(\p{L}[\w-]*)(=.+)?", text):  # A command's option.
        name = spell(match[2]) if match[1] == "-" and len(match[2]) <= 3 else read_form(match[2])
        return "dash " * len(match[1]) + f"{name} {read_form(match[3] or '')}"
    if text.isdigit() and text.isascii():
        return read_integer(text)
    if said := _read_period(text, is_day_first) or _read_power(text):
        return said
    if said := read_date(text, is_day_first) or read_time(text):
        return said
    if PHONE.fullmatch(text):
        return digit_groups(text)
    if match := fullmatch(r"([1-9]\d?)p", text):
        return sum_of(f"0.{match[1]:0>2}", "£")
    if match := fullmatch(r"(1-)?(800|888|877|866)-([\dA-Z-]{7,})", text):
        area = "eight hundred" if match[2] == "800" else digits(match[2])
        rest = (digits(part) if part.isdigit() else part for part in match[3].split("-"))
        return ", ".join(["one"] * bool(match[1]) + [area, *rest])
    if match := MONEY.fullmatch(text):
        return read_money(match)
    if match := fullmatch(r"(?i)(\d[\d,]*)(?:st|nd|rd|th)", text):
        return ordinal(match[1])
    if match := fullmatch(r"(?i)(\d+/\d+)(?:st|nd|rd|th)s?", text):
        return number(match[1])
    if match := fullmatch(r"(?:(\p{L}+)-)?'?((?:1\d|20)?\d0)'?s(?:-'?(\d?\d?\d0)s)?", text):
        end = f" to {plural(year(match[3]))}" if match[3] else ""
        return f"{match[1] or ''} {plural(year(match[2]))}{end}"
    if match := fullmatch(rf"({YEAR.pattern})[-/—]({YEAR.pattern}|\d\d)", text):
        return f"{year(match[1])} to {year(match[2])}"
    if fullmatch(r"\d{1,3}(?:\.\d{1,3}){3}(?:[:/]\d+)?", text):
        return read_address(text, "en", digits)
    if match := fullmatch(r"([vV])(\d+(?:\.\d+){0,3})|()(\d+(?:\.(?:\d+|x)){2,3})", text):
        return "version " * bool(match[1]) + version(match[2] or match[4])
    if (match := fullmatch(r"(\d\d?:\d\d)(/\p{L}+)", text)) and (rate := read_unit(match[2], True)):
        return f"{read_form(match[1])} {rate}"
    if fullmatch(r"[\dA-Fa-f]{2}(?::[\dA-Fa-f]{2}){5}", text):
        return ", ".join(map(spell, text.split(":")))
    if match := fullmatch(r"(\d)'(\d\d?)", text):
        return f"{cardinal(match[1])} feet {cardinal(match[2])} inches"
    if match := fullmatch(rf"{NUMBER}(?::{NUMBER}){{1,3}}", text):
        return " to ".join(map(number, match[0].split(":")))
    if match := fullmatch(r"([1-9]\d{2,3})[x×]([1-9]\d{2,3})", text):
        return f"{year(match[1])} by {year(match[2])}"
    if match := fullmatch(rf"(?!0x)({NUMBER})[x×](\d.{{0,15}})", text):
        return f"{number(match[1])} {'times' if '=' in text else 'by'} {read_form(match[2])}"
    if match := fullmatch(r"(480|720|1080|1440|2160)([pi])", text):
        return f"{year(match[1])} {match[2]}"
    if len(regex.findall(r"\d[a-z]", text)) > 1 and (said := read_duration(text)):
        return said
    if fullmatch(r"\d\d?h[0-5]\d", text):
        return read_duration(text + "m")
    if match := fullmatch(r"(\p{L}+)-((?:19|20)\d\d)", text):  # "mid-2025"
        return f"{match[1]} {year(match[2])}" if not match[1].isupper() else None
    if match := fullmatch(r"(\d(?:\.5)?)(?i:bd|br|bed)/(\d(?:\.5)?)(?i:ba|bath)", text):
        return f"{number(match[1])} bedroom, {number(match[2])} bath"
    if match := fullmatch(rf"({NUMBER})V/({NUMBER})A", text):
        return f"{read_form(match[1] + 'V')}, {number(match[2])} amp{'s' * (match[2] != '1')}"
    if (match := MEASURE.fullmatch(text)) and (said := read_measure(match)):
        return said
    if fullmatch(r"[1-4]Q\d\d|\d{1,4}(?![A-Z]+$)[A-Za-z]{2,5}", text):  # Rarer units, and quarters.
        return library.read(text, "en")
    return None


def _read_period(text: str, is_day_first: bool) -> str | None:
    """Business years and quarters, time stamps and offsets."""
    if match := fullmatch(r"(FY|CY)'?((?:20)?\d\d)(?:[-/]((?:20)?\d\d))?", text):
        return f"{spell(match[1])} " + " to ".join(year(y) for y in match.groups()[1:] if y)
    if match := fullmatch(r"(Q[1-4]|H[12])(?:-(Q[1-4])|[-'/]?((?:FY)?)((?:20)?\d\d))", text):
        if match[2]:
            return f"{spell(match[1])} to {spell(match[2])}"
        is_dated = text[0] == "Q" and not text[1:].isdigit()
        return f"{spell(match[1] + match[3])} {year(match[4])}" if is_dated else None
    if match := fullmatch(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d)(?::00|(:\d\d))?(Z?)", text):
        day, time = read_date(match[1], is_day_first), read_time(match[2] + (match[3] or ""))
        return f"{day} at {time}{' U T C' * bool(match[4])}" if day and time else None
    if match := fullmatch(r"(UTC|GMT)([-+])(\d\d?)(?::00|:(\d\d))?", text):
        offset = number(f"{match[2]}{int(match[3])}")
        return f"{match[1]} {offset} {cardinal(match[4]) if match[4] else ''}"
    return None


def _read_power(text: str) -> str | None:
    if match := fullmatch(r"(-?\d(?:\.\d+)?)[eE]([-+]?\d{1,2})", text):
        return f"{number(match[1])} times ten to the power of {number(str(int(match[2])))}"
    if match := fullmatch(rf"({NUMBER})[x×*](10\^-?\d+)", text):
        return f"{number(match[1])} times {read_form(match[2])}"
    return None


def read_integer(text: str) -> str:
    """Amounts of six digits or more come with commas, unless they are round."""
    if len(text) >= 6 and not text.endswith("000"):
        return digits(text)
    return year(text) if YEAR.fullmatch(text) else number(text)


def version(text: str) -> str:
    return " point ".join(number(part) if part.isdigit() else part for part in text.split("."))


def _read_pieces(text: str) -> str:
    """Codes, sums and compounds: "AB-1234", "2+2=4", "5-year-old"."""
    is_sum = regex.search(r"[=+*^×÷]", text) is not None
    pieces = _PIECE.findall(text)
    if match := fullmatch(r"(\d[^~]*)~([-$€£]?\d[^~]*)", text):
        return f"{read_form(match[1])} to {read_form(match[2])}"
    is_crowded = len(regex.findall(r"\d+", text)) > _MAX_NUMBERS
    if not (is_sum or is_crowded):
        for joint in ("...", "—", "--", "/", "-"):
            parts = text.split(joint)
            is_code = any(fullmatch(r"[A-Z]*\d{3,}[A-Z]*", part) for part in parts)
            has_word = any(fullmatch(r"\p{L}?\p{Ll}{2,}", part) for part in parts)
            if len(parts) > 1 and all(parts) and (has_word or not is_code):
                gap = {"/": " slash ", "-": " ", "...": "... "}.get(joint, " - ")
                return gap.join(map(read_form, parts))
    said = []
    for index, piece in enumerate(pieces):
        if regex.match(r"\.?[0-9]", piece):
            said.append(_read_number_piece(piece, is_sum, is_crowded))
        elif is_sum and piece == "^" and pieces[index + 1 : index + 2] in (["2"], ["3"]):
            said.append("squared" if pieces[index + 1] == "2" else "cubed")
            pieces[index + 1] = ""
        elif is_sum and piece in ("-", "*", "/") and regex.search(r"[\d=]|^.\*.$", text):
            said.append({"-": "minus", "*": "times", "/": "over"}[piece])
        elif fullmatch(r"[A-Z]{2}|[a-z][A-Z]", piece):
            said.append(spell(piece))
        elif piece == "-" and not index and regex.match(r"-\.?[0-9]", text):
            said.append("minus")
        elif piece not in _SILENT and piece != "-":
            said.append("slash" if piece == "/" else _read_symbol(piece))
    return str(regex.sub(r" (?=[.,;:!?)'])", "", " ".join(filter(None, said))))


def _read_symbol(piece: str) -> str:
    if piece in SYMBOLS or len(piece) > 1 or piece.isascii():
        return SYMBOLS.get(piece, piece)
    name = unicodedata.name(piece, "").lower()
    if name.startswith("greek") and piece.isalpha():
        return name.partition("letter ")[2].replace("lamda", "lambda")
    return name.removesuffix(" sign") if unicodedata.category(piece) in ("Sm", "Sc") else piece


def _read_number_piece(piece: str, is_sum: bool, is_crowded: bool) -> str:
    if is_crowded and len(piece) > 2:
        return " point ".join(map(digits, piece.split(".")))
    if piece[-1].isalpha():
        return ordinal(piece[:-2].replace(".", ""))
    return digits(piece) if piece.isdigit() and len(piece) > 2 and not is_sum else number(piece)
