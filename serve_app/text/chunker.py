"""Groups words into chunks, and those into segments. Only `stall` and `flush` depend on timing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate

import regex

from serve_app.text.chunks import Chunk, ChunkPolicy
from serve_app.text.cleaner import Cleaner
from serve_app.text.duration import estimate_speech_s
from serve_app.text.markup.plain import Piece
from serve_app.text.reader import Reader
from serve_app.text.sent import SentText
from serve_app.text.tags import Pause, Prosody
from serve_app.text.words import Word, is_speakable

# Shares of the length limit past which a segment closes at a sentence end, a clause end, any word.
_CLOSE_AT_SENTENCE, _CLOSE_AT_CLAUSE, _CLOSE_AT_WORD = 0.8, 1.0, 1.2
_MAX_LEADING_MARKS = 8
_WORD_END = regex.compile(
    r"(?:(?<=\d[-–.,:/]?|[ -]\.)\d|(?<=\d)[-–/%]|[.,;:!?…)”。，、；：！？）])*"
)
_STRAY_MARK = regex.compile(r"\w [.,;:!?。，！？]+ ?")


@dataclass(frozen=True, slots=True)
class SegmentEnd:
    pass


Release = Chunk | SegmentEnd | Pause | Prosody


class Chunker:
    def __init__(
        self,
        policy: ChunkPolicy,
        segment_s: float,
        language: str = "und",
        lexicon: Mapping[str, str] | None = None,
        *,
        own_lexicon: Mapping[str, str] | None = None,
        normalizes: bool = True,
        takes_phonemes: bool = False,
        tags: frozenset[str] = frozenset(),
    ) -> None:
        self._policy = policy
        self._segment_s = segment_s
        self._cleaner = Cleaner(tags)
        self._sent: SentText | None = None
        self._reader = Reader(language, lexicon, own_lexicon, normalizes, takes_phonemes)
        self._prosody = self._next_prosody = Prosody()
        self._tail = "\n"  # The last two characters read.
        self._words: list[Word] = []
        self._after_sentence: list[Word] | None = None  # While the segment is about to close.
        self._num_chunks = 0
        self._length_s = 0.0
        self._has_speech = False
        self.num_spoken_pieces = 0  # Of the text, once cleaned: those with a letter or a digit.

    @property
    def is_skipping(self) -> bool:
        return self._cleaner.is_skipping

    def follow(self, sent: SentText) -> None:
        """Call it before any text, to keep `sent` up to date."""
        self._sent = sent
        self._cleaner.report_to(sent.note)

    def push(self, text: str) -> list[Release]:
        if self._sent:
            self._sent.add(text)
        return self._read(self._cleaner.push(text))

    def stall(self) -> list[Release]:
        """Closes the segment after what is complete. A token that may go on stays held."""
        if self._cleaner.may_change or self._reader.may_change:
            return self._take(self._reader.release()) + self._close()
        return self.flush(may_go_on=True)

    def flush(self, may_go_on: bool = False, is_last: bool = True) -> list[Release]:
        """Releases all that is held, and closes the segment. See `Cleaner.flush`."""
        if self._sent and not may_go_on:
            self._sent.cut()
        return self._read(self._cleaner.flush(may_go_on, is_last)) + self._finish(may_go_on)

    def _read(self, pieces: list[Piece]) -> list[Release]:
        releases: list[Release] = []
        for piece in pieces:
            if isinstance(piece, str):
                self.num_spoken_pieces += is_speakable(piece)
                if self._next_prosody is self._prosody:
                    releases += self._take(self._reader.push(piece))
                else:
                    releases += self._change_prosody(piece)
                self._tail = (self._tail + piece)[-2:]
            elif isinstance(piece, Prosody):
                self._next_prosody = self._prosody if piece == self._prosody else piece
            elif piece.seconds:
                releases += [*self._finish(), piece]
        return releases

    def _change_prosody(self, text: str) -> list[Release]:
        """The marks that follow a tag, and the rest of a number, stay with the word before it."""
        tail = self._tail
        marks = "" if tail[-1] in " \n" else _WORD_END.match(tail + text, len(tail))[0]
        releases = self._take(self._reader.push(marks))
        if rest := text[len(marks) :]:
            self._prosody = self._next_prosody
            releases += [*self._finish(may_go_on=True), self._prosody]
            releases += self._take(self._reader.push(rest))
        return releases

    def _finish(self, may_go_on: bool = False) -> list[Release]:
        return self._take(self._reader.flush(may_go_on)) + self._close()

    def _take(self, words: list[Word]) -> list[Release]:
        return [release for word in words for release in self._add(word)]

    def _follow_sentence(self, held: list[Word]) -> list[Release]:
        """A lone word or tag stays with the sentence before it, since alone it gives gibberish."""
        last = held[-1]
        if last.text.startswith("[") and not last.ends_sentence and len(held) < _MAX_LEADING_MARKS:
            self._after_sentence = held
            return []
        self._after_sentence = None
        return ([] if last.ends_sentence else self._close()) + self._take(held)

    def _add(self, word: Word) -> list[Release]:
        if self._after_sentence is not None:
            return self._follow_sentence([*self._after_sentence, word])
        self._has_speech = self._has_speech or is_speakable(word.text)
        if not self._has_speech:
            # Marks alone make a model babble. An opening quote or dash waits for its word.
            is_stray = word.ends_sentence or word.ends_clause or word.text.isspace()
            self._words = [] if is_stray else [*self._words, word][-_MAX_LEADING_MARKS:]
            return []
        if self._words and _STRAY_MARK.fullmatch(self._words[-1].text[-2:] + word.text):
            # An emoji or a trailing space stood before this mark, which belongs to the word.
            last = self._words.pop()
            self._words.append(replace(word, text=last.text[:-1] + word.text, written=last.written))
        else:
            self._words.append(word)
        self._length_s += estimate_speech_s(word.text)
        if self._is_segment_full(word):
            return self._close()
        if word.ends_sentence and self._length_s >= self._policy.sentence_s:
            self._after_sentence = []
        return self._cut(is_sentence_whole=word.ends_sentence)

    def _is_segment_full(self, word: Word) -> bool:
        share = self._length_s / self._segment_s
        if word.ends_sentence:
            return share >= _CLOSE_AT_SENTENCE
        return share >= (_CLOSE_AT_CLAUSE if word.ends_clause else _CLOSE_AT_WORD)

    def _close(self) -> list[Release]:
        held, self._after_sentence = self._after_sentence or [], None
        releases = self._take(held)
        releases += [*self._cut(is_sentence_whole=True), SegmentEnd()] if self._has_speech else []
        self._words, self._num_chunks, self._length_s, self._has_speech = [], 0, 0.0, False
        return releases

    def _cut(self, is_sentence_whole: bool) -> list[Release]:
        chunks: list[Release] = []
        lookahead = self._policy.lookahead
        while self._words:
            size = self._next_size()
            num_after = len(self._words) - size
            if is_sentence_whole and num_after <= lookahead:
                size = len(self._words)
            elif num_after < lookahead:
                break
            said, self._words = self._words[:size], self._words[size:]
            ends_sentence = is_sentence_whole and not self._words
            chunks.append(_chunk(said, self._words[:lookahead], ends_sentence))
            self._num_chunks += 1
        return chunks

    def _next_size(self) -> int:
        """Up to the first clause end in the second half of the allowed size, if there is one."""
        sizes = self._policy.sizes
        most = sizes[min(self._num_chunks, len(sizes) - 1)]
        candidates = range(most // 2, min(most, len(self._words)))
        return next((index + 1 for index in candidates if self._words[index].ends_clause), most)


def _chunk(said: list[Word], after: list[Word], ends_sentence: bool) -> Chunk:
    ends = accumulate(len(word.text) for word in said)
    timed = [
        (end, word.written)
        for end, word in zip(ends, said, strict=True)
        if word.written and is_speakable(word.text + word.written)
    ]
    word_ends, written = tuple(end for end, _ in timed), tuple(text for _, text in timed)
    return Chunk(_join(said), _join(after), ends_sentence, word_ends, written)


def _join(words: list[Word]) -> str:
    return "".join(word.text for word in words)
