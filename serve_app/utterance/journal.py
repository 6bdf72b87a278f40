"""All that an utterance depends on, beside its text.

A router replays it into another stage replica. A client, which holds it as a checkpoint, replays it
into another router.
"""

import secrets
from collections.abc import Iterable, Iterator

from firstword.v1 import journal_pb2
from firstword.v1 import stages_pb2 as pb
from serve_app.models.base import LeadIn, ModelCard
from serve_app.stages.wire import MESSAGE_BYTES
from serve_app.utterance.lead_in import RecentSpeech

# Where a replica is to go on from, and the input that brings it there.
Replay = tuple[pb.Takeover, Iterable[pb.StreamInput]]


class SegmentJournal:
    """What the open segment has been given, and has made."""

    def __init__(self, card: ModelCard, number: int = 0, lead_in: LeadIn | None = None) -> None:
        self._card, self.number, self.lead_in = card, number, lead_in
        self._first_frame = 0  # Of those that it holds.
        self._frames = bytearray()
        self._has_all_frames = False
        self.texts: list[pb.StreamInput] = []
        self.num_samples = self.num_mute_frames = 0
        self.restored = journal_pb2.OpenSegment()

    @property
    def num_frames(self) -> int:
        return self._first_frame + len(self._frames) // self._card.frame_bytes

    @property
    def num_due_samples(self) -> int:
        """What the frames so far come to."""
        return (self.num_frames - self.num_mute_frames) * self._card.samples_per_frame

    @property
    def text(self) -> str:
        return "".join(chunk.text for text in self.texts for chunk in text.chunks)

    @property
    def frames(self) -> bytes:
        """All of them, if the LM reads its own."""
        return bytes(self._frames)

    @property
    def decoder_lead_in(self) -> bytes:
        """What the decoder hears before the first frame."""
        size = self._card.decoder.lead_in_frames * self._card.frame_bytes
        return self.lead_in.frames[-size:] if self.lead_in and size else b""

    def add_frames(self, frames: bytes, is_last: bool) -> None:
        card = self._card
        self._frames += frames
        self.num_mute_frames += len(frames) // card.frame_bytes - card.count_audible(frames)
        self._has_all_frames = is_last

    def for_lm(self) -> Replay:
        frames = self.frames if self._card.lm_reads_frames else b""
        return pb.Takeover(done_frames=self.num_frames, frames=frames), self.texts

    def for_decoder(self) -> Replay:
        num_done = self.num_samples // self._card.samples_per_frame
        first = self._card.decoder.replay_from(num_done)
        lead_in = b"" if first else self.decoder_lead_in
        num_context_frames = len(lead_in) // self._card.frame_bytes + num_done - first
        resume = pb.Takeover(done_frames=num_done, context_frames=num_context_frames)
        return resume, self._frames_from(first, lead_in)

    def save(self, saved: journal_pb2.OpenSegment) -> None:
        saved.early_chunks = sum(len(text.chunks) for text in self.texts if not text.end)
        if self._card.lm_reads_frames:
            # The LM makes the very last one again, and says with it how the segment ended.
            saved.frames = bytes(
                self._frames[: len(self._frames) - self._has_all_frames * self._card.frame_bytes]
            )

    def restore(self, saved: journal_pb2.OpenSegment, num_samples: int) -> None:
        """To go on from the frame that holds that sample."""
        num_done = num_samples // self._card.samples_per_frame
        self.restored, self.num_samples = saved, num_done * self._card.samples_per_frame
        self.add_frames(saved.frames, is_last=False)
        if not self._card.lm_reads_frames:  # The LM makes again those that the decoder needs.
            self._first_frame = self._card.decoder.replay_from(num_done)

    def _frames_from(self, first: int, lead_in: bytes) -> Iterator[pb.StreamInput]:
        if lead_in and self._frames:  # Or else it goes with the first of them.
            yield pb.StreamInput(frames=lead_in)
        width = self._card.frame_bytes
        size = max(1, MESSAGE_BYTES // width) * width
        for start in range((first - self._first_frame) * width, len(self._frames), size):
            yield pb.StreamInput(frames=bytes(self._frames[start : start + size]))
        if self._has_all_frames:
            yield pb.StreamInput(end=True)


class Journal:
    """The text's place, which the text queue keeps, and the segments."""

    def __init__(
        self, card: ModelCard, restored: journal_pb2.Journal | None = None, leads_in: bool = True
    ) -> None:
        self._card = card
        self.restored = restored or journal_pb2.Journal()
        self.id = self.restored.id or secrets.randbits(64)
        self.text = journal_pb2.TextPlace()
        self.num_segments = self.restored.segments  # Those that have been spoken.
        self.num_failovers, self.is_truncated = self.restored.failovers, self.restored.is_truncated
        self.segment: SegmentJournal | None = None
        self.is_reopening = self.restored.HasField("open")  # Until that segment is open again.
        self.recent = RecentSpeech(card, leads_in, self.restored.lead_in)

    def open_segment(self, is_whole: bool) -> SegmentJournal:
        """`is_whole` if all its text is there. One that reopens keeps the lead-in that it had."""
        if not (self.is_reopening or (is_whole and self.recent.is_kept)):
            self.recent.clear()
        self.segment = SegmentJournal(self._card, self.num_segments, self.recent.lead_in)
        if self.is_reopening:
            self.segment.restore(self.restored.open, self.restored.audio.num_in)
            self.is_reopening = False
        return self.segment

    def close_segment(self, is_truncated: bool) -> None:
        if self.segment and self.recent.is_kept and not is_truncated:
            self.recent.add(self.segment.text, self.segment.frames)
        else:
            self.recent.clear()
        self.segment, self.num_segments = None, self.num_segments + 1
        self.is_truncated |= is_truncated

    def save(self) -> journal_pb2.Journal:
        saved = journal_pb2.Journal(text=self.text, segments=self.num_segments)
        saved.failovers, saved.is_truncated = self.num_failovers, self.is_truncated
        saved.lead_in.extend(self.recent.frames)
        if self.segment:
            self.segment.save(saved.open)
        return saved
