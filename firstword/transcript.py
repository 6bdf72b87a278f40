"""Which of an utterance's text a listener has heard."""

import re
from bisect import bisect_right

from firstword.v1 import speech_pb2 as pb

_SLACK_MS = 1  # Times travel as 32-bit floats.
_NOT_PLAIN = re.compile(r"[\w*`~#<>\[\]|\\]")  # Markup, or words that were not said.
_UNSPACED = re.compile(
    "[\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]"
)


class Transcript:
    """The server's words say what was spoken. The text sent gives only what stands between them."""

    def __init__(self) -> None:
        self._sent, self._cursor = "", 0
        self._words: list[str] = []  # Each with what comes before it.
        self._ends_ms: list[float] = []
        self._tail, self._is_fallback = "", False

    def note_sent(self, text: str) -> None:
        self._sent += text

    def note_received(self, event: pb.Event, audio_ms: float) -> None:
        """`audio_ms` is all the audio received so far."""
        self._is_fallback |= event.started.fallback
        if event.HasField("done") and self._is_fallback and not self._words:
            # A recorded phrase has no timings, so it counts as one word.
            self._words, self._ends_ms, self._cursor = [self._sent], [audio_ms], len(self._sent)
        for word in event.words.words:
            self._words.append(self._gap_before(word.text) + word.text)
            self._ends_ms.append(word.end_ms)
        if event.HasField("flushed") or event.HasField("done"):
            # All these words' audio has come, and an estimated end can lie beyond it.
            first = bisect_right(self._ends_ms, audio_ms)
            self._ends_ms[first:] = [audio_ms] * (len(self._ends_ms) - first)
        if event.HasField("done") and not _NOT_PLAIN.search(self._sent, self._cursor):
            self._tail = self._sent[self._cursor :]

    def heard(self, played_ms: float) -> str:
        num_heard = bisect_right(self._ends_ms, played_ms + _SLACK_MS)
        tail = self._tail if num_heard == len(self._words) else ""
        return "".join(self._words[:num_heard]) + tail

    def _gap_before(self, word: str) -> str:
        if (start := self._sent.find(word, self._cursor)) >= 0:
            gap, self._cursor = self._sent[self._cursor : start], start + len(word)
            if not _NOT_PLAIN.search(gap):
                return gap
        if not self._words or _UNSPACED.search(self._words[-1][-1:] + word[:1]):
            return ""
        return " "
