"""Phonemes for a sentence that arrives in chunks."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

from piper import PiperConfig, PiperVoice
from rapidfuzz.distance import Levenshtein

from serve_app.models.files import read_json, reading
from serve_app.models.piper.espeak.pauses import trails_off
from serve_app.models.piper.espeak.pool import Pool, Reading
from serve_app.models.piper.marks import Span, find_words
from serve_app.text.chunks import Chunk
from serve_app.text.words import is_speakable

_LEFT_CONTEXT_PHONEMES = 24
_SEARCH_RADIUS = 24
# Never said. A voice pauses at a mark only if it sees a clause after it, and longest before "but".
_NEXT_CLAUSE = "bˌʌt ɪt wɒz nˈɒt"
# The encoder's time grows with the square of its input, and a word can be hundreds of phonemes.
_MAX_SAID_PHONEMES, _MAX_RIGHT_PHONEMES = 200, 48


@dataclass(frozen=True, slots=True)
class Phrase:
    ids: list[int]  # A chunk between its contexts.
    start: int  # ids[start:stop] are said; the rest only shape them.
    stop: int
    words: tuple[Span, ...] = ()  # The ids of each word that starts in it, if marks are wanted.
    said: str = ""  # The phonemes of ids[start:stop].


class Phonemizer:
    def __init__(self, config_path: Path) -> None:
        with reading(config_path):
            self._settings = read_json(config_path)
            self.config = PiperConfig.from_dict(self._settings)
            self._voice = PiperVoice(session=cast(Any, None), config=self.config)  # For its ids.
            self._num_end_ids = len(self.config.phoneme_id_map["$"])

    @cached_property
    def pool(self) -> Pool:
        """Its processes start at first use."""
        return Pool(self._settings)

    def phonemes(self, text: str) -> list[str]:
        answer = Reading(self.pool, [text]).result()
        assert answer
        return answer[0]

    def show(self, chunks: Sequence[Chunk]) -> str:
        """The phonemes that a stream of these chunks says."""
        sentence, said = Sentence(self), ""
        for chunk in chunks:
            phonemes = Reading(self.pool, sentence.texts_for(chunk)).result() or []
            said += "".join(phrase.said for phrase in sentence.extend(chunk, phonemes))
            if chunk.ends_sentence:
                sentence, said = Sentence(self), said + " "
        return " ".join(said.split())

    def phrase(
        self, phonemes: list[str], start: int, stop: int | None, words: Iterable[Span] = ()
    ) -> Phrase:
        """`stop` is None at a sentence's end, whose closing silence is said too."""
        ids = self._voice.phonemes_to_ids(phonemes)

        def offset(index: int) -> int:
            return len(self._voice.phonemes_to_ids(phonemes[:index])) - self._num_end_ids

        return Phrase(
            ids,
            offset(start) if start else 0,
            len(ids) if stop is None else offset(stop),
            # The padding after a word's last phoneme is already the way to the next.
            tuple((offset(first), offset(end) - (end > first)) for first, end in words),
            "".join(phonemes[start:stop]),
        )


class Sentence:
    """Phonemises all that is known each time, since a word's reading depends on its neighbours."""

    def __init__(self, phonemizer: Phonemizer) -> None:
        self._phonemizer = phonemizer
        self._text = ""
        self._said: list[str] = []
        self._words: deque[Span] = deque()

    def texts_for(self, chunk: Chunk) -> list[str]:
        """Those whose phonemes `extend` needs: all that is known, all that is said, each word."""
        said = self._text + chunk.text
        if not (chunk.word_ends or is_speakable(said + chunk.lookahead)):
            return []  # espeak would read lone marks by name.
        words = [chunk.text[a:b] for a, b in pairwise((0, *chunk.word_ends))]
        return [said + chunk.lookahead, said if chunk.lookahead else "", *words]

    def extend(self, chunk: Chunk, phonemes: list[list[str]]) -> Iterator[Phrase]:
        """One phrase, unless the chunk adds nothing to say, or very much."""
        self._text += chunk.text
        if not phonemes:
            return
        known, said, *alone = phonemes
        start = _find_end(self._said, known)
        stop = max(start, _find_end(said, known)) if chunk.lookahead else len(known)
        if alone:
            self._words += [(start + a, start + b) for a, b in find_words(alone, known[start:stop])]
        if stop == start and not (alone or (chunk.ends_sentence and self._said)):
            return
        self._said = known[:stop]
        while stop - start > _MAX_SAID_PHONEMES:
            cut = _word_start(known, start + _MAX_SAID_PHONEMES)
            yield self._phrase(known, start, cut, ends_sentence=False, is_last=False)
            start = cut
        if chunk.ends_sentence and known[-2:] == [";", " "] and trails_off(self._text):
            clause = [own for own in _NEXT_CLAUSE if own in self._phonemizer.config.phoneme_id_map]
            yield self._phrase(known + clause, start, stop, ends_sentence=False)
        else:
            yield self._phrase(known, start, stop, chunk.ends_sentence)

    def _phrase(
        self, known: list[str], start: int, stop: int, ends_sentence: bool, is_last: bool = True
    ) -> Phrase:
        skip = _word_start(known, start - _LEFT_CONTEXT_PHONEMES)
        words = []
        while self._words and (is_last or self._words[0][0] < stop):
            first, end = self._words.popleft()
            words.append((first - skip, min(end, stop) - skip))
        return self._phonemizer.phrase(
            known[skip : stop + _MAX_RIGHT_PHONEMES],
            start - skip,
            None if ends_sentence else stop - skip,
            words,
        )


def _find_end(prefix: list[str], phonemes: list[str]) -> int:
    """Where `prefix` ends in `phonemes`. Counting spaces fails: espeak fuses "in the"."""
    if phonemes[: len(prefix)] == prefix:
        return len(prefix)
    last = min(len(phonemes), len(prefix) + _SEARCH_RADIUS)
    first = min(last, max(0, len(prefix) - _SEARCH_RADIUS))

    def cost(end: int) -> tuple[float, int]:
        is_inside_word = phonemes[end : end + 1] not in ([], [" "])
        distance = Levenshtein.distance(prefix, phonemes[:end])
        return distance + 1.5 * is_inside_word, abs(end - len(prefix))

    return min(range(first, last + 1), key=cost)


def _word_start(phonemes: list[str], index: int) -> int:
    index = max(index, 0)
    nearby = range(index, max(index - _SEARCH_RADIUS, 0), -1)
    fallback = index if index > _SEARCH_RADIUS else 0
    return next((start for start in nearby if phonemes[start - 1] == " "), fallback)
