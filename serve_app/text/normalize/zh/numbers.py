"""Chinese number words. The library's own guess between amount and phone number is not wanted."""

_DIGITS = "零一二三四五六七八九"
_PLACES = ((10**8, "亿"), (10**4, "万"), (1000, "千"), (100, "百"), (10, "十"))
_MAX_CARDINAL_DIGITS = 16


def digits(text: str) -> str:
    return "".join(_DIGITS[int(char)] for char in text if "0" <= char <= "9")


def code(text: str) -> str:
    """As in a phone number, where 1 is 幺."""
    return digits(text).replace("一", "幺")


def cardinal(text: str | int) -> str:
    bare = str(text).replace(",", "")
    if len(bare) > _MAX_CARDINAL_DIGITS:
        return digits(bare)
    said = _spell(int(bare))
    if said[:2] in ("二百", "二千", "二万", "二亿"):
        return "两" + said[1:]
    return said[1:] if said.startswith("一十") else said


def _spell(value: int) -> str:
    for size, name in _PLACES:
        if value >= size:
            high, low = divmod(value, size)
            gap = "零" if low < size // 10 else ""
            return _spell(high) + name + (gap + _spell(low) if low else "")
    return _DIGITS[value]


def number(text: str) -> str:
    """A signed cardinal or decimal."""
    if text[0] in "-+":
        return ("负" if text[0] == "-" else "正") + number(text[1:])
    whole, _, decimals = text.partition(".")
    if decimals:
        return f"{cardinal(whole)}点{digits(decimals)}"
    return digits(whole) if whole[0] == "0" else cardinal(whole)


def count(text: str) -> str:
    """Before a measure word, where 2 is 两."""
    return "两" if text == "2" else number(text)
