"""What the client keeps, to go on with an utterance whose router is lost."""

import math
import random
import time

import grpc

from firstword.v1 import speech_pb2 as pb

FINAL_TRAILER = "firstword-final"
_LOST = ("UNAVAILABLE", "CANCELLED", "INTERNAL", "UNKNOWN")  # The last two come from proxies.
_JOINED_CHARS = 250  # Within the smallest limit that a server can set on a message.
_LEAST_DELAY_S, _MOST_DELAY_S = 0.02, 1


def is_lost(error: grpc.RpcError) -> bool:
    """Whether the router went away, as against ending the call."""
    is_final = any(item.key == FINAL_TRAILER for item in error.trailing_metadata() or ())
    return error.code().name in _LOST and not is_final and error.details() != "Channel closed!"


class Progress:
    """All that has been sent, and a count of what has come back."""

    def __init__(self, start: pb.Options | None) -> None:
        self._start, self._sent = start, list[pb.StreamRequest]()
        self._had, self._rate = pb.Resume(), 0
        self._has_last = False
        self.num_resumes = 0

    @property
    def has_checkpoint(self) -> bool:
        return bool(self._had.checkpoint)

    @property
    def has_audio(self) -> bool:
        return self._had.packets > 0

    @property
    def audio_ms(self) -> float:
        return 1000 * self._had.sample / self._rate if self._rate else 0

    def note_sent(self, request: pb.StreamRequest) -> None:
        last = self._sent[-1].text if self._sent else ""
        if last and request.HasField("text") and len(last) + len(request.text) <= _JOINED_CHARS:
            self._sent[-1] = pb.StreamRequest(text=last + request.text)
        elif not request.HasField("playback"):
            self._sent.append(request)

    def note_received(self, event: pb.Event) -> bool:
        """Takes its checkpoint out. False if the caller has had such an event already."""
        had = self._had
        if event.HasField("checkpoint"):
            had.checkpoint = event.checkpoint
            event.ClearField("checkpoint")
        match event.WhichOneof("kind"):
            case "audio" if event.audio.last:
                is_new, self._has_last = not self._has_last, True
                return is_new
            case "audio":
                had.packets += 1
                had.sample += round(event.audio.duration_ms * self._rate / 1000)
            case "started":
                is_new, self._rate = not self._rate, event.started.sample_rate
                self.num_resumes += not is_new
                return is_new
            case "words":
                had.words += len(event.words.words)
            case "flushed":
                had.flushes += 1
        return True

    def requests(self) -> list[pb.StreamRequest]:
        """What a new call begins with."""
        if self.has_checkpoint:
            return [pb.StreamRequest(resume=self._had), *self._sent]
        return [pb.StreamRequest(start=self._start), *self._sent]


class Outage:
    """Tries come quickly at first, since the listener's buffer is running out."""

    def __init__(self, patience_s: float) -> None:
        self._patience_s = patience_s
        self._began_at: float | None = None
        self._answered_at = math.inf

    def note_answer(self) -> None:
        """A call that then lasts ends the outage, even if it has nothing to say."""
        self._answered_at = time.monotonic()

    def end(self) -> None:
        self._began_at = None

    def next_delay_s(self) -> float | None:
        """None to give up."""
        now, answered_at, self._answered_at = time.monotonic(), self._answered_at, math.inf
        if self._began_at is None or now - answered_at > self._patience_s:
            self._began_at = now
            return 0 if self._patience_s else None
        lasted_s = now - self._began_at
        delay_s = min(max(lasted_s / 4, _LEAST_DELAY_S), _MOST_DELAY_S) * random.uniform(0.75, 1)
        return delay_s if lasted_s < self._patience_s else None
