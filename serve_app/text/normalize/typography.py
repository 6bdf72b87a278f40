"""Folds typographic forms into the plain ones that a model knows."""

import unicodedata

import regex

WIDE_MARKS = "。！？，、；："
_PLAIN = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ′", "'")
    | dict.fromkeys("“”„‟″", '"')
    | dict.fromkeys("‐‑‒–−﹣", "-")
    | dict.fromkeys("™®℠", "")
    | {"…": "...", "―": "—", "⁄": "/", "∕": "/", "〜": "~", "µ": "μ", "№": "No."}
)
_NARROW = str.maketrans(WIDE_MARKS + "（）", ".!?,,;:()")
# Not all of NFKC: it makes "102" of "10²", and ASCII of Chinese punctuation.
_COMPATIBLE = regex.compile(
    r"(?:(?![！？，；：（）])[\uff01-\uffee\ufb00-\ufb06\u2160-\u217f\u2460-\u2473\u3380-\u33df"
    r"\U0001d400-\U0001d7ff\u2080-\u2089℃℉ℓ‼⁉])+"
)
_VULGAR = regex.compile(r"(\d?)([¼-¾⅐-⅞])")
_SURROGATE = regex.compile(r"\p{Cs}")
_DIGIT = regex.compile(r"(?![0-9])\p{Nd}")
_POWER = regex.compile("⁻?[⁰¹²³⁴-⁹]+")
_LOWERED = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")


def fold(text: str) -> str:
    if text.isascii():
        return text
    text = _COMPATIBLE.sub(lambda m: unicodedata.normalize("NFKC", m[0]), _SURROGATE.sub("", text))
    text = _VULGAR.sub(lambda m: f"{m[1]} {unicodedata.normalize('NFKC', m[2])}".lstrip(), text)
    return unicodedata.normalize("NFC", text).translate(_PLAIN)


def narrow(marks: str) -> str:
    """Chinese punctuation as ASCII."""
    return marks.translate(_NARROW)


def fold_numbers(text: str) -> str:
    """ASCII digits, and `^` for powers. Only for a language whose numbers are read here."""
    if text.isascii():
        return text
    text = _DIGIT.sub(lambda m: str(unicodedata.decimal(m[0], 0)), text)
    text = regex.sub(r"(?<=\d)，(?=\d{3}(?!\d))", ",", text)
    text = _POWER.sub(lambda m: "^" + m[0].translate(_LOWERED), text)
    return text.replace("º", "°").replace("˚", "°").replace("：", ":")
