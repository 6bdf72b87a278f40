"""Turns an utterance's samples into events, by way of the audio chain."""

from collections.abc import Iterable

from firstword.v1 import speech_pb2 as pb
from firstword.v1.journal_pb2 import AudioPlace
from serve_app.audio.chain import AudioChain, Restart, Step
from serve_app.audio.loudness import Leveller
from serve_app.audio.pcm import Samples
from serve_app.utterance.request import Request, codec_name
from serve_app.utterance.source import Segment
from serve_app.utterance.timings import TimedWord


class Packetizer:
    """After a resume, it leaves out the samples, words and flushes that the client has had."""

    def __init__(self, request: Request) -> None:
        self._request, self._rate = request, request.card.sample_rate
        resumed = request.resumption
        place, had = (
            (resumed.journal.audio, resumed.had) if resumed else (AudioPlace(), pb.Resume())
        )
        has_header = request.encoding == pb.ENCODING_WAV and had.sample
        rate, last_steps = request.sample_rate, list[Step]()
        last_steps += [Leveller(rate, request.loudness)] if request.loudness else []
        last_steps += [request.marker.step(rate)] if request.marker else []
        self._chain = AudioChain(
            codec_name(pb.ENCODING_PCM_S16LE if has_header else request.encoding),
            self._rate,
            rate,
            request.speed,
            request.gain,
            last_steps,
        )
        if resumed:
            restart = Restart(*(getattr(place, name) for name in Restart._fields))
            num_to_skip = restart.num_in % request.card.samples_per_frame
            self._chain.go_on_from(restart, num_to_skip, had.sample)
        self._had, self._checkpoint_sample = had, place.sample
        self._num_packets, self._num_words, self.num_flushes = had.packets, place.words, 0
        self._last_word_s = place.last_word_s
        self.audio_ms = self.resumed_ms = 1000 * self._chain.sent_s

    @property
    def has_reached_checkpoint(self) -> bool:
        return self._chain.num_out >= self._checkpoint_sample

    @property
    def is_short_of_client(self) -> bool:
        return self._chain.num_out < self._had.sample

    def save(self, place: AudioPlace) -> None:
        place.CopyFrom(AudioPlace(**self._chain.restart._asdict()))
        place.sample, place.words = self._chain.num_out, self._num_words
        place.last_word_s = self._last_word_s

    def started(self, request_id: str) -> pb.Event:
        request = self._request
        return pb.Event(
            started=pb.Started(
                request_id=request_id,
                model=request.card.name,
                version=request.card.version,
                voice=request.spec.voice,
                encoding=request.encoding,
                sample_rate=request.sample_rate,
                fallback=request.is_fallback,
            )
        )

    def begin(self, segment: Request) -> None:
        self._chain.begin_segment(segment.speed, segment.gain)

    def speech(self, samples: Samples, segment: Segment) -> tuple[pb.Event | None, pb.Event | None]:
        """The words that start in samples just taken from the segment, and their audio."""
        num_kept = self._chain.num_kept
        audio = self._event(self._chain.push(samples))
        num_kept = self._chain.num_kept - num_kept
        return self._words(segment, num_kept) if num_kept else None, audio

    def end_of(self, segment: Segment) -> tuple[pb.Event | None, pb.Event | None]:
        """The words that are left, and the audio that the chain has held back."""
        return self._words(segment, 0), self._event(self._chain.end_segment())

    def flushed(self) -> pb.Event | None:
        self.num_flushes += 1
        return pb.Event(flushed=pb.Flushed()) if self.num_flushes > self._had.flushes else None

    def pause(self, seconds: float) -> pb.Event | None:
        return self._event(self._chain.pause(seconds))

    def drain(self, is_end: bool) -> pb.Event | None:
        return self._event(self._chain.drain(is_end))

    def last(self) -> pb.Event:
        return pb.Event(audio=pb.Audio(sequence=self._num_packets, last=True))

    def place(self, words: Iterable[TimedWord], now_s: float) -> pb.Event | None:
        """`now_s` is where, on the words' clock, the samples given to the chain so far end."""
        placed = []
        for word in words:
            start_s, end_s = (
                self._chain.given_s + ((at_s or 0) - now_s) / self._chain.speed
                for at_s in (word.start_s, word.end_s)
            )
            start_s = max(start_s, self._last_word_s)
            self._last_word_s = end_s = max(start_s, end_s)
            times = {"start_ms": 1000 * start_s, "end_ms": 1000 * end_s}
            self._num_words += 1
            if self._num_words > self._had.words:
                placed.append(pb.Word(text=word.written, spoken=word.spoken, **times))
        return pb.Event(words=pb.Words(words=placed)) if placed else None

    def _words(self, segment: Segment, num_samples: int) -> pb.Event | None:
        if not segment.words:
            return None
        until_s = segment.taken_s
        return self.place(segment.words.take(until_s - num_samples / self._rate, until_s), until_s)

    def _event(self, data: bytes) -> pb.Event | None:
        if not data:
            return None
        event, sent_ms = pb.Event(), 1000 * self._chain.sent_s
        audio = event.audio  # Filled in place, which spares the data a copy.
        audio.sequence, audio.data = self._num_packets, data
        audio.duration_ms = sent_ms - self.audio_ms
        self._num_packets, self.audio_ms = self._num_packets + 1, sent_ms
        return event
