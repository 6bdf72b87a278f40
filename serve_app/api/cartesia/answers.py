"""An utterance's events as Cartesia's messages, for the socket and for server-sent events."""

import base64
import json
import time
from collections.abc import Iterator
from typing import Any

from firstword.v1 import speech_pb2 as pb
from serve_app.text.chunker import Chunker
from serve_app.text.sent import SentText
from serve_app.utterance.utterance import Utterance

_Timed = tuple[str, float, float]  # With its start and end, in milliseconds.


def message(kind: str, context_id: str | None) -> dict[str, Any]:
    return {"type": kind, "context_id": context_id, "status_code": 206, "done": False}


def done(context_id: str | None, status: int = 200) -> dict[str, Any]:
    return message("done", context_id) | {"status_code": status, "done": True}


class Answers:
    def __init__(self, utterance: Utterance, as_spoken: bool) -> None:
        """Make it before the utterance has any text."""
        self._as_spoken, self._last_at = as_spoken, time.monotonic()
        self._sent: SentText | None = None
        chunker = utterance.chunker
        if utterance.request.word_timings and not as_spoken and isinstance(chunker, Chunker):
            self._sent = SentText()
            chunker.follow(self._sent)

    def to(self, event: pb.Event, context_id: str | None, **fields: Any) -> str:
        """A chunk or timestamps, as JSON. Empty for any other event."""
        if data := event.audio.data:
            step_ms, self._last_at = 1000 * (time.monotonic() - self._last_at), time.monotonic()
            fields["step_time"] = round(step_ms, 2)
            head = json.dumps(message("chunk", context_id) | fields)
            # Base64 needs no escaping, and is most of the work for a JSON encoder.
            return f'{head[:-1]}, "data": "{base64.b64encode(data).decode()}"}}'
        if not (timed := [entry for word in event.words.words for entry in self._entries(word)]):
            return ""
        fields["word_timestamps"] = {
            "words": [text for text, _, _ in timed],
            "start": [round(start_ms / 1000, 4) for _, start_ms, _ in timed],
            "end": [round(end_ms / 1000, 4) for _, _, end_ms in timed],
        }
        return json.dumps(message("timestamps", context_id) | fields)

    def _entries(self, word: pb.Word) -> Iterator[_Timed]:
        """Words that we time together share their time evenly. Unspoken text takes none."""
        parts = (word.spoken if self._as_spoken else word.text).split()
        for part, start_ms, end_ms in _share(parts, word.start_ms, word.end_ms):
            passed, own = self._sent.take(part) if self._sent else ([], [part])
            yield from _share(passed, start_ms, start_ms)
            yield from _share(own, start_ms, end_ms)


def _share(texts: list[str], start_ms: float, end_ms: float) -> Iterator[_Timed]:
    for number, text in enumerate(texts):
        each_ms = (end_ms - start_ms) / len(texts)
        yield text, start_ms + number * each_ms, start_ms + (number + 1) * each_ms
