"""When a segment's words are said: by the model's marks, or else by estimate."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import regex

from firstword.v1.journal_pb2 import OpenSegment
from serve_app.text.chunks import IPA_START, Chunk
from serve_app.text.duration import estimate_speech_s

_PUNCTUATION = regex.compile(r"^[\s\p{P}]+|[\s\p{P}]+$")
_PAUSES_S = (
    (regex.compile(r"[\p{Sentence_Terminal}…]\W*$"), 0.3),
    (regex.compile(r"[,;:—，、；：]"), 0.12),
)


@dataclass(slots=True)
class TimedWord:
    """Times are seconds of the model's audio, from the segment's start."""

    written: str
    spoken: str
    length_s: float  # By estimate, with the pause after it.
    start_s: float | None = None
    end_s: float = 0


class Timings:
    def __init__(self, has_marks: bool, restored: OpenSegment) -> None:
        self._has_marks = has_marks
        self._words: deque[TimedWord] = deque()
        self._num_added, self._num_taken = 0, restored.words
        self._next_s = restored.next_word_s  # Where the last word taken ends.
        self.total_s: float | None = None  # Known once the LM has finished.

    def add(self, chunk: Chunk) -> None:
        for written, start, end in zip(
            chunk.written, (0, *chunk.word_ends), chunk.word_ends, strict=False
        ):
            self._num_added += 1
            if self._num_added <= self._num_taken:
                continue
            text = chunk.text[start:end]
            pause_s = next((s for mark, s in _PAUSES_S if mark.search(text)), 0)
            spoken = _PUNCTUATION.sub("", written if IPA_START in text else text)
            self._words.append(TimedWord(written, spoken, estimate_speech_s(text) + pause_s))

    def save(self, saved: OpenSegment) -> None:
        saved.words, saved.next_word_s = self._num_taken, self._next_s

    def mark(self, marks: Iterable[tuple[int, float, float]]) -> None:
        for number, start_s, end_s in marks:
            if 0 <= number - self._num_taken < len(self._words):
                word = self._words[number - self._num_taken]
                word.start_s, word.end_s = start_s, end_s

    def take(self, from_s: float, until_s: float) -> Iterator[TimedWord]:
        """Those that start in the audio about to be sent."""
        while self._words:
            word = self._words[0]
            if word.start_s is not None:
                start_s, end_s = word.start_s, word.end_s
            elif self._has_marks and self.total_s is None:
                break
            else:
                start_s, end_s = self._estimate(max(self._next_s, from_s))
            if start_s >= until_s and until_s != self.total_s:
                break
            word.start_s, word.end_s, self._next_s = start_s, end_s, end_s
            self._num_taken += 1
            yield self._words.popleft()

    def _estimate(self, start_s: float) -> tuple[float, float]:
        length_s = self._words[0].length_s
        if self.total_s is None:
            return start_s, start_s + length_s
        # The words that are left share the audio that is left.
        share = length_s / (sum(word.length_s for word in self._words) or 1)
        start_s = min(start_s, self.total_s)
        return start_s, start_s + share * (self.total_s - start_s)
