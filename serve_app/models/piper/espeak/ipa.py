"""Rewrites a dictionary's IPA in espeak's manner, which is all that a voice has been trained on."""

import re
import unicodedata
from collections.abc import Container, Sequence

Rules = Sequence[tuple[str, str]]

MAX_SYMBOLS = 128
VOWELS = "aeiouyæøœɐɑɒɔɘəɚɛɜɝɞɤɨɪɯɵɶʉʊʌʏᵻ"

_SPELLINGS = str.maketrans(
    {"g": "ɡ", "'": "ˈ", "’": "ˈ", ",": "ˌ", ":": "ː", "ǝ": "ə", "ɩ": "ɪ", "ɷ": "ʊ", "ᵿ": "ʊ"}
    | {"ʤ": "dʒ", "ʧ": "tʃ", "ʦ": "ts", "ʣ": "dz", "ʨ": "tɕ", "ʥ": "dʑ", "ᵊ": "ə", "‖": " "}
)
_ENGLISH: Rules = (
    ("r", "ɹ"),
    ("ɫ", "l"),
    ("ʍ", "w"),
    ("ɝː?|ɜː?˞", "ɜːɹ"),
    ("ə˞", "ɚ"),
    ("˞", "ɹ"),
    ("(.)\u0329", r"ə\1"),  # A consonant that is a syllable.
    ("[ʰʲˑ\u0300-\u036f]", ""),
    (f"(?<=ˈ)([iu])(?![ː{VOWELS}])", r"\1ː"),  # American dictionaries mark no length.
    ("([ɑɔɜ])(?![ːɪ])", r"\1ː"),
    ("e(?![ɪəː])", "ɛ"),
    ("o(?![ʊːɪɹ])", "oʊ"),
    (f"ɜːɹ(?![ˈˌ]?[{VOWELS}])", "ɜː"),
)
AMERICAN: Rules = (*_ENGLISH, ("əʊ", "oʊ"), ("ɒ", "ɑː"), ("a(?![ɪʊː])", "æ"))
BRITISH: Rules = (
    *_ENGLISH,
    ("oʊ", "əʊ"),
    ("o(?!ɪ)ː?", "ɔː"),
    ("æ", "a"),
    ("ɾ", "t"),
    ("ɚ", "əɹ"),
    (f"(?<=[ɛɪʊ])ɹ(?![ˈˌ]?[{VOWELS}])", "ə"),
    (f"(?<=[ːə])ɹ(?![ˈˌ]?[{VOWELS}])", ""),
)
_BEFORE_SYLLABLE = re.compile(f"([ˈˌ])([^{VOWELS}ˈˌ ]+)(?=[{VOWELS}])")
_FULL_VOWEL = re.compile(f"(?![əɚɐ])(?=[{VOWELS}])")


def to_phonemes(ipa: str, known: Container[str], accent: Rules = ()) -> list[str]:
    """Symbols that are not `known` are left out."""
    ipa = unicodedata.normalize("NFD", ipa[: 4 * MAX_SYMBOLS].lower()).translate(_SPELLINGS)
    # Not its punctuation, which the voice would take for a pause or the end of its input.
    ipa = "".join(char for char in ipa if char.isalpha() or char in " ˞" or _is_accent(char))
    ipa = " ".join(map(_stress, ipa.split()))
    for pattern, replacement in accent:
        ipa = re.sub(pattern, replacement, ipa)
    return [char for char in ipa if char in known][:MAX_SYMBOLS]


def _is_accent(char: str) -> bool:
    return unicodedata.combining(char) in (202, 220, 230)  # Tie bars are of other classes.


def _stress(word: str) -> str:
    """espeak marks the vowel, not the syllable. A word with no mark would be mumbled."""
    if "ˈ" in word or "ˌ" in word:
        return _BEFORE_SYLLABLE.sub(r"\2\1", word)
    return _FULL_VOWEL.sub("ˈ", word, count=1)
