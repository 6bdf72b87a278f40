"""Where the time to the first packet went. The client is told, in `Done`."""

import time
from collections.abc import Mapping

from firstword.v1 import speech_pb2 as pb
from firstword.v1.stages_pb2 import StageTiming
from serve_app.config import Stage
from serve_app.utterance.messages import FirstPacketMade

_TEXT_WAS_WAITING_S = 0.005  # See `_was_text_waiting`.


class FirstPacketClock:
    def __init__(self, called_at: float, admitted_at: float) -> None:
        self._called_at, self._admitted_at = called_at, admitted_at
        self._text_at = self._enough_at = self._opened_at = 0.0
        self.parts: pb.FirstPacket | None = None

    @property
    def served_s(self) -> float | None:
        return served_s(self.parts) if self.parts else None

    @property
    def _was_text_waiting(self) -> bool:
        """Text is read only after admission. A router that was slow to admit is slow to read."""
        admit_s = self._admitted_at - self._called_at
        return self._text_at - self._admitted_at < max(_TEXT_WAS_WAITING_S, admit_s)

    def waited_s(self, now: float) -> float:
        """With no first packet yet: how long ago there was enough text for one."""
        return now - self._opened_at if self._opened_at and not self.parts else 0

    def text_came(self, now: float) -> None:
        self._text_at = self._text_at or now

    def text_is_enough(self) -> None:
        self._enough_at = self._enough_at or time.monotonic()

    def segment_opened(self) -> None:
        self._opened_at = self._opened_at or time.monotonic()

    def stop(
        self, timing: Mapping[Stage, StageTiming], held_s: float, encoded_from: float
    ) -> FirstPacketMade:
        lm, decoder, text_at = timing["lm"], timing["decoder"], self._text_at
        admit_s = text_at - self._called_at if self._was_text_waiting else 0
        turn_s = self._opened_at - self._enough_at
        parts = {
            "text_ms": 1000 * (self._enough_at - text_at) + lm.input_wait_ms,
            "queue_ms": 1000 * (admit_s + turn_s + held_s) + lm.queue_ms + decoder.queue_ms,
            "lm_ms": lm.compute_ms + decoder.input_wait_ms,
            "decode_ms": decoder.compute_ms,
        }
        rest_ms = 1000 * (time.monotonic() - text_at + admit_s) - sum(parts.values())
        self.parts = pb.FirstPacket(**parts, transport_ms=max(0, rest_ms))
        return FirstPacketMade(self.parts, text_at, (self._enough_at, turn_s), held_s, encoded_from)


def served_s(parts: pb.FirstPacket) -> float:
    """Without the wait for text, which is the client's."""
    return (parts.queue_ms + parts.lm_ms + parts.decode_ms + parts.transport_ms) / 1000
