"""An utterance's text: checked, chunked, and queued segment by segment until it is spoken."""

import math
import zlib
from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import accumulate

from firstword.v1 import speech_pb2 as pb
from serve_app.config import TextSettings
from serve_app.errors import RequestError, Status, invalid
from serve_app.text.chunker import Release
from serve_app.text.chunks import Chunk
from serve_app.text.scripts import is_mostly_outside
from serve_app.text.tags import Pause, Prosody
from serve_app.text.words import is_speakable
from serve_app.utterance.journal import Journal
from serve_app.utterance.request import Request
from serve_app.utterance.source import Chunking

# A client that has all its text sends the finalize right behind it. If it has not said which kind
# it is, we wait this long for that, but only after a message too long to be an LLM's token.
WHOLE_TEXT_WAIT_S = 0.02
_TOKEN_BYTES = 16
# Chunking holds the event loop, so a document is chunked as it is spoken.
_SLICE_CHARS, _SLICES_AT_ONCE = 128, 2
_TOKEN_WAIT_S = 2  # An LLM under load stalls anywhere, as in "1.|25 ml".
_MAX_WORDLESS_S = 2  # After this, more spaces and markup no longer put the idle time off.
_PAUSE_PACKET_S = 0.5
_MAX_PAUSES_S = 1800.0  # Silence costs its encoding, and admission does not count it.
# While text is still coming, fewer characters say too little about its script.
_SCRIPT_SAMPLE_CHARS, _SCRIPT_SAMPLE_MAX_CHARS = 40, 2000


@dataclass(slots=True)
class SegmentText:
    chunks: list[Chunk] = field(default_factory=list)
    is_closed: bool = False
    prosody: Prosody = field(default_factory=Prosody)


class Cause(Enum):
    STALL = auto()  # No text for the idle time.
    SILENCE = auto()  # None for so long that an unfinished token is taken as whole.
    CLIENT = auto()


@dataclass(slots=True)
class Flushes:
    """A place where the segment closes. The client is told of `count` of them; the timer's is 0."""

    count: int
    cause: Cause = Cause.CLIENT
    is_last: bool = False


Part = SegmentText | Flushes | Pause


class TextQueue:
    """Text is first `_unread`, and then, once chunked, in the `_parts` that are spoken in turn."""

    def __init__(
        self,
        request: Request,
        settings: TextSettings,
        chunker: Chunking,
        journal: Journal,
        now: float,
    ) -> None:
        self._request, self._chunker = request, chunker
        self._place, self._restored = journal.text, journal.restored.text
        self._recent = journal.recent
        cuts = self._restored.idle_cuts
        self._old_cuts = deque(zip(accumulate(cut // 2 for cut in cuts), cuts, strict=True))
        self._cut_at, self._cut_by = 0, Cause.SILENCE  # The last cut.
        self._prosody = Prosody()
        self.is_catching_up = self._restored.chars > 0  # With the text that a checkpoint knew.
        self._max_chars, self._idle_s = settings.max_chars, settings.idle_ms / 1000
        self._unread: deque[str | Flushes] = deque()
        self._parts: deque[Part] = deque()
        self._sample, self._pause_left_s = "", _MAX_PAUSES_S
        self._idle_at = self._silent_at = math.inf
        self._may_be_whole_until = 0.0
        self._has_told_end = False  # Of the head's text.
        self.spoken_at = self._words_at = self._text_at = now
        self.is_finalized = False
        self.was_empty = True  # It has had neither speech nor a pause.

    # From the client.

    def add(self, text: str, now: float) -> None:
        self._require_open("text")
        if not text:
            return
        if self._place.chars + len(text) > self._max_chars:
            raise invalid(f"text is over the limit of {self._max_chars} characters")
        if len(self._sample) < _SCRIPT_SAMPLE_CHARS:
            self._sample += text[:_SCRIPT_SAMPLE_MAX_CHARS]
            if len(self._sample) >= _SCRIPT_SAMPLE_CHARS:
                self._check_script()
        if not (self._request.text_arrival or self._parts) and _is_more_than_a_token(text):
            self._may_be_whole_until = now + WHOLE_TEXT_WAIT_S
        self._text_at = now
        was_skipping, start = self._is_skipping, self._place.chars
        while self._old_cuts and self._old_cuts[0][0] <= start + len(text):
            at, cut = self._old_cuts.popleft()
            self._queue(text[self._place.chars - start : at - start])
            self._cut_by_timer(Cause.SILENCE if cut % 2 else Cause.STALL)
        self._queue(text[self._place.chars - start :])
        num_pieces = self._chunker.num_spoken_pieces
        self._chunk_some()
        # Unspoken text is a pause to the model, which may be left in mid-word until the idle time.
        if self._chunker.num_spoken_pieces > num_pieces or (self._unread and is_speakable(text)):
            self._words_at = now
        is_wordless = now > self._words_at + _MAX_WORDLESS_S and self._idle_at < math.inf
        if not (is_wordless or (was_skipping and self._is_skipping)):
            self._start_timer(now)

    def flush(self) -> None:
        self._require_open("flush")
        self._cut(Flushes(1))

    def finalize(self) -> None:
        self.is_finalized = True
        self._cut(Flushes(0, is_last=True))

    def limit_idle_time(self, delay_s: float, now: float) -> None:
        self._idle_s = min(self._idle_s, delay_s)
        if not self.is_finalized:
            self._start_timer(now)

    # With time.

    def advance(self, now: float) -> None:
        if now >= self._idle_at:
            cause = Cause.SILENCE if now >= self._silent_at else Cause.STALL
            self._idle_at = self._silent_at if cause is Cause.STALL else math.inf
            if self._place.chars >= self._restored.chars:
                self._cut_by_timer(cause)
        if self._unread:
            self._chunk_some()

    def catch_up(self, is_reopening: bool) -> int:
        """Once it has all that the checkpoint knew, drops what was spoken. Counts its flushes."""
        place, restored = self._place, self._restored
        if place.chars < restored.chars or place.releases < restored.releases:
            if self.is_finalized and not self._unread:
                raise _other_text()
            return 0
        self.is_catching_up, num_flushes = False, 0
        while place.parts < restored.parts or (is_reopening and isinstance(self.head, Flushes)):
            if isinstance(part := self._parts.popleft(), Flushes):
                num_flushes += part.count
            else:
                place.parts, self.was_empty = place.parts + 1, False
            if isinstance(part, SegmentText):
                self._recent.recall("".join(chunk.text for chunk in part.chunks))
        return num_flushes

    @property
    def wake_at(self) -> float:
        """When `advance` will have more to do."""
        return 0 if self.is_behind else self._idle_at

    @property
    def is_behind(self) -> bool:
        """Whether text that is yet to be chunked could change the head."""
        return bool(self._unread) and (
            not self._parts or _is_open(self._parts[0]) or self.is_catching_up
        )

    # To the model.

    @property
    def has_had_words(self) -> bool:
        return self._chunker.num_spoken_pieces > 0

    @property
    def head(self) -> Part | None:
        """What is to be spoken or announced next."""
        return self._parts[0] if self._parts else None

    def opens_at(self, now: float) -> float:
        """When the model should start on the head, which is a segment's text."""
        if not _is_open(self._parts[0]):
            return 0
        if self._request.text_arrival == pb.TEXT_ARRIVAL_WHOLE:
            return math.inf
        if self._recent.frames and (self.is_behind or now == self._text_at):
            # Only whole text gets the lead-in, and its end may be in hand, or right behind it.
            return max(self._may_be_whole_until, math.nextafter(now, math.inf))
        return self._may_be_whole_until

    def take_news(self) -> SegmentText | None:
        """What the head, which is a segment's text, has gained since this was last asked."""
        head = self._parts[0]
        assert isinstance(head, SegmentText)
        if not head.chunks and head.is_closed == self._has_told_end:
            return None
        chunks, head.chunks, self._has_told_end = head.chunks, [], head.is_closed
        return SegmentText(chunks, head.is_closed)

    def pop(self, now: float) -> None:
        """The head has been spoken, or one of its flushes answered."""
        head = self._parts[0]
        if isinstance(head, Flushes) and head.count > 1:
            head.count -= 1
            return
        self._parts.popleft()
        if not isinstance(head, Flushes):
            self._place.parts, self.was_empty = self._place.parts + 1, False
        if isinstance(head, SegmentText):
            self.spoken_at, self._has_told_end = now, False
        self._chunk_some()

    @property
    def _is_skipping(self) -> bool:
        """Whether the text so far ends inside something unspoken, such as a block of code."""
        return not self._unread and self._chunker.is_skipping

    def _require_open(self, what: str) -> None:
        if self.is_finalized:
            raise invalid(f"{what} came after finalize")

    def _queue(self, text: str) -> None:
        self._place.chars += len(text)
        self._unread.extend(text[i : i + _SLICE_CHARS] for i in range(0, len(text), _SLICE_CHARS))

    def _start_timer(self, now: float) -> None:
        self._idle_at, self._silent_at = now + self._idle_s, now + _TOKEN_WAIT_S

    def _cut_by_timer(self, cause: Cause) -> None:
        num_chars, is_silence = self._place.chars - self._cut_at, cause is Cause.SILENCE
        if num_chars or (is_silence and self._cut_by is Cause.STALL):
            self._place.idle_cuts.append(2 * num_chars + is_silence)
            self._cut_at, self._cut_by = self._place.chars, cause
            self._cut(Flushes(0, cause))

    def _cut(self, cut: Flushes) -> None:
        """Closes the segment after the text so far."""
        if cut.cause is Cause.CLIENT:
            self._idle_at = math.inf
        if len(self._sample) < _SCRIPT_SAMPLE_CHARS:
            self._check_script()
        # Flushes in a row share an entry, so that the limit on text bounds the queue.
        last = self._unread[-1] if self._unread else None
        if (
            isinstance(last, Flushes)
            and last.cause is cut.cause is Cause.CLIENT
            and not cut.is_last
        ):
            last.count += cut.count
        else:
            self._unread.append(cut)

    def _chunk_some(self) -> None:
        for _ in range(_SLICES_AT_ONCE):
            if not self.is_behind:
                break
            item = self._unread.popleft()
            if isinstance(item, str):
                self._file(self._chunker.push(item))
                continue
            if item.cause is Cause.STALL:
                self._file(self._chunker.stall())
            else:
                self._file(self._chunker.flush(item.cause is Cause.SILENCE, item.is_last))
            if item.count:
                self._parts.append(item)

    def _file(self, releases: list[Release]) -> None:
        for release in releases:
            self._record(release)
            if isinstance(release, Pause):
                self._file_pause(min(release.seconds, self._pause_left_s))
                continue
            if isinstance(release, Prosody):
                self._prosody = release
                continue
            if not (self._parts and _is_open(self._parts[-1])):
                self._parts.append(SegmentText(prosody=self._prosody))
            segment = self._parts[-1]
            assert isinstance(segment, SegmentText)
            if isinstance(release, Chunk):
                segment.chunks.append(release)
            else:
                segment.is_closed = True

    def _record(self, release: Release) -> None:
        """Other text, or other rules for reading it, would have a resume skip the wrong words."""
        place, restored = self._place, self._restored
        said = f"{release.text}|" if isinstance(release, Chunk) else repr(release)
        place.checksum = zlib.crc32(said.encode(errors="replace"), place.checksum)
        place.releases += 1
        if place.releases == restored.releases and place.checksum != restored.checksum:
            raise _other_text()

    def _file_pause(self, seconds: float) -> None:
        self._pause_left_s -= seconds
        num_packets = math.ceil(seconds / _PAUSE_PACKET_S)
        self._parts.extend(Pause(seconds / num_packets) for _ in range(num_packets))

    def _check_script(self) -> None:
        card = self._request.card
        if (
            card.scripts
            and not self._restored.releases
            and is_mostly_outside(self._sample, card.scripts)
        ):
            raise RequestError(
                # A request that only the fallback cannot read is no mistake of the client's.
                Status.UNAVAILABLE if self._request.is_fallback else Status.INVALID_ARGUMENT,
                f"the text is mostly in a script that model {card.name} cannot read; "
                f"it reads {', '.join(card.scripts)}",
            )


def _other_text() -> RequestError:
    message = "the text is not the checkpoint's, or the rules for reading it have changed"
    return RequestError(Status.FAILED_PRECONDITION, message)


def _is_more_than_a_token(text: str) -> bool:
    # In bytes, since a few ideographs are already a sentence.
    return len(text.split(maxsplit=1)) > 1 or len(text.encode()) > _TOKEN_BYTES


def _is_open(part: Part) -> bool:
    return isinstance(part, SegmentText) and not part.is_closed
