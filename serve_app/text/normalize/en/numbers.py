"""English number words. Cardinals are the library's; the other forms are made from them."""

import regex

from serve_app.text.normalize import library

NUMBER = r"(?:(?:[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}|\d+)(?:\.\d+)?|\.\d+)"
FRACTION = r"(?:\d{1,3}[ -])?\d{1,5}/\d{1,5}"
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_SCALES = ((10**12, "trillion"), (10**9, "billion"), (10**6, "million"), (1000, "thousand"))
_MAX_CARDINAL_DIGITS = 15
_ODD_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth"}
_ODD_ORDINALS |= {"eight": "eighth", "nine": "ninth", "twelve": "twelfth"}


def digits(text: str) -> str:
    return " ".join(_DIGITS[int(char)] for char in text if "0" <= char <= "9")


def digit_groups(text: str) -> str:
    """As in a phone number, with a pause between groups."""
    return "plus " * text.startswith("+") + ", ".join(map(digits, regex.findall(r"[0-9]+", text)))


def cardinal(text: str | int) -> str:
    bare = str(text).replace(",", "")
    if len(bare) > _MAX_CARDINAL_DIGITS:
        return digits(bare)
    # Group by group: the library drops the "one" of 1,250, and takes 1250 for a year.
    value = int(bare)
    for size, name in _SCALES:
        if value >= size:
            high, low = divmod(value, size)
            said = f"{cardinal(high).replace(' and ', ' ')} {name}"
            return f"{said}{' and' * (low < 100)} {cardinal(low)}" if low else said
    return library.read(str(value), "en") or digits(bare)


def number(text: str) -> str:
    """A signed cardinal, decimal or fraction."""
    if text[0] in "-+±":
        return {"-": "minus ", "+": "plus ", "±": "plus or minus "}[text[0]] + number(text[1:])
    if "/" in text:
        return _fraction(text)
    whole, _, decimals = text.partition(".")
    if not decimals:
        return digits(whole) if whole[0] == "0" else cardinal(whole)
    return f"{cardinal(whole) if whole else ''} point {digits(decimals)}".lstrip()


def ordinal(text: str | int) -> str:
    *head, last = cardinal(text).replace(" and ", " ").split()
    last = _ODD_ORDINALS.get(last) or (last[:-1] + "ieth" if last[-1] == "y" else last + "th")
    return " ".join([*head, last])


def pair(text: str) -> str:
    """Two digits at the end of a year or a time."""
    return f"oh {digits(text[1])}" if text[0] == "0" else cardinal(text)


def year(text: str) -> str:
    """Also a house or room number: two to four digits, said in pairs."""
    if len(text) <= 2:
        return pair(text) if len(text) == 2 else cardinal(text)
    head, tail = text[:-2], text[-2:]
    if len(text) == 4 and text[1:3] == "00":
        return f"{cardinal(text[0])} thousand" + ("" if tail == "00" else f" {cardinal(tail)}")
    return f"{cardinal(head)} {'hundred' if tail == '00' else pair(tail)}"


def plural(said: str) -> str:
    return said[:-1] + "ies" if said[-1] == "y" else said + ("es" if said[-1] == "x" else "s")


def _fraction(text: str) -> str:
    *whole, top, bottom = regex.split("[ /-]", text)
    is_one = int(top) == 1
    if int(bottom) < 2:
        said = f"{cardinal(top)} over {cardinal(bottom)}"
    elif int(bottom) == 2:
        said = f"{cardinal(top)} {'half' if is_one else 'halves'}"
    else:
        part = "quarter" if int(bottom) == 4 else ordinal(bottom).removeprefix("one ")
        said = f"{cardinal(top)} {part}{'' if is_one else 's'}"
    if whole and is_one and bottom in ("2", "3", "4"):
        said = "a" + said.removeprefix("one")
    return f"{cardinal(whole[0])} and {said}" if whole else said
