"""Finds each spoken word in the text as it was sent, with its markup.

Voice agents walk through their own text by the words that they are told of, and lose their place
at one that is spelt otherwise or left out. The cleaner says what it made of each stretch, so a word
is never taken for its twin in a link's address or in a block of code.
"""

from collections import deque

import regex

from serve_app.text.tagged import ENCODED

_CUT = "\0"  # Stands where the client flushed.
_MAX_UNTIMED_LETTERS = 64  # That were said, and belong to no timed word.
# Those that `Characters` lets through, so they count alike before it and after it.
_LETTER = regex.compile(
    r"[[\p{L}\p{N}]--[\p{Extended_Pictographic}\p{Default_Ignorable_Code_Point}]]", regex.V1
)
_TAG = r"</?[A-Za-z][^<>]{0,400}>"
_TAGS = regex.compile(_TAG)
_TOKEN = regex.compile(rf"(?:{_TAG}|[^\s\0])++")
_FIRST_TAGS, _LAST_TAGS = regex.compile(f"(?:{_TAG})*+"), regex.compile(f"(?r)(?:{_TAG})*+")
_OPENERS = regex.compile(r"(?r)(?:[\p{Ps}\p{Pi}\p{Sc}<][*_`]{0,4}){0,4}$")
# "Ça va ?" and "Done ✅.": an agent has left a sentence once it has had its last letter.
_CLOSING_MARKS = regex.compile(
    r"(?: [^\p{L}\p{N}\s\0<]++){1,4}(?:(?= *\0)|(?<=\p{Sentence_Terminal})(?=\s))"
)


class SentText:
    """Stored places are offsets in the text sent. Those of a word being taken are in `_text`."""

    def __init__(self) -> None:
        # Adding to one string of all the text would copy it for every message.
        self._text = ""  # From `_taken_to`, up to what has `_arrived` since the last word.
        self._arrived: list[str] = []
        self._num_chars, self._is_cut = 0, False
        self._unread_at: deque[int] = deque()  # Of the letters that the cleaner has yet to pass.
        self._said = ""  # The letters that it kept, and no word has taken yet.
        self._said_at: list[int] = []
        self._taken_to = 0

    def add(self, text: str) -> None:
        self._unread_at.extend(self._num_chars + found.start() for found in _LETTER.finditer(text))
        self._arrived.append(text)
        self._num_chars += len(text)
        self._is_cut = text.endswith(_CUT) if text else self._is_cut

    def cut(self) -> None:
        if not self._is_cut:
            self.add(_CUT)

    def note(self, source: str, clean: str) -> None:
        """The cleaner has made `clean` of the next stretch."""
        offsets = [found.start() for found in _LETTER.finditer(source)]
        places = [self._unread_at.popleft() for _ in offsets]
        if not (places and (said := _letters(ENCODED.sub(r"\2", clean)))):
            return
        if len(said) != len(places):
            bare = _TAGS.sub(lambda tag: " " * len(tag[0]), source)
            places = [p for p, at in zip(places, offsets, strict=True) if bare[at] != " "] or places
            # Exact if only tags went. What was rewritten, as a formula is, is spread evenly.
            step = (len(places) - 1) / max(len(said) - 1, 1)
            places = [places[round(number * step)] for number in range(len(said))]
        self._said += said
        self._said_at += places

    def take(self, word: str) -> tuple[list[str], list[str]]:
        """What was passed over since the last word, and what stands for this one.

        Both are cut at white space, and leave out the tags between words.
        """
        self._text += "".join(self._arrived)
        self._arrived.clear()
        if not (span := self._find(word)):
            return [], []
        first, last = span
        end = self._end_of_word(last)
        passed: list[str] = []
        own: list[str] = []
        for token in _TOKEN.finditer(self._text, 0, end):
            text = self._unwrapped(token.span(), span) if "<" in token[0] else token[0]
            if text := text.replace(_CUT, ""):
                (own if token.end() > first else passed).append(text)
        marks = _CLOSING_MARKS.match(self._text, end)
        if marks and own and self._text.endswith(own[-1], 0, end):
            own[-1], end = own[-1] + marks[0], marks.end()
        self._text, self._taken_to = self._text[end:], self._taken_to + end
        return passed, own

    @property
    def _next_letter_at(self) -> int:
        """The next one that is said, or may yet be."""
        return max(0, (self._said_at or self._unread_at or [self._num_chars])[0] - self._taken_to)

    def _find(self, word: str) -> tuple[int, int] | None:
        if not (letters := _letters(word)):
            at = self._text.find(word, 0, self._next_letter_at)
            return (at, at + len(word)) if at >= 0 else None
        if (at := self._said.find(letters, 0, len(letters) + _MAX_UNTIMED_LETTERS)) < 0:
            return None
        end = at + len(letters)
        first, last = (
            self._said_at[at] - self._taken_to,
            self._said_at[end - 1] + 1 - self._taken_to,
        )
        self._said, self._said_at = self._said[end:], self._said_at[end:]
        return (first, last) if last > 0 else None

    def _end_of_word(self, last: int) -> int:
        limit = max(last, self._next_letter_at)
        end = rest.end() if (rest := _TOKEN.match(self._text, last, limit)) else last
        is_joined = end == limit  # To the next word, which an opening mark belongs to.
        return int(_OPENERS.search(self._text, last, end).start() if is_joined else end)

    def _unwrapped(self, token: tuple[int, int], word: tuple[int, int]) -> str:
        """A token without the tags around it, unless it has more inside, or they are the word."""
        start, end = token
        left = _FIRST_TAGS.match(self._text, start, end).end()
        right = _LAST_TAGS.match(self._text, left, end).start()
        is_word = any(start <= at < left or right <= at < end for at in (word[0], word[1] - 1))
        is_whole = is_word or _TAGS.search(self._text, left, right)
        return self._text[start:end] if is_whole else self._text[left:right]


def _letters(text: str) -> str:
    return "".join(_LETTER.findall(text))
