"""Writes a number, date or time in the form that a language's rules cannot mistake.

Each function gives None where it has no such form.
"""

import regex

_THOUSANDS = dict.fromkeys(["en", "zh", "ja"], ",") | dict.fromkeys(["de", "it", "pt"], ".")
_THOUSANDS |= {
    "fr": " ",
    "es": "'",
}  # A dot or a comma is the decimal mark in some Spanish regions.
_ORDINALS = {"zh": "第{}", "ja": "第{}", "de": "{}.", "fr": "{}e", "es": "{}.º"}
_ORDINALS |= {"it": "{}.º", "pt": "{}.º"}  # Without the dot it may be degrees.
_MONTHS = {
    "en": "January February March April May June July August September October November December",
    "de": "Januar Februar März April Mai Juni Juli August September Oktober November Dezember",
    "fr": "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "es": "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre "
    "diciembre",
    "pt": "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro "
    "dezembro",
    "it": "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre "
    "dicembre",
}
# The order of a date's fields, what follows each, and what stands between them.
_DATES = dict.fromkeys(["zh", "ja"], ("ymd", {"y": "年", "m": "月", "d": "日"}, ""))
_DATES |= dict.fromkeys(["es", "pt"], ("dmy", {}, " de "))
_DATES |= dict.fromkeys(["fr", "it"], ("dmy", {}, " "))
_DATES |= {"en": ("mdy", {}, " "), "de": ("dmy", {"d": "."}, " ")}
_ROMAN = regex.compile(r"(?=.)M{0,3}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3})")
_NUMERALS = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
_INTEGER = regex.compile(r"([-+−]?\p{Sc}?)([0-9]{1,15})(%?)")
_GROUPED = regex.compile(r"[0-9]{1,3}(?:[.,' ][0-9]{3})+")
_TIME = regex.compile(r"(?i)([01]?[0-9]|2[0-4])[.:h]?([0-5][0-9])( ?[ap]\.?m\.?)?")
_DURATION = regex.compile(r"""([0-9]{1,3})['′] ?([0-9]{1,2})["″]""")


def cardinal(text: str, language: str, form: str) -> str | None:
    if language not in _THOUSANDS or not (match := _INTEGER.fullmatch(_arabic(text))):
        return None
    grouped = f"{int(match[2]):,}".replace(",", _THOUSANDS[language])
    return f"{match[1]}{grouped}{match[3]}"


def ordinal(text: str, language: str, form: str) -> str | None:
    digits = _arabic(text).rstrip("º°.")
    if _GROUPED.fullmatch(digits):
        digits = regex.sub(r"\D", "", digits)
    if not regex.fullmatch(r"[0-9]{1,15}", digits):
        return None
    number = int(digits)
    if language == "en":
        last = 0 if number % 100 in (11, 12, 13) else number % 10
        return f"{number}{ {1: 'st', 2: 'nd', 3: 'rd'}.get(last, 'th') }"
    if (language, number) == ("fr", 1):
        return "1er"
    return _ORDINALS[language].format(number) if language in _ORDINALS else None


def date(text: str, language: str, form: str) -> str | None:
    fields = _date_fields(text, form)
    if not fields or language not in _DATES:
        return None
    if "m" in fields and language in _MONTHS:
        fields["m"] = _MONTHS[language].split()[int(fields["m"]) - 1]
    if "d" in fields and (language == "en" or (language, fields["d"]) == ("fr", "1")):
        fields["d"] = ordinal(fields["d"], language, "") or ""
    order, endings, joint = _DATES[language]
    return joint.join(fields[key] + endings.get(key, "") for key in order if key in fields)


def time(text: str, language: str, form: str) -> str | None:
    if match := _DURATION.fullmatch(text):
        return f"{match[1]} min {match[2]} sec" if language == "en" else None
    match = _TIME.fullmatch(text)
    if match and match[3] and language in ("fr", "de", "pt", "it"):  # They have no "pm".
        return f"{int(match[1]) % 12 + 12 * ('p' in match[3].lower())}:{match[2]}"
    return f"{match[1]}:{match[2]}{match[3] or ''}" if match else None


def _date_fields(text: str, form: str) -> dict[str, str] | None:
    order = [*dict.fromkeys(regex.findall("[ymd]", form))]
    if not regex.fullmatch(r"[0-9 ./-]+", text):
        return None
    values = regex.findall("[0-9]+", text)
    if len(values) == 1 < len(order):  # "20280605"
        widths = {"y": len(values[0]) - 2 * (len(order) - 1), "m": 2, "d": 2}
        match = regex.fullmatch(
            "".join(f"(.{{{max(widths[key], 2)}}})" for key in order), values[0]
        )
        values = match.groups() if match else []
    if len(values) != len(order):
        return None
    fields = dict(zip(order, values, strict=True))
    for key, most in (("m", 12), ("d", 31)):
        if key in fields:
            if not 1 <= int(fields[key]) <= most:
                return None
            fields[key] = fields[key].lstrip("0")
    return fields


def _arabic(text: str) -> str:
    if not _ROMAN.fullmatch(text):
        return text
    values = [_NUMERALS[letter] for letter in text]
    return str(sum(-a if a < b else a for a, b in zip(values, [*values[1:], 0], strict=True)))
