"""An utterance's text: checked, chunked, and queued segment by segment until it is spoken."""

import math
from collections import deque
from dataclasses import dataclass, field

from serve_app.config import TextSettings
from serve_app.errors import RequestError, Status, invalid
from serve_app.text.chunker import Chunker, Release
from serve_app.text.chunks import Chunk
from serve_app.text.scripts import is_mostly_outside
from serve_app.text.tags import Pause
from serve_app.utterance.request import Request

# Chunking holds the event loop, so a document is chunked as it is spoken.
_SLICE_CHARS, _SLICES_AT_ONCE = 128, 4
_PAUSE_PACKET_S = 0.5
_MAX_PAUSES_S = 1800.0  # Silence costs its encoding, and admission does not count it.
# While text is still coming, fewer characters say too little about its script.
_SCRIPT_SAMPLE_CHARS, _SCRIPT_SAMPLE_MAX_CHARS = 40, 2000


@dataclass(slots=True)
class SegmentText:
    chunks: list[Chunk] = field(default_factory=list)
    is_closed: bool = False


@dataclass(slots=True)
class Flushes:
    """A place where the segment closes. The client is told of `count` of them; the timer's is 0."""

    count: int
    is_by_timer: bool = False


Part = SegmentText | Flushes | Pause


class Script:
    def __init__(self, request: Request, settings: TextSettings) -> None:
        self._card = request.card
        # A request that only the fallback cannot read is no mistake of the client's.
        self._unreadable = Status.UNAVAILABLE if request.is_fallback else Status.INVALID_ARGUMENT
        self._max_chars = settings.max_chars
        self._chunker = Chunker(
            request.card.chunking.starting_with(settings.first_chunk_words),
            settings.segment_s,
            request.spec.language,
            settings.lexicon,
        )
        self._unread: deque[str | Flushes] = deque()
        self._parts: deque[Part] = deque()
        self._sample, self._pause_left_s = "", _MAX_PAUSES_S
        self.num_chars = 0

    def add_text(self, text: str) -> None:
        self.num_chars += len(text)
        if self.num_chars > self._max_chars:
            raise invalid(f"text is over the limit of {self._max_chars} characters")
        if len(self._sample) < _SCRIPT_SAMPLE_CHARS:
            self._sample += text[:_SCRIPT_SAMPLE_MAX_CHARS]
            if len(self._sample) >= _SCRIPT_SAMPLE_CHARS:
                self._check_script()
        self._unread.extend(text[i : i + _SLICE_CHARS] for i in range(0, len(text), _SLICE_CHARS))

    def add_flush(self, count: int, is_by_timer: bool = False) -> None:
        if len(self._sample) < _SCRIPT_SAMPLE_CHARS:
            self._check_script()
        # Flushes in a row share an entry, so that the limit on text bounds the queue.
        if self._unread and isinstance(self._unread[-1], Flushes):
            self._unread[-1].count += count
            self._unread[-1].is_by_timer &= is_by_timer
        else:
            self._unread.append(Flushes(count, is_by_timer))

    @property
    def is_behind(self) -> bool:
        return bool(self._unread) and not self._is_head_settled()

    @property
    def is_skipping(self) -> bool:
        """Whether the text so far ends inside something unspoken, such as a block of code."""
        return not self._unread and self._chunker.is_skipping

    def head(self) -> Part | None:
        """What is to be spoken or announced next, with its text so far, unless `is_behind`."""
        for _ in range(_SLICES_AT_ONCE):
            if not self.is_behind:
                break
            item = self._unread.popleft()
            if isinstance(item, str):
                self._file(self._chunker.push(item))
                continue
            self._file(self._chunker.flush(may_go_on=item.is_by_timer))
            if item.count:
                self._parts.append(item)
        return self._parts[0] if self._parts else None

    def pop(self) -> None:
        self._parts.popleft()

    def _is_head_settled(self) -> bool:
        return bool(self._parts) and not _is_open(self._parts[0])

    def _file(self, releases: list[Release]) -> None:
        for release in releases:
            if isinstance(release, Pause):
                self._file_pause(min(release.seconds, self._pause_left_s))
                continue
            if not (self._parts and _is_open(self._parts[-1])):
                self._parts.append(SegmentText())
            segment = self._parts[-1]
            assert isinstance(segment, SegmentText)
            if isinstance(release, Chunk):
                segment.chunks.append(release)
            else:
                segment.is_closed = True

    def _file_pause(self, seconds: float) -> None:
        self._pause_left_s -= seconds
        num_packets = math.ceil(seconds / _PAUSE_PACKET_S)
        self._parts.extend(Pause(seconds / num_packets) for _ in range(num_packets))

    def _check_script(self) -> None:
        if self._card.scripts and is_mostly_outside(self._sample, self._card.scripts):
            raise RequestError(
                self._unreadable,
                f"the text is mostly in a script that model {self._card.name} cannot read; "
                f"it reads {', '.join(self._card.scripts)}",
            )


def _is_open(part: Part) -> bool:
    return isinstance(part, SegmentText) and not part.is_closed
