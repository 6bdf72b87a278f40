"""Turns an utterance's samples into Audio and Words events."""

from collections.abc import Iterable

import numpy as np

from firstword.v1 import speech_pb2 as pb
from serve_app.audio.encoder import Encoder
from serve_app.audio.pcm import Samples
from serve_app.audio.tempo import Tempo
from serve_app.utterance.request import Request, codec_name
from serve_app.utterance.timings import TimedWord


class Packetizer:
    def __init__(self, request: Request, source_rate: int) -> None:
        self._encoder = Encoder(codec_name(request.encoding), source_rate, request.sample_rate)
        self._tempo = Tempo(source_rate, request.speed)
        self._rate, self._speed, self._gain = source_rate, request.speed, request.gain
        self._num_packets = 0
        self._given_s = 0.0  # In the listener's time. The audio sent may lag it.
        self._last_word_s = 0.0
        self.audio_ms = 0.0

    def pack(self, samples: Samples) -> pb.Event | None:
        self._given_s += len(samples) / self._rate / self._speed
        return self._event(self._encode(self._tempo.push(samples)))

    def pause(self, seconds: float) -> pb.Event | None:
        silence = np.zeros(round(seconds * self._rate), np.float32)
        self._given_s += len(silence) / self._rate
        return self._event(self._encode(np.concatenate([self._tempo.drain(), silence])))

    def drain(self, is_end: bool) -> pb.Event | None:
        data = self._encode(self._tempo.drain())
        return self._event(data + (self._encoder.finish() if is_end else self._encoder.drain()))

    def last(self) -> pb.Event:
        return pb.Event(audio=pb.Audio(sequence=self._num_packets, last=True))

    def place(self, words: Iterable[TimedWord], next_sample_s: float) -> pb.Event | None:
        """`next_sample_s` is where, on the words' clock, the next samples to be packed begin."""
        placed = []
        for word in words:
            start_s, end_s = (
                self._given_s
                + self._encoder.padding_s
                + ((at_s or 0) - next_sample_s) / self._speed
                for at_s in (word.start_s, word.end_s)
            )
            start_s = max(start_s, self._last_word_s)
            self._last_word_s = end_s = max(start_s, end_s)
            times = {"start_ms": 1000 * start_s, "end_ms": 1000 * end_s}
            placed.append(pb.Word(text=word.written, spoken=word.spoken, **times))
        return pb.Event(words=pb.Words(words=placed)) if placed else None

    def _encode(self, samples: Samples) -> bytes:
        if not len(samples):
            return b""
        return self._encoder.encode(samples if self._gain == 1 else samples * self._gain)

    def _event(self, data: bytes) -> pb.Event | None:
        if not data:
            return None
        duration_s = self._encoder.sent_s - self.audio_ms / 1000
        audio = pb.Audio(sequence=self._num_packets, data=data, duration_ms=1000 * duration_s)
        self._num_packets += 1
        self.audio_ms = 1000 * self._encoder.sent_s
        return pb.Event(audio=audio)
