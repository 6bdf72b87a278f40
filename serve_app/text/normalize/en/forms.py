"""English readings that need no neighbouring word."""

import regex

from serve_app.text.normalize import library
from serve_app.text.normalize.addresses import ADDRESS, read_address
from serve_app.text.normalize.en.amounts import MEASURE, MONEY, read_measure, read_money, sum_of
from serve_app.text.normalize.en.calendar import read_date, read_time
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
from serve_app.text.normalize.en.tables import ABBREVIATIONS, SYMBOLS

YEAR = regex.compile(r"1[1-9]\d\d|20\d\d")
PHONE = regex.compile(
    r"(?:\+?\d{1,3}[-.]?)??\(?\d{3}(?:\)-?|[-.])\d{3}[-.]\d{4}(?:-\d+)?|\+\d[\d()-]{6,}"
    r"|\d{3}-\d\d-\d{4}|\d{5}-\d{4}|\d{3,5}(?:-\d{3,}){2,}|0\d+(?:-\d+)+|\d{3}-(?!\d\d00)\d{4}"
)
_NEEDS_READING = regex.compile(r"[^\p{L}\p{M}'.,:;!?()\"/-]|--|π")
_PIECE = regex.compile(
    rf"{NUMBER}(?:(?:st|nd|rd|th)\b)?|[\p{{L}}\p{{M}}'--π]+|[<>!=]=|->|--+|.", regex.V1
)
_SILENT = frozenset("*_|\\`~[]{}•")
# Each number costs a call to the library.
_MAX_NUMBERS = 4


def read_form(text: str, is_day_first: bool = False) -> str:
    if text in ABBREVIATIONS:
        return ABBREVIATIONS[text]
    if ADDRESS.fullmatch(text):
        return read_address(text, "en", digits)
    if not _NEEDS_READING.search(text):
        return text
    if text in SYMBOLS:
        return SYMBOLS[text]
    return _read_whole(text, is_day_first) or _read_pieces(text)


def _read_whole(text: str, is_day_first: bool) -> str | None:
    if text[0] in "~≈" and text[1:2] not in "~≈":
        return "about " + read_form(text[1:])
    if regex.fullmatch(r"[<>≤≥]=?[-$€£]?\d.*", text):
        sign = text[:2] if text[1] == "=" and text[0] in "<>" else text[0]
        return f"{SYMBOLS[sign]} {read_form(text[len(sign) :])}"
    if match := regex.fullmatch(r"#([0-9]+)", text):
        return "number " + (cardinal(match[1]) if len(match[1]) < 4 else digits(match[1]))
    if match := regex.fullmatch(r"#(\p{L}+)", text):
        return f"hashtag {match[1]}"
    if text.isdigit() and text.isascii():
        return read_integer(text)
    if said := read_date(text, is_day_first) or read_time(text):
        return said
    if PHONE.fullmatch(text):
        return digit_groups(text)
    if match := regex.fullmatch(r"([1-9]\d?)p", text):
        return sum_of(f"0.{match[1]:0>2}", "£")
    if match := regex.fullmatch(r"(1-)?(800|888|877|866)-([\dA-Z-]{7,})", text):
        area = "eight hundred" if match[2] == "800" else digits(match[2])
        rest = (digits(part) if part.isdigit() else part for part in match[3].split("-"))
        return ", ".join(["one"] * bool(match[1]) + [area, *rest])
    if match := MONEY.fullmatch(text):
        return read_money(match)
    if match := regex.fullmatch(r"(?i)(\d[\d,]*)(?:st|nd|rd|th)", text):
        return ordinal(match[1])
    if match := regex.fullmatch(r"(?i)(\d+/\d+)(?:st|nd|rd|th)s?", text):
        return number(match[1])
    if match := regex.fullmatch(r"(?:(\p{L}+)-)?'?((?:1\d|20)?\d0)'?s(?:-'?(\d?\d?\d0)s)?", text):
        end = f" to {plural(year(match[3]))}" if match[3] else ""
        return f"{match[1] or ''} {plural(year(match[2]))}{end}"
    if match := regex.fullmatch(rf"({YEAR.pattern})[-/—]({YEAR.pattern}|\d\d)", text):
        return f"{year(match[1])} to {year(match[2])}"
    if regex.fullmatch(r"\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?", text):
        return read_address(text, "en", digits)
    if match := regex.fullmatch(r"([vV])(\d+(?:\.\d+){0,3})|()(\d+(?:\.(?:\d+|x)){2,3})", text):
        return "version " * bool(match[1]) + version(match[2] or match[4])
    if match := regex.fullmatch(r"(\d)'(\d\d?)", text):
        return f"{cardinal(match[1])} feet {cardinal(match[2])} inches"
    if match := regex.fullmatch(rf"({NUMBER}):({NUMBER})", text):
        return f"{number(match[1])} to {number(match[2])}"
    if match := regex.fullmatch(r"([1-9]\d{2,3})[x×]([1-9]\d{2,3})", text):
        return f"{year(match[1])} by {year(match[2])}"
    if match := regex.fullmatch(rf"(?!0x)({NUMBER})[x×](\d.{{0,15}})", text):
        return f"{number(match[1])} {'times' if '=' in text else 'by'} {read_form(match[2])}"
    if match := regex.fullmatch(r"(480|720|1080|1440|2160)([pi])", text):
        return f"{year(match[1])} {match[2]}"
    if match := regex.fullmatch(r"(\d\d?)h(\d\d?)m(?:in)?", text):
        return f"{read_form(match[1] + 'h')} {read_form(match[2] + 'min')}"
    if (match := MEASURE.fullmatch(text)) and (said := read_measure(match)):
        return said
    if regex.fullmatch(r"[1-4]Q\d\d|\d{1,4}[A-Za-z]{2,5}", text):  # Rarer units, and quarters.
        return library.read(text, "en")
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
    is_crowded = len(regex.findall(r"\d+", text)) > _MAX_NUMBERS
    if not (is_sum or is_crowded):
        for joint in ("...", "—", "--", "/", "-"):
            parts = text.split(joint)
            is_code = any(regex.fullmatch(r"[A-Z]*\d{3,}[A-Z]*", part) for part in parts)
            has_word = any(regex.fullmatch(r"\p{L}?\p{Ll}{2,}", part) for part in parts)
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
        elif is_sum and piece in ("-", "*", "/") and regex.search(r"\d", text):
            said.append({"-": "minus", "*": "times", "/": "over"}[piece])
        elif piece not in _SILENT and piece != "-":
            said.append("slash" if piece == "/" else SYMBOLS.get(piece, piece))
    return str(regex.sub(r" (?=[.,;:!?)'])", "", " ".join(filter(None, said))))


def _read_number_piece(piece: str, is_sum: bool, is_crowded: bool) -> str:
    if is_crowded and len(piece) > 2:
        return " point ".join(map(digits, piece.split(".")))
    if piece[-1].isalpha():
        return ordinal(piece[:-2].replace(".", ""))
    return digits(piece) if piece.isdigit() and len(piece) > 2 and not is_sum else number(piece)
