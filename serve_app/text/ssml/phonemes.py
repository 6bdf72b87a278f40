"""Pronunciations in IPA."""

import unicodedata

import regex

_MAX_CHARS = 128
_IPA = regex.compile(r"(?=.*\p{Ll})[\p{Ll}\p{Lm}\p{M}ʔʕ˞‿ ]+")
_PHONETIC = regex.compile(r"[\p{IPA_Extensions}ˈˌː]")
_TYPED = str.maketrans("':", "ˈː", "|./[]-")
_SOUNDS = (
    "aɪ:y aj:y aʊ:ow aw:ow eɪ:ay ej:ay oʊ:oh əʊ:oh ow:oh ɔɪ:oy ɔj:oy tʃ:ch dʒ:j i:ee u:oo j:y x:h "
    "ɑ:ah ɒ:o æ:a ɐ:u ʌ:u ə:uh ɚ:er ɝ:er ɜ:er ɛ:e ɪ:i ɨ:i ɔ:aw ʊ:oo ʉ:oo ø:er œ:er ʏ:u ʃ:sh ʒ:zh "
    "ʧ:ch ʤ:j θ:th ð:th ŋ:ng ɲ:ny ɹ:r ɾ:r ʁ:r ʀ:r ɻ:r ɡ:g ɟ:g ɣ:g c:k ɫ:l ʎ:ly β:b ɱ:m χ:h ɕ:sh ʋ:v"
)
_SPELLINGS = dict(pair.split(":") for pair in _SOUNDS.split())
_SOUND = regex.compile("|".join(_SPELLINGS) + "|[a-z ]")
_ARPABET_PAIRS = (
    "AA:ɑ AE:æ AH:ʌ AO:ɔ AW:aʊ AY:aɪ EH:ɛ ER:ɝ EY:eɪ IH:ɪ IY:i OW:oʊ OY:ɔɪ UH:ʊ UW:u CH:tʃ DH:ð "
    "G:ɡ HH:h JH:dʒ NG:ŋ R:ɹ SH:ʃ TH:θ Y:j ZH:ʒ"
)
_ARPABET = dict(pair.split(":") for pair in _ARPABET_PAIRS.split())
_ARPABET |= {letter: letter.lower() for letter in "BDFHKLMNPSTVWZ"}


def from_arpabet(text: str) -> str:
    """Empty unless it is ARPAbet with bars between its sounds, which LLMs write in place of IPA."""
    sounds = [_ARPABET.get(name.rstrip("012"), "") for name in text.split("|")]
    return "".join(sounds) if all(sounds) else ""


def is_phonetic(text: str) -> bool:
    return _PHONETIC.search(text) is not None


def tidy(text: str) -> str:
    """Without separators. Empty if it is not IPA."""
    ipa = " ".join(text.translate(_TYPED).split())
    return ipa if len(ipa) <= _MAX_CHARS and _IPA.fullmatch(ipa) else ""


def respell(ipa: str) -> str:
    """A rough English spelling, for a pronunciation that came with no written word."""
    sounds = _SOUND.findall(unicodedata.normalize("NFD", ipa))
    return "".join(_SPELLINGS.get(sound, sound) for sound in sounds).strip() or ipa
