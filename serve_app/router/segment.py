"""One generation of the model: text to an LM replica, its frames to a decoder, samples back."""

from collections import deque
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from firstword.v1 import stages_pb2 as pb
from serve_app.audio.fade import fade_out
from serve_app.audio.pcm import Samples
from serve_app.errors import RequestError, Status
from serve_app.models.base import ModelCard, StreamSpec
from serve_app.router.link import Link
from serve_app.text.chunker import Chunk


class Segment:
    """The LM may run `window_s` ahead of what the client has taken, which bounds every queue."""

    def __init__(
        self,
        card: ModelCard,
        spec: StreamSpec,
        lm: Link,
        decoder: Link,
        *,
        window_s: float,
        heard_s: float,
        on_progress: Callable[[], None],
        on_failure: Callable[[RequestError], None],
    ) -> None:
        self._card = card
        self._on_progress, self._on_failure = on_progress, on_failure
        self._window = self._frame_limit = round(window_s / card.frame_s)
        self._packets: deque[bytes] = deque()
        self._num_frames = 0
        self._num_samples_taken = 0
        self._is_decoded = False
        self.is_truncated = False
        self.lm_timing = self.decoder_timing = pb.StageTiming()

        request: dict[str, Any] = asdict(spec) | {"heard_s": heard_s}
        lm_request = pb.OpenStream(**request, frame_limit=self._frame_limit)
        self._lm, self._lm_stream = lm, lm.open(lm_request, self._on_frames)
        self._decoder = decoder
        self._decoder_stream = decoder.open(pb.OpenStream(**request), self._on_samples)

    @property
    def is_finished(self) -> bool:
        return self._is_decoded and not self._packets

    def send_text(self, chunks: list[Chunk], end: bool) -> None:
        message = pb.StreamInput(end=end)
        for chunk in chunks:
            message.chunks.add(
                text=chunk.text, lookahead=chunk.lookahead, ends_sentence=chunk.ends_sentence
            )
        self._lm.send(pb.Command(stream=self._lm_stream, input=message))

    def take_samples(self) -> Samples | None:
        if not self._packets:
            return None
        samples = np.frombuffer(self._packets.popleft(), np.float32)
        hop = self._card.samples_per_frame
        if self.is_truncated:
            samples = fade_out(samples, self._num_samples_taken, self._num_frames * hop, hop)
        self._num_samples_taken += len(samples)
        frame_limit = self._num_samples_taken // hop + self._window
        if frame_limit - self._frame_limit >= self._window / 4:
            self._frame_limit = frame_limit
            self._lm.send(pb.Command(stream=self._lm_stream, frame_limit=frame_limit))
        return samples

    def report_buffered(self, buffered_s: float) -> None:
        heard_s = self._num_samples_taken / self._card.sample_rate - buffered_s
        self._lm.send(pb.Command(stream=self._lm_stream, heard_s=heard_s))
        self._decoder.send(pb.Command(stream=self._decoder_stream, heard_s=heard_s))

    def cancel(self) -> None:
        self._lm.cancel(self._lm_stream)
        self._decoder.cancel(self._decoder_stream)
        self._packets.clear()

    def _on_frames(self, output: pb.StreamOutput) -> None:
        if self._has_failed(output):
            return
        if output.HasField("timing"):
            self.lm_timing = output.timing
        frames = output.data
        self._num_frames += len(frames) // self._card.frame_bytes
        self.is_truncated = output.truncated
        message = pb.StreamInput(frames=frames, end=output.finished)
        self._decoder.send(pb.Command(stream=self._decoder_stream, input=message))

    def _on_samples(self, output: pb.StreamOutput) -> None:
        if self._has_failed(output):
            return
        if output.HasField("timing"):
            self.decoder_timing = output.timing
        if samples := output.data:
            self._packets.append(samples)
        self._is_decoded = output.finished
        self._on_progress()

    def _has_failed(self, output: pb.StreamOutput) -> bool:
        if not output.HasField("failure"):
            return False
        self._on_failure(RequestError(Status(output.failure.status), output.failure.message))
        return True
