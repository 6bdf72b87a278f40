"""Sums, sizes and model names, a piece at a time: "1+2=3", "3×2.5mm^2", "CA1234"."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import regex

from serve_app.text.normalize.han.context import NUMBER

_PIECE = regex.compile(
    rf"(?P<value>{NUMBER})(?P<unit>[%‰]|[°μΩA-Za-z]+(?:\^[23](?!\d)|[23](?![\w.]))?(?:/[A-Za-z]+)?)?"
    rf"|\^[{{(]?(?P<power>-?{NUMBER}|[a-z])[}})]?|[<>!]=|->|[A-Za-z]+|."
)
_TIMES = regex.compile(r"(?:(?<=\d)|(?<=\d[cm]?m))(?:x|X(?=\d+(?:\.\d|[cm]?m)))(?=\d)")
_RANGE = regex.compile(r"(\d+(?:\.\d+)?)-(\d+(?:\.\d+)?)(?:[a-z]|[A-Z]{2})[A-Za-z/]*")
_FRACTION = regex.compile(r"(?<![\w./])(\d{1,3})/(\d{1,3})(?![\d./])")


@dataclass(frozen=True)
class Formula:
    number: Callable[[str], str]
    code: Callable[[str], str]
    quantity: Callable[[str, str], str | None]  # Of a value and a unit, if that is known.
    power: Callable[[str], str]
    units: Mapping[str, str]
    symbols: Mapping[str, str]
    signs: Mapping[str, str]  # Symbols that read otherwise with nothing to their left.
    in_sums: Mapping[str, str]
    fraction: str
    per: str

    def read(self, text: str, is_in_sum: bool = False) -> str:
        is_sum = is_in_sum or regex.search(r"[=+*×÷]|\^[^-]+-", text) is not None
        if is_sum and "÷" not in text and text.count("/") > 1:
            text = _FRACTION.sub(rf"\2{self.fraction}\1", text)
        if "=" not in text and not regex.match(r"0x|[A-Z]", text):
            text = _TIMES.sub("×", text)
        if (span := _RANGE.fullmatch(text)) and float(span[1]) < float(span[2]):
            text = text.replace("-", "~")
        said, at, unit_end = "", 0, -1
        while match := _PIECE.match(text, at):
            piece, left, at = match[0], text[:at], match.end()
            is_measured = len(left) == unit_end  # A unit came just before: "4h30min", "6L/100km".
            if value := match["value"]:
                is_name = regex.search(r"[A-Za-z](?:\d?-)?$", left) and not (is_sum or is_measured)
                is_name = is_name and left not in ("AC", "DC")  # AC100V
                unit = "" if is_name and match["unit"] != "%" else match["unit"]
                if unit and (quantity := self.quantity(value, unit)):
                    said, unit_end = said + quantity, at
                    continue
                is_code = is_name and len(value) > 2 and value.isdigit()
                said += self.code(value) if is_code else self.number(value)
                at = match.end("value")
            elif match["power"]:
                said += self.power(match["power"])
            elif regex.search(r"10\^-?\d+$", left) and (unit := self._unit(text[len(left) :])):
                return said + unit
            elif piece == "/" and is_measured:
                said += self.per
            elif piece == "-" and is_measured and not is_sum:
                said += self.symbols["~"]
            elif piece in self.signs and left[-1:] in ("", *"=(<>≤≥×÷~,"):
                said += self.signs[piece]
            elif is_sum and piece in self.in_sums:
                said += self.in_sums[piece]
            elif piece == "-" and left[-1].isdigit() and text[at : at + 1].isdigit():
                said += self.symbols["-"]  # A space would let two numbers run into one.
            elif piece == "-":
                said += " "
            else:
                said += self.symbols.get(piece, piece)
        return said

    def _unit(self, text: str) -> str | None:
        names = text.split("/")
        if all(name in self.units for name in names if name):
            return self.per.join(self.units.get(name, "") for name in names)
        return None
