"""Which language digits are read in."""

from collections import deque

import regex

from serve_app.text.normalize.boundaries import is_title
from serve_app.text.normalize.european.tables import LANGUAGES as EUROPEAN
from serve_app.text.normalize.han.identify import chinese_or_japanese
from serve_app.text.normalize.identify import identify
from serve_app.text.normalize.tokens import Token, is_unspaced
from serve_app.text.normalize.window import Window

_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_LATIN = regex.compile(r"\p{Latin}")
_ALIASES = {"cmn": "zh", "chinese": "zh", "english": "en", "": "auto"}
# Fewer Latin words than this in a row are names inside a sentence of another script.
_LATIN_RUN = 4
_REMEMBERED_WORDS, _MAX_AHEAD = 16, 5
_SURE, _LIKELY = 0.95, 0.7  # Without a look ahead, and after one.
_STOPS = (".", "!", "?")
_WORD = regex.compile(r"\p{Latin}[\p{Latin}'-]*")


class Language:
    """The one that is named, or with "auto" the text's own.

    Where that is unsure it is "und", or with a tag such as "auto-en" that language.
    """

    def __init__(self, tag: str) -> None:
        primary, *rest = tag.lower().replace("_", "-").split("-")
        self.region = rest[-1] if rest else ""
        self._declared = _ALIASES.get(primary, primary)
        self.reads_numbers = self._declared in ("en", "zh", "ja", "auto", *EUROPEAN)
        self._if_unsure = self.region if self._declared == "auto" and self.region else "und"
        self._words: deque[str] = deque(maxlen=_REMEMBERED_WORDS)
        self._seen = ""  # By script, with "latin" for all that are written in it.
        self._latin_run = 0

    def of(self, window: Window) -> str:
        """For the token being read."""
        if self._declared != "auto":
            return self._declared
        token = window.at(0)
        language = self._after(token, self._seen)
        has_digit = any(char.isdigit() for char in token.core)
        if has_digit and not token.trail and (not self._seen or not token.after):
            after = window.at(1)
            if not self._seen or is_unspaced(after.core):
                language = self._after(after, language)
        if language == "zh" and token.core and not token.core.isalpha():
            return chinese_or_japanese(window)
        if language in ("", "latin"):
            return self._of_latin(window, looks_ahead=has_digit or is_title(token))
        return language

    def _of_latin(self, window: Window, looks_ahead: bool) -> str:
        token = window.at(0)
        may_be_unit = window.at(-1).core[-1:].isdigit()
        if token.core.isalpha() and token.core.islower() and not (token.trail or may_be_unit):
            return "und"  # It is said as it is written.
        own = [t.core for t in (*window.behind, token) if _WORD.fullmatch(t.core)]
        before = [*self._words, *own[-1:] * bool(_WORD.fullmatch(token.core))]
        if found := identify(own, _SURE) or (not looks_ahead and identify(before, _SURE)):
            return found
        ahead = []
        for index in range(1, 1 + _MAX_AHEAD * looks_ahead):
            last = window.at(index - 1)
            if not last.written or (last.trail[-1:] in _STOPS and not is_title(last)):
                break
            if _WORD.fullmatch(core := window.at(index).core):
                ahead.append(core)
                if found := identify(own + ahead, _SURE):
                    return found
        # The text may have changed its language with this sentence.
        guesses = {identify(words + ahead, _LIKELY) for words in (own, before)} - {None}
        return (guesses.pop() if len(guesses) == 1 else None) or self._if_unsure

    def note(self, token: Token) -> None:
        if self._declared == "auto" and token.core[:1].isalpha():
            self._seen = self._after(token, self._seen)
            self._words.extend([token.core] if _WORD.fullmatch(token.core) else [])
            self._latin_run = self._latin_run + 1 if _LATIN.match(token.core) else 0

    def end_sentence(self) -> None:
        self._latin_run = _LATIN_RUN

    def _after(self, token: Token, seen: str) -> str:
        core = token.core
        if not core[:1].isalpha() or (len(core) == 1 and "α" <= core <= "ω"):
            return seen
        if is_unspaced(core):
            return "ja" if seen == "ja" or _KANA.match(core) else "zh"
        if _LATIN.match(core):
            return "latin" if not seen or self._latin_run + 1 >= _LATIN_RUN else seen
        return "und"
