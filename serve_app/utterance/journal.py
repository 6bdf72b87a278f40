"""What an open segment has been given and has made. Any replica can be brought up from it."""

from collections.abc import Iterator

from firstword.v1 import stages_pb2 as pb
from serve_app.models.base import ModelCard
from serve_app.stages.wire import MESSAGE_BYTES


class Journal:
    def __init__(self, card: ModelCard) -> None:
        self._card = card
        self._frames = bytearray()
        self._has_all_frames = False
        self.texts: list[pb.StreamInput] = []  # As they were sent: a model's layout may follow it.
        self.num_samples = 0

    @property
    def num_frames(self) -> int:
        return len(self._frames) // self._card.frame_bytes

    def add_frames(self, frames: bytes, is_last: bool) -> None:
        self._frames += frames
        self._has_all_frames = is_last

    def for_lm(self) -> tuple[pb.Resume, list[pb.StreamInput]]:
        frames = bytes(self._frames) if self._card.lm_reads_frames else b""
        return pb.Resume(done_frames=self.num_frames, frames=frames), self.texts

    def for_decoder(self) -> tuple[pb.Resume, Iterator[pb.StreamInput]]:
        num_done = self.num_samples // self._card.samples_per_frame
        reach = self._card.decoder_context_frames
        num_context = num_done if reach is None else min(reach, num_done)
        resume = pb.Resume(done_frames=num_done, context_frames=num_context)
        return resume, self._frames_from(num_done - num_context)

    def _frames_from(self, first: int) -> Iterator[pb.StreamInput]:
        width = self._card.frame_bytes
        size = max(1, MESSAGE_BYTES // width) * width
        for start in range(first * width, len(self._frames), size):
            yield pb.StreamInput(frames=bytes(self._frames[start : start + size]))
        if self._has_all_frames:
            yield pb.StreamInput(end=True)
