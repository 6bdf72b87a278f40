"""Settles what espeak guesses wrong in English: spelt letters, and sounds that are not words."""

import regex

from serve_app.text.chunks import IPA_END, IPA_START

# Each may be written at any length. A voice holds a consonant only if it is repeated.
_INTERJECTIONS = {
    "m+-?h+m+": "əmhˈʌm",
    "m+-m+": "ˈʌm ʌm",
    "h+m+p[hf]+": "hˈʌmf",
    "h+r*m+": "h" + "m" * 10,
    "m{3,}|(?-i:Mm)": "m" * 10,
    "u+h+-?h+u+h+": "ʌhˈʌ",
    "n+u+h+-u+h+": "nˈʌ ˈʌ",
    "u+h+-u+h+": "ˈʌ ˈʌ",
    "u+h+-o+h+": "ˈʌ ˈoʊ",
    "u+h+": "ˈʌ",
    "u+h*m+": "ˈʌm",
    "e+r+m+": "ˈɜːm",
    "e+r{3,}": "ˈɜː",
    "s+h{2,}|s{2,}h|(?-i:Sh)": "ʃ" * 8,
    "p+s+t+(?<!pst)|(?-i:Pst)": "psssst",
    "p+f{2,}t*|pft+": "pfffft",
    "t+s+k+": "tˈɪsk",
    "b+r{2,}": "bˈɜːɹ",
    "g+r{2,}": "ɡˈɜːɹ",
    "z{3,}": "z" * 8,
    "a+h+": "ˈɑː",
    "a+w+": "ˈɔː",
    "a+r+g+h+": "ˈɑːɹɡ",
    "a+h+e+m+": "əhˈɛm",
    "o{2,}h+|o{3,}": "ˈuː",
    "oh{2,}": "ˈoʊ",
    "o{2,}f+": "ˈuːf",
    "e+w+": "ˈiːuː",
    "u+g+h+": "ˈʌɡ",
    "h+u+h+": "hˈʌ",
    "[pw]h+e+w+": "fjˈuː",
}
_SOUNDS = tuple(_INTERJECTIONS.values())
_INTERJECTION = regex.compile(
    r"(?<![\w/@])(?<!\w[.'’])(?:"
    + "|".join(f"({pattern})" for pattern in _INTERJECTIONS)
    + r")(?![\w/@]|[.:'’]\w)",
    regex.IGNORECASE,
)
_LONGEST_INITIALISM = 3  # UH, HMM, HRM.

_LETTER = r"[A-Z](?![\w'’-])"
_DIGIT = r"(?:zero|oh|one|two|three|four|five|six|seven|eight|nine)\b"
_NUMBER = rf"(?:{_DIGIT}|ten|eleven|twelve|\w+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)\b"
_LONE_A = regex.compile(r"(?<![\w'’.-])A(?=[\"')]* )")
_STARTS_CLAUSE = regex.compile(r"""(?r)(?:^|[.!?:;] | - |(?:^| )["'(\[])["'(\[ -]*$""")
_NOT_AFTER_ARTICLE = regex.compile(
    rf"""["')]| +(?:{_LETTER}|{_DIGIT} (?:{_DIGIT}|{_LETTER})|(?:{_NUMBER} ?){{1,2}}(?:[.,;!?]|$)"""
    r"|(?:is|was|are|and|or|as|to|for|of|in|at|if|has|the|with|then|comes|stands|means|equals"
    r"|squared|through|versus|dash|slash)(?![\w-]))"
)
_LABEL = regex.compile(
    r"(?r)\b(?:[A-Z]|(?i:an|the|plan|type|class|grade|group|series|vitamin|option|section|part|gate"
    r"|exhibit|appendix|terminal|building|block|row|zone|team|model|level|hepatitis|and|or)) $"
)
_TITLE_WORD = regex.compile(r" \p{Lu}\p{L}")
_SPELT_I = regex.compile(r"(?<![\w'’.-])I(?= [A-Z](?:'s)?(?![\w'’]))|(?<=\b[A-Z] )I(?= )")
# As numerals these are rarer than as letters. The reader has written out those that it is sure of.
_LETTERS_NOT_NUMERAL = regex.compile(r"\b(IV|XX|xx)('?s)?\b")


def settle(text: str) -> str:
    text = _LETTERS_NOT_NUMERAL.sub(lambda m: " ".join(m[1].upper()) + "'s" * bool(m[2]), text)
    # espeak takes "A" for the article unless a mark follows, and "I" for the unstressed pronoun.
    text = _LONE_A.sub(lambda match: "A-" if _is_letter(text, match.start()) else "A", text)
    return str(_INTERJECTION.sub(_sound, _SPELT_I.sub("eye", text)))


def _is_letter(text: str, index: int) -> bool:
    """In doubt it is: an article said as the letter is only emphatic."""
    if _NOT_AFTER_ARTICLE.match(text, index + 1):
        return True
    if _STARTS_CLAUSE.match(text, 0, index):
        return False
    return bool(_LABEL.match(text, 0, index) or not _TITLE_WORD.match(text, index + 1))


def _sound(match: regex.Match[str]) -> str:
    word: str = match[0]
    is_exclaimed = match.string.startswith("!", match.end())
    if word.isupper() and len(word) <= _LONGEST_INITIALISM and not is_exclaimed:
        return word
    return f"{IPA_START}{_SOUNDS[(match.lastindex or 1) - 1]}{IPA_END}"
