"""Turns an utterance's samples into Audio events, and follows its listener's playback."""

from firstword.v1 import speech_pb2 as pb
from serve_app.audio.pcm import PcmEncoder, Samples
from serve_app.router.options import Request


class Packetizer:
    def __init__(self, request: Request, source_rate: int) -> None:
        as_float = request.encoding == pb.ENCODING_PCM_F32LE
        self._encoder = PcmEncoder(source_rate, request.sample_rate, as_float)
        self._num_packets = 0
        self.runs_dry_at = 0.0
        self.audio_ms = 0.0

    def pack(self, samples: Samples, now: float) -> pb.Event | None:
        return self._event(self._encoder.encode(samples), now)

    def drain(self, now: float) -> pb.Event | None:
        return self._event(self._encoder.drain(), now)

    def last(self) -> pb.Event:
        return pb.Event(audio=pb.Audio(sequence=self._num_packets, last=True))

    def buffered_s(self, now: float) -> float:
        """As the client last reported, or else as if it plays each packet when it can."""
        return max(0.0, self.runs_dry_at - now)

    def report_buffered(self, buffered_s: float, now: float) -> None:
        self.runs_dry_at = now + buffered_s

    def _event(self, data: bytes, now: float) -> pb.Event | None:
        if not data:
            return None
        duration_s = len(data) / self._encoder.bytes_per_second
        audio = pb.Audio(sequence=self._num_packets, data=data, duration_ms=1000 * duration_s)
        self._num_packets += 1
        self.runs_dry_at = max(self.runs_dry_at, now) + duration_s
        self.audio_ms += 1000 * duration_s
        return pb.Event(audio=audio)
