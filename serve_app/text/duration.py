"""A rough guess of how long text takes to say, for segment limits and generation budgets."""

import regex

_LETTER_S = 1 / 15
_SYLLABLE_S = 0.22
# Each of these is a syllable or more: ideographs, kana, Hangul, digits, symbols.
_SYLLABLE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{N}\p{S}]")


def estimate_speech_s(text: str) -> float:
    num_syllables = len(_SYLLABLE.findall(text))
    return num_syllables * _SYLLABLE_S + (len(text) - num_syllables) * _LETTER_S
