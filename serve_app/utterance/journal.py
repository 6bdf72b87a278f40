"""All that an utterance depends on, beside its text. It can be serialised, and replayed."""

from collections.abc import Iterable, Iterator
from typing import Self

from firstword.v1 import journal_pb2, speech_pb2
from firstword.v1 import stages_pb2 as pb
from serve_app.models.base import ModelCard
from serve_app.stages.wire import MESSAGE_BYTES

# Where a replica is to go on from, and the input that brings it there.
Replay = tuple[pb.Resume, Iterable[pb.StreamInput]]


class SegmentJournal:
    """What the open segment has been given, and has made."""

    def __init__(self, card: ModelCard, number: int = 0) -> None:
        self._card, self.number = card, number
        self._first_frame = 0  # Of those that it holds.
        self._frames = bytearray()
        self._has_all_frames = False
        self.texts: list[pb.StreamInput] = []
        self.num_samples = 0

    @property
    def num_frames(self) -> int:
        return self._first_frame + len(self._frames) // self._card.frame_bytes

    def add_frames(self, frames: bytes, is_last: bool) -> None:
        self._frames += frames
        self._has_all_frames = is_last

    def for_lm(self) -> Replay:
        frames = bytes(self._frames) if self._card.lm_reads_frames else b""
        return pb.Resume(done_frames=self.num_frames, frames=frames), self.texts

    def for_decoder(self) -> Replay:
        num_done = self.num_samples // self._card.samples_per_frame
        first = self._card.decoder.replay_from(num_done)
        resume = pb.Resume(done_frames=num_done, context_frames=num_done - first)
        return resume, self._frames_from(first)

    def save(self) -> journal_pb2.OpenSegment:
        frames = bytes(self._frames) if self._card.lm_reads_frames else b""
        return journal_pb2.OpenSegment(texts=self.texts, frames=frames, samples=self.num_samples)

    def restore(self, saved: journal_pb2.OpenSegment) -> None:
        self.texts, self.num_samples = list(saved.texts), saved.samples
        self._frames = bytearray(saved.frames)
        if not self._card.lm_reads_frames:  # The LM makes again those that the decoder needs.
            num_done = saved.samples // self._card.samples_per_frame
            self._first_frame = self._card.decoder.replay_from(num_done)

    def _frames_from(self, first: int) -> Iterator[pb.StreamInput]:
        width = self._card.frame_bytes
        size = max(1, MESSAGE_BYTES // width) * width
        for start in range((first - self._first_frame) * width, len(self._frames), size):
            yield pb.StreamInput(frames=bytes(self._frames[start : start + size]))
        if self._has_all_frames:
            yield pb.StreamInput(end=True)


class Journal:
    """The options, with the seed; where the text was cut, and why; and the open segment."""

    def __init__(self, card: ModelCard, options: speech_pb2.Options) -> None:
        self._card, self.options = card, options
        self.num_chars = 0
        self.cuts: list[journal_pb2.Cut] = []
        self.segment_samples: list[int] = []  # Of those that have been spoken.
        self.segment: SegmentJournal | None = None

    def add_cut(self, reason: journal_pb2.Cut.Reason.ValueType) -> None:
        """After the text so far. Cuts in a row share an entry, so the text's limit bounds them."""
        if self.cuts and (self.cuts[-1].at, self.cuts[-1].reason) == (self.num_chars, reason):
            self.cuts[-1].count += 1
        else:
            self.cuts.append(journal_pb2.Cut(at=self.num_chars, reason=reason, count=1))

    def open_segment(self) -> SegmentJournal:
        self.segment = SegmentJournal(self._card, len(self.segment_samples))
        return self.segment

    def close_segment(self) -> None:
        assert self.segment
        self.segment_samples.append(self.segment.num_samples)
        self.segment = None

    def to_bytes(self) -> bytes:
        return journal_pb2.Journal(
            options=self.options,
            version=self._card.version,
            chars=self.num_chars,
            cuts=self.cuts,
            segment_samples=self.segment_samples,
            open=self.segment.save() if self.segment else None,
        ).SerializeToString()

    @classmethod
    def from_bytes(cls, data: bytes, cards: Iterable[ModelCard]) -> Self:
        """Raises LookupError unless one of the cards is the very version that wrote it."""
        saved = journal_pb2.Journal.FromString(data)
        card = {(c.name, c.version): c for c in cards}[saved.options.model, saved.version]
        journal = cls(card, saved.options)
        journal.num_chars, journal.cuts = saved.chars, list(saved.cuts)
        journal.segment_samples = list(saved.segment_samples)
        if saved.HasField("open"):
            journal.open_segment().restore(saved.open)
        return journal
