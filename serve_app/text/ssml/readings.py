"""Says tagged words. Number words come from the language's own rules, if it has any."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import regex

from serve_app.text.chunks import IPA_END, IPA_START
from serve_app.text.normalize.typography import fold
from serve_app.text.ssml import forms
from serve_app.text.tagged import Tagged

Say = Callable[[str, str], str]  # A text and its language, to its reading.

_FORMS = {"cardinal": forms.cardinal, "ordinal": forms.ordinal}
_FORMS |= {"date": forms.date, "time": forms.time}
_SPELT = ("characters", "digits", "telephone")
_WORD_KINDS = ("yes", "no", "minus")  # Signs whose meaning only the markup around them tells.
_WORDS = {"en": "yes no minus", "zh": "是 否 减", "ja": "はい いいえ マイナス", "es": "sí no menos"}
_WORDS |= {"fr": "oui non moins", "de": "ja nein minus", "pt": "sim não menos", "it": "sì no meno"}
_WORDS |= {"ru": "да нет минус", "ko": "예 아니요 빼기"}
_SIGNS = ".-_@/+#*"
_SIGN_NAMES = {
    "en": "dot,dash,underscore,at,slash,plus,hash,star",
    "zh": "点,杠,下划线,艾特,斜杠,加,井号,星号",
    "ja": "ドット,ハイフン,アンダーバー,アット,スラッシュ,プラス,シャープ,アスタリスク",
    "es": "punto,guion,guion bajo,arroba,barra,más,almohadilla,asterisco",
    "fr": "point,tiret,tiret bas,arobase,barre oblique,plus,dièse,étoile",
    "de": "Punkt,Bindestrich,Unterstrich,at,Schrägstrich,plus,Raute,Stern",
    "pt": "ponto,hífen,sublinhado,arroba,barra,mais,cardinal,asterisco",
    "it": "punto,trattino,trattino basso,chiocciola,barra,più,cancelletto,asterisco",
}
# Where a spelt text is parted by a pause, and what in it is said as one.
_GROUPS = dict.fromkeys(_SPELT, regex.compile(r"(?:[ ,()]|(?<=[\d) ])-(?=[\d( ]))+"))
_GROUPS["telephone"] = regex.compile(r"[ ,()./-]+")
_PIECES = dict.fromkeys(_SPELT, regex.compile(r"\p{L}{2,}|\X"))
_PIECES["characters"] = regex.compile(r"\X")
_WIDE_SPACE = regex.compile(r"(?<=[\p{Han}\p{Kana}\p{Hira}]) (?=[\p{Han}\p{Kana}\p{Hira}])")
_SIGNED = regex.compile(r"(?=.*[-.,])(-?)([0-9]+)(?:([.,])([0-9]+))?")
_POINTS = {"en": "point", "zh": "点", "ja": "点", "es": "punto"}
_POINTS |= {"fr": "point", "de": "Punkt", "pt": "ponto", "it": "punto"}
_COMMAS = {"es": "coma", "fr": "virgule", "de": "Komma", "pt": "vírgula", "it": "virgola"}
_OPEN_DECIMAL = regex.compile(r"(.*[0-9])([.,])")
_LETTER = regex.compile(r"\p{L}")


def read_tagged(parts: Sequence[str | Tagged], language: str, say: Say) -> str:
    """`parts` are what one token holds, without its punctuation."""
    tags = [part for part in parts if isinstance(part, Tagged)]
    is_signed = not any(isinstance(part, str) and _LETTER.search(part) for part in parts)
    if len(tags) == 1 and is_signed and tags[0].kind in (*_FORMS, *_SPELT):
        # A sign beside the tag belongs to its number.
        whole = "".join(part if isinstance(part, str) else part.written for part in parts)
        return _read(replace(tags[0], written=whole), language, say)
    said = (
        _read(part, language, say)
        if isinstance(part, Tagged)
        else _beside(parts, index, language, say)
        for index, part in enumerate(parts)
    )
    return " ".join(filter(None, said)).replace(" 's", "'s")


def _beside(parts: Sequence[str | Tagged], index: int, language: str, say: Say) -> str:
    """A dash beside a tag is a hyphen, unless it starts a number."""
    text, following = str(parts[index]), parts[min(index + 1, len(parts) - 1)]
    if text == "'s":
        return text
    is_before_digit = isinstance(following, Tagged) and following.written[0].isdigit()
    if index == 0 and text in ("-", "−") and is_before_digit:
        return _minus(language) if language in _WORDS else text
    text = text.rstrip("-") if index == 0 and text[1:2].isdigit() else text.strip("-")
    decimal = _OPEN_DECIMAL.fullmatch(text) if is_before_digit else None
    if decimal and (point := (_COMMAS if decimal[2] == "," else _POINTS).get(language)):
        return f"{say(decimal[1], language)} {point}"
    return say(text, language) or text


def _minus(language: str) -> str:
    return "负" if language == "zh" else _WORDS[language].split()[2]


def _read(tagged: Tagged, language: str, say: Say) -> str:
    kind, text = tagged.kind, fold(tagged.written)
    if kind == "phoneme":
        return IPA_START + tagged.detail + IPA_END
    if kind == "sound":
        return tagged.detail
    if kind == "alias":
        return say(tagged.detail, language) or text
    if kind in _WORD_KINDS:
        return _WORDS.get(language, _WORDS["en"]).split()[_WORD_KINDS.index(kind)]
    number = _SIGNED.fullmatch(text) if kind == "digits" else None
    if number and (point := (_COMMAS if number[3] == "," else _POINTS).get(language)):
        whole, part = (_read(Tagged(kind, number[i] or ""), language, say) for i in (2, 4))
        words = [_minus(language) * bool(number[1]), whole, point * bool(part), part]
        return str(_WIDE_SPACE.sub("", " ".join(filter(None, words))))
    if kind in _SPELT:
        groups = [_PIECES[kind].findall(group) for group in _GROUPS[kind].split(text) if group]
        said = ", ".join(" ".join(_name(p, language, say) for p in group) for group in groups)
        return str(_WIDE_SPACE.sub("", said))
    form = _FORMS[kind](text, language, tagged.detail) or text
    if kind == "ordinal" and form.endswith("."):
        return form  # Alone it would be read as a number and a full stop.
    said = say(form, language)
    return text if kind == "cardinal" and said == form and text[-1].isdigit() else said or text


def _name(piece: str, language: str, say: Say) -> str:
    if piece[0].isalpha():
        return piece.upper() if len(piece.upper()) == 1 else piece
    if piece in _SIGNS and language in _SIGN_NAMES:
        return _SIGN_NAMES[language].split(",")[_SIGNS.index(piece)]
    return _say_character(piece, language, say)


@lru_cache(maxsize=512)
def _say_character(character: str, language: str, say: Say) -> str:
    return say(character, language) or character
