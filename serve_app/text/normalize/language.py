"""Which language digits are read in."""

import regex

from serve_app.text.normalize.tokens import Token, is_unspaced
from serve_app.text.normalize.window import Window

_KANA = regex.compile(r"[\p{Hiragana}\p{Katakana}]")
_LATIN = regex.compile(r"\p{Latin}")
_ALIASES = {"cmn": "zh", "chinese": "zh", "english": "en", "": "auto"}
# Fewer Latin words than this in a row are names inside a sentence of another script.
_LATIN_RUN = 4


class Language:
    """The voice's own, or with "auto" that of the script so far. Other scripts give "und"."""

    def __init__(self, tag: str) -> None:
        primary, *rest = tag.lower().replace("_", "-").split("-")
        self.region = rest[-1] if rest else ""
        self._declared = _ALIASES.get(primary, primary)
        self.reads_numbers = self._declared in ("en", "zh", "auto")
        self._seen = ""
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
        return language or "en"

    def note(self, token: Token) -> None:
        if self._declared == "auto" and token.core[:1].isalpha():
            self._seen = self._after(token, self._seen)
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
            return "en" if not seen or self._latin_run + 1 >= _LATIN_RUN else seen
        return "und"
