"""Where an utterance's samples come from: a model (model_source.py), or a phrase pack."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import Protocol

from firstword.v1.stages_pb2 import StageTiming
from serve_app.audio.pcm import Samples
from serve_app.config import STAGES
from serve_app.errors import RequestError
from serve_app.text.chunker import Release
from serve_app.text.chunks import Chunk
from serve_app.utterance.journal import SegmentJournal
from serve_app.utterance.messages import Moved, PacketPath, Post, StageOutput
from serve_app.utterance.request import Request
from serve_app.utterance.timings import Timings


class StageFault(RequestError):
    """A replica failed an utterance, and no other could carry it on."""


class Chunking(Protocol):
    """See `serve_app.text.chunker.Chunker`."""

    num_spoken_pieces: int

    @property
    def is_skipping(self) -> bool: ...

    def push(self, text: str) -> list[Release]: ...

    def stall(self) -> list[Release]: ...

    def flush(self, may_go_on: bool = False, is_last: bool = True) -> list[Release]: ...


class Segment(ABC):
    """A stretch of text that is spoken in one go, and its samples until they are taken."""

    def __init__(self, request: Request, journal: SegmentJournal) -> None:
        self._request, self._card, self._journal = request, request.card, journal
        self._pieces: deque[Samples] = deque()
        self._num_taken = journal.num_samples
        self.is_decoded = False  # No more samples will come.
        self.is_truncated = False  # The model overran its budget, and was cut off.
        self.timing = dict.fromkeys(STAGES, StageTiming())  # Of each stage's first output.
        self.words: Timings | None = None
        if request.word_timings:
            self.words = Timings(request.card.marks_words, journal.restored)

    @property
    def has_samples(self) -> bool:
        return bool(self._pieces)

    @property
    def decoded_s(self) -> float:
        """As the listener will hear it."""
        return self._journal.num_samples / self._card.sample_rate / self._request.speed

    @property
    def taken_s(self) -> float:
        """As the model made it."""
        return self._num_taken / self._card.sample_rate

    def take_samples(self) -> Samples:
        samples = self._pieces.popleft()
        self._num_taken += len(samples)
        return samples

    def path_of(self, num_samples: int) -> PacketPath:
        """Of the samples that were last taken."""
        return PacketPath(0, 0, {})

    @abstractmethod
    def send_text(self, chunks: Sequence[Chunk], is_end: bool) -> None: ...

    def take(self, message: StageOutput | Moved, now: float) -> None:
        """A message that it has posted. Raises RequestError if the utterance cannot go on."""
        raise NotImplementedError

    def advance(self, now: float) -> float:
        """Does what is due. Returns when more will be."""
        return math.inf

    def report_playback(self, now: float) -> None:  # noqa: B027
        """The listener's position has been corrected."""

    def park(self) -> None:  # noqa: B027
        """Frees what the stages hold for it. The samples that it has can still be taken."""

    def unpark(self, now: float) -> None:  # noqa: B027
        """Goes on from the journal."""

    def close(self) -> None:
        self._pieces.clear()

    def _add_samples(self, samples: Samples) -> None:
        self._pieces.append(samples)
        self._journal.num_samples += len(samples)


class Source(Protocol):
    @property
    def chunker(self) -> Chunking:
        """Cuts the text as this source needs it."""

    @property
    def num_faults(self) -> int: ...

    def open(
        self, request: Request, journal: SegmentJournal, post: Post, now: float
    ) -> Segment: ...

    def take_turn(self, post: Post) -> bool:
        """Whether there is room to speak. If not, it will post `TurnCame` or `Stop`."""

    def note_audio(self, lead_s: float) -> None:
        """A packet has gone, and the listener now holds that much."""

    def rest(self) -> None:
        """Gives its room up, until its next turn."""

    def close(self, unheard_s: float) -> None:
        """The listener has that much left to hear."""
