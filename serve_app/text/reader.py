"""From clean text to the words that are said."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache

import regex

from serve_app.text.normalize import boundaries, library
from serve_app.text.normalize import lexicon as lexicons
from serve_app.text.normalize.en.english import English
from serve_app.text.normalize.european import rules as european
from serve_app.text.normalize.european.tables import LANGUAGES as EUROPEAN
from serve_app.text.normalize.ja import japanese
from serve_app.text.normalize.language import Language
from serve_app.text.normalize.tokens import CLOSERS, Token, is_unspaced
from serve_app.text.normalize.typography import WIDE_MARKS, fold_numbers, narrow
from serve_app.text.normalize.window import NeedMoreText, Window
from serve_app.text.normalize.zh import chinese
from serve_app.text.ssml.readings import Say, read_tagged
from serve_app.text.ssml.tokenizer import TaggedTokenizer
from serve_app.text.words import Word, is_speakable

_STOPS = ".!?。！？"
_DASHES = ("-", "--")
_LAST_WORD = regex.compile(r"""\p{L}[\p{L}'’-]*\p{L}[.!?…]+["'”’)]*""")
_PREFIX = regex.compile(r"\(?(?:[-−+]\p{Sc}?|\p{Sc}[-−]?)\.?")


class Reader:
    """Releases each word once no later text can change it. "\\n" ends a block."""

    def __init__(
        self,
        language: str,
        lexicon: Mapping[str, str] | None = None,
        own_lexicon: Mapping[str, str] | None = None,
        normalizes: bool = True,
        takes_phonemes: bool = False,
    ) -> None:
        """`own_lexicon` is one request's, and comes first."""
        self._tokenizer, self._normalizes = TaggedTokenizer(takes_phonemes), normalizes
        roots = [lexicons.build(own_lexicon)] if own_lexicon else []
        roots += [lexicons.index(lexicon)] if lexicon else []
        self._lexicons = [lexicons.Lexicon(root) for root in roots]
        self._language = Language(language)
        self._english = English(self._language.region)
        self._european = european.European(language)
        self._window = Window()
        self._entries_read: dict[tuple[str, str], str] = {}  # The lexicons', by language.
        self._unpaired: Word | None = None
        self._is_in_sentence = False
        self._is_unspaced = False  # The last word had no space after it.

    def push(self, text: str) -> list[Word]:
        tokens = self._tokenizer.push(text)
        return self._take(tokens, is_final=False) if tokens else []

    @property
    def may_change(self) -> bool:
        """Whether more text could change the reading of what is held. A sentence's end cannot."""
        waiting = [self._window, *(lexicon.window for lexicon in self._lexicons)]
        before = next((window.ahead[-1].written for window in waiting[::-1] if window.ahead), "")
        if not _LAST_WORD.fullmatch(last := self._tokenizer.held or before):
            return bool(last)
        token = Token.of(last, "")
        if token.core == "No":  # An answer, unless it stands inside a sentence.
            return token.trail == "." and self._is_in_sentence
        return boundaries.is_abbreviation(token) or self._european.is_abbreviation(token)

    def release(self) -> list[Word]:
        """What only waits for its neighbour."""
        unpaired, self._unpaired = self._unpaired, None
        return [unpaired] if unpaired else []

    def flush(self, may_go_on: bool = False) -> list[Word]:
        """All that is held, taken as whole. With `may_go_on`, a sign waits for its number."""
        ahead = self._window.ahead
        is_prefix = _PREFIX.fullmatch(self._tokenizer.held) and not (
            ahead and ahead[-1].written[-1:].isdigit()
        )
        tokens = [] if may_go_on and is_prefix else self._tokenizer.flush()
        return self._take(tokens, is_final=True) + self.release()

    def _take(self, tokens: list[Token], is_final: bool) -> list[Word]:
        for lexicon in self._lexicons:
            tokens = lexicon.push(tokens, is_final)
        window = self._window
        window.is_final = is_final
        if self._language.reads_numbers:
            for token in tokens:
                token.core = fold_numbers(token.core)
        window.ahead.extend(tokens)
        words: list[Word] = []
        try:
            while window.ahead:
                for word in self._read():
                    words += self._pair(word)
        except NeedMoreText:
            pass
        return words

    def _read(self) -> list[Word]:
        window = self._window
        language = self._language.of(window)
        parts = window.ahead[0].parts
        speak = _say_in(self._language.region) if parts and language in EUROPEAN else say
        readings = [read_tagged(parts, language, speak)] if parts else self._readings(language)
        ends = [boundaries.ends_sentence(window, i, language) for i in range(len(readings))]
        # Nothing looks ahead past this line, so a wait never leaves state half changed.
        words: list[Word] = []
        for said, ends_sentence in zip(readings, ends, strict=True):
            token = window.advance()
            self._language.note(token)
            if words and not said:  # The word before said this one, whose marks follow directly.
                words[-1] = replace(words[-1], text=words[-1].text.rstrip())
                self._is_unspaced = True
            words.append(self._word(token, said, ends_sentence, language))
            self._is_unspaced = not token.after
            if ends_sentence:
                window.behind.clear()
                self._language.end_sentence()
        return [word for word in words if word.text or word.written]

    def _readings(self, language: str) -> list[str]:
        token = self._window.at(0)
        if token.said is not None:
            has_digit = self._normalizes and any(char.isdigit() for char in token.said)
            if has_digit and (token.said, language) not in self._entries_read:
                self._entries_read[token.said, language] = say(token.said, language)
            return [self._entries_read[token.said, language] if has_digit else token.said]
        if language in EUROPEAN and self._normalizes:
            return self._european.read(self._window, language)
        if language not in ("en", "zh", "ja") or not self._normalizes:
            return [Token.of(token.written, "").core]  # With its own digits.
        try:
            if language == "ja":
                return japanese.read(self._window)
            return (self._english.read if language == "en" else chinese.read)(self._window)
        except (ValueError, LookupError):  # Better one word unread than a stream lost.
            return [token.core]

    def _word(self, token: Token, said: str, ends_sentence: bool, language: str) -> Word:
        if not (token.core or token.lead or self._is_in_sentence):
            # The rest of "！！" or "。”". Marks alone make a model babble.
            return Word(" " * bool(token.after and self._is_unspaced), written=token.written)
        lead, trail, space = token.lead, token.trail, " " * bool(token.after)
        if said != token.core:
            said = " ".join(said.split())
            trail = "" if not token.core and trail == ":" else trail  # It was said: "12 : 4 = 3".
            if token.core[:1].isdigit():  # The marks of '80s and 5'10".
                lead = lead.removesuffix("'") if "'" not in trail else lead
                is_length = said.endswith(("inches", "inch", "feet", "foot"))
                trail = trail[1:] if is_length and trail[:1] in ("'", '"') else trail
            if token.core.count("(") > token.core.count(")") and "(" not in said:  # "401(k)"
                trail = trail.removeprefix(")")
            if trail[:1] == "." and trail[:2] != ".." and not ends_sentence:
                trail = trail[1:]  # The abbreviation's own.
        is_wide = language in ("zh", "ja") or is_unspaced(token.core)
        if not is_wide and not (lead + trail).isascii():
            space = " " if trail[-1:] in (*WIDE_MARKS, "—") else space
            lead, trail = narrow(lead), narrow(trail).replace("—", " -")
        text = f"{lead}{said}{trail}".lstrip()
        self._is_in_sentence = self._is_in_sentence or is_speakable(said)
        if token.after == "\n" and self._is_in_sentence:
            mark = text.rstrip(CLOSERS)[-1:]
            if not mark or mark not in _STOPS + ":;,：；，।؟":
                text += "。" if is_wide else "."
        if ends_sentence:
            self._is_in_sentence = False
        if token.written and not text and not self._is_unspaced:
            space = ""  # The word before has its own.
        ends_clause = boundaries.ends_clause(token) or said in _DASHES
        ends_clause = ends_clause or trail.endswith("...")
        return Word(text + space, ends_sentence, ends_clause and not ends_sentence, token.written)

    def _pair(self, word: Word) -> list[Word]:
        """Joins Chinese and Japanese characters in twos, and a number to its unit."""
        held, self._unpaired = self._unpaired, None
        if held and is_unspaced(word.written):
            return [replace(word, text=held.text + word.text, written=held.written + word.written)]
        released = [held] if held else []
        is_open = not (word.ends_sentence or word.ends_clause or word.text.endswith(" "))
        last = word.written[-1:]
        if is_open and (last.isdigit() or is_unspaced(last)):
            self._unpaired = word
            return released
        return [*released, word]


def say(text: str, language: str, lexicon: Mapping[str, str] | None = None) -> str:
    """The spoken form of a whole, clean text."""
    reader = Reader(language, lexicon)
    return "".join(word.text for word in reader.push(text) + reader.flush()).strip()


@lru_cache(maxsize=64)
def _say_in(region: str) -> Say:
    """The region tells what "1.250" and "$" are."""
    return lambda text, language: say(text, f"{language}-{region}")


@cache
def _warm_up() -> None:
    library.preload()
    for language, module in (("zh", chinese), ("ja", japanese)):
        say(module.SAMPLE, language)
    european.preload()
    # Patterns compile at first use, and a code that fits none of them tries them all.
    for language in ("en", "zh"):
        say(
            "On 3/4 - a1-2b+3 x 5 kg, 120 $1.50 a@b.co 1234 2个 9:05 3-5 1.5 x-y 5zz. 2°C", language
        )


def preload(lexicon: Mapping[str, str] | None = None, tells_languages: bool = False) -> None:
    """Loads the grammars and indexes the lexicon, so that no listener waits for them."""
    _warm_up()
    if tells_languages:
        say("Tengo 3 libros.", "auto")
        say("合計3円", "auto")
    if lexicon:
        lexicons.index(lexicon)
