"""From a text to a voice's phonemes, leaving to espeak only what it reads right."""

import re
from collections.abc import Callable, Container

from serve_app.models.piper.espeak import english, ipa
from serve_app.models.piper.espeak.pauses import mark_pauses
from serve_app.text.chunks import IPA_END, IPA_START

Read = Callable[[str], list[str]]

_IPA = re.compile(f"{IPA_START}([^{IPA_END}]*){IPA_END}?")
# espeak reads one of these in a pronunciation's place, so that the words around it keep their
# forms ("the" before a vowel, a weak "a") and their punctuation.
_BEFORE_CONSONANT, _BEFORE_VOWEL = "molfipol", "alfimol"


class Transcriber:
    def __init__(self, espeak: Read, voice: str, known: Container[str]) -> None:
        self._espeak, self._known = espeak, known
        self._is_english = voice.partition("-")[0] == "en"
        self._accent: ipa.Rules = ()
        if self._is_english:
            self._accent = ipa.AMERICAN if "o" in espeak("go") else ipa.BRITISH
        sounds = (_flat(espeak(word)).strip() for word in (_BEFORE_CONSONANT, _BEFORE_VOWEL))
        self._stand_in = re.compile("|".join(map(_with_any_stress, sounds)))
        # What two numerals have in common is this language's "roman", if espeak adds one.
        three, fourteen = (set(_flat(espeak(numeral)).split()) for numeral in ("III", "XIV"))
        self._roman = min(three & fourteen, default="")

    def __call__(self, text: str) -> list[str]:
        texts, given = self._split(text)
        phonemes = self._read(_with_stand_ins(texts, given))
        if not given:
            return phonemes
        places = list(self._stand_in.finditer(_flat(phonemes)))
        if len(places) != len(given):
            return self._read_apart(texts, given)
        for place, own in zip(places[::-1], given[::-1], strict=True):
            phonemes[place.start() : place.end()] = own
        return phonemes

    def _split(self, text: str) -> tuple[list[str], list[list[str]]]:
        """The pronunciations, and the texts before, between and after them."""
        parts = _IPA.split(text)
        if self._is_english:
            # The rules see that a word is there, but not its symbols.
            rest = iter(parts[1::2])
            hidden = english.settle(f"{IPA_START}_{IPA_END}".join(parts[::2]))
            parts = _IPA.split(hidden)
            parts[1::2] = [next(rest) if part == "_" else part for part in parts[1::2]]
        given = [ipa.to_phonemes(part, self._known, self._accent) for part in parts[1::2]]
        return [part.replace(IPA_END, "") for part in parts[::2]], given

    def _read_apart(self, texts: list[str], given: list[list[str]]) -> list[str]:
        phonemes: list[str] = []
        for text, own in zip(texts, [*given, []], strict=True):
            # espeak would read lone marks by name.
            rest = re.sub(r"^[\W_]+", "", text)
            marks = text.removesuffix(rest)
            phonemes += [mark for mark in marks if mark in ",.;:?!" and mark in self._known][:1]
            for words in (self._read(rest), own):
                phonemes += [" ", *words] if words and phonemes[-1:] not in ([], [" "]) else words
        return phonemes

    def _read(self, text: str) -> list[str]:
        phonemes = self._espeak(mark_pauses(text))
        # Its weak stress tells espeak's word from the text's own, but not in every language.
        if self._roman and ("ˌ" in self._roman or "roma" not in text.lower()):
            added = re.finditer(rf"{self._roman} | {self._roman}(?![\w ])", _flat(phonemes))
            for place in list(added)[::-1]:
                del phonemes[place.start() : place.end()]
        return phonemes


def _with_stand_ins(texts: list[str], given: list[list[str]]) -> str:
    text = texts[0]
    for own, after in zip(given, texts[1:], strict=True):
        first = next((phoneme for phoneme in own if phoneme not in "ˈˌ"), " ")
        text += " " * (text[-1:].isalnum() or text.endswith("."))
        text += _BEFORE_VOWEL if first in ipa.VOWELS else _BEFORE_CONSONANT
        text += " " * after[:1].isalnum() + after
    return text


def _flat(phonemes: list[str]) -> str:
    """A character for each, though some voices join a diphthong's two."""
    return "".join(phoneme[0] for phoneme in phonemes)


def _with_any_stress(sounds: str) -> str:
    return "".join(f"[ˈˌ]?{re.escape(sound)}" for sound in sounds if sound not in "ˈˌ")
