"""One utterance: text in, events out. Every door translates onto this.

All that happens to it is a message to `post`. `_take` files the message with the part that it
concerns, and `_decide` then does whatever has become possible:

    TextQueue --chunks--> Segment --samples--> Packetizer --events--> the door
                                   when Playback allows
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from enum import Enum, auto
from functools import partial

from firstword.v1 import speech_pb2 as pb
from serve_app.config import Settings
from serve_app.errors import RequestError, Status, as_request_error, invalid, report_bug
from serve_app.telemetry.metrics import metrics
from serve_app.text.tags import Pause
from serve_app.text.words import NOTHING_TO_SAY
from serve_app.timers import Alarm
from serve_app.utterance import messages as m
from serve_app.utterance.checkpoints import Checkpoints
from serve_app.utterance.first_packet import FirstPacketClock
from serve_app.utterance.journal import Journal
from serve_app.utterance.packets import Packetizer
from serve_app.utterance.playback import Playback
from serve_app.utterance.request import Call, Request
from serve_app.utterance.source import Segment, Source, StageFault
from serve_app.utterance.text_queue import Flushes, SegmentText, TextQueue

_REASONS = {
    "completed": pb.Done.REASON_COMPLETED,
    "truncated": pb.Done.REASON_TRUNCATED,
    "cancelled": pb.Done.REASON_CANCELLED,
}

_REST_AFTER_S = 2  # Beyond the idle time, with no audio taken, it gives its room up.
_PROMISED_TEXT_S = 0.25  # A call that says that it has its text gets room for this long.


class Phase(Enum):
    BETWEEN_SEGMENTS = auto()  # Where it starts. It waits for text, or says a pause or a flush.
    SPEAKING = auto()  # A segment is open.
    PARKED = auto()  # The same, but the client stopped reading, and the stages have dropped it.
    ENDED = auto()  # It holds nothing, and ignores every message.


class Utterance:
    """Its input methods never wait or raise. Whoever reads `events` must `close` it afterwards."""

    def __init__(
        self,
        call: Call,
        request: Request,
        source: Source,
        playback: Playback,
        settings: Settings,
        observers: Sequence[m.Observer],
    ) -> None:
        now = time.monotonic()
        self.call, self.request = call, request
        restored = request.resumption.journal if request.resumption else None
        self.journal = Journal(request.card, restored, settings.text.lead_in)
        self._source, self._playback, self._observers = source, playback, observers
        self.chunker = source.chunker
        self._text = TextQueue(request, settings.text, self.chunker, self.journal, now)
        self._packets = Packetizer(request)
        self._clock = FirstPacketClock(call.made_at, now)
        playback.resumed_at(self._packets.resumed_ms / 1000)
        self._started = self._packets.started(call.id)
        self._checkpoints: Checkpoints | None = None
        if call.sign and request.options.checkpoints:
            self._checkpoints = Checkpoints(request, self.journal, self._packets, call.sign)
            if not request.resumption:
                self._checkpoints.update(None)
                self._checkpoints.attach(self._started)

        self._phase = Phase.BETWEEN_SEGMENTS
        self._segment: Segment  # While speaking.
        self._inbox: deque[m.Message] = deque()
        self._events: deque[pb.Event] = deque()
        self._reader: asyncio.Future[None] | None = None  # The door, while it waits for an event.
        self._alarm = Alarm(partial(self.post, m.Tick()))

        self._timeout_s, self._active_at = settings.stream.timeout_s, now
        self._rest_after_s = settings.text.idle_ms / 1000 + _REST_AFTER_S
        self._rests_at = now + _PROMISED_TEXT_S  # Infinite while it has no room to give up.
        # After a resume the first words are old ones, and there may be nothing new to say.
        self._has_words = bool(request.resumption and request.resumption.has_begun)
        self._is_in_line = self._reads_in_bursts = False
        self._if_empty_s: float | None = None
        self._error: RequestError | None = None
        self._alarm.set(min(self._text.wake_at, self._rests_at, now + self._timeout_s))

    # For doors.

    @property
    def is_finalized(self) -> bool:
        return self._text.is_finalized

    @property
    def first_packet(self) -> pb.FirstPacket | None:
        return self._clock.parts

    @property
    def is_working(self) -> bool:
        """Whether it speaks or soon will, and does not just wait for its client."""
        return self._phase is Phase.SPEAKING or self._rests_at < math.inf

    def push_text(self, text: str) -> None:
        self.post(m.Text(text))

    def flush(self) -> None:
        self.post(m.Flush())

    def finalize(self, if_empty_s: float | None = None) -> None:
        """With nothing to say it fails, unless `if_empty_s` gives the silence to answer with."""
        self.post(m.Finalize(if_empty_s))

    def limit_idle_time(self, delay_s: float) -> None:
        self.post(m.IdleLimit(delay_s))

    def report_playback(self, buffered_ms: int) -> None:
        self.post(m.PlaybackReport(buffered_ms / 1000))

    def fail(self, error: RequestError) -> None:
        self.post(m.Stop(error))

    def cancel(self) -> None:
        """Frees the stages' state at once, whether or not anyone is still reading."""
        self.post(m.Stop(None))

    close = cancel

    async def events(self) -> AsyncIterator[pb.Event]:
        """Raises RequestError on failure. Speech is made only as fast as this is read."""
        if not self._error:
            yield self._started
        while self._events or self._phase is not Phase.ENDED:
            if self._events:
                yield self._events.popleft()
                continue
            self._reader = reader = asyncio.get_running_loop().create_future()
            self.post(m.Read())
            # Even if an event is there at once: a run of pauses would hold the event loop.
            await (asyncio.sleep(0) if reader.done() else reader)
        if self._error:
            raise self._error

    # The inbox.

    def post(self, message: m.Message) -> None:
        """An exception, from anywhere below this, ends this utterance and goes no further."""
        self._inbox.append(message)
        if len(self._inbox) > 1:
            return  # It was posted while another is being handled, and comes next.
        while self._inbox:
            try:
                now = time.monotonic()
                if self._phase is not Phase.ENDED:
                    self._take(self._inbox[0], now)
                if self._phase is not Phase.ENDED:
                    self._decide(now)
            except Exception as error:
                self._end(_outcome_of(failure := as_request_error(error)), failure)
            finally:
                self._inbox.popleft()
        if self._reader and (self._events or self._phase is Phase.ENDED):
            reader, self._reader = self._reader, None
            if not reader.cancelled():
                reader.set_result(None)

    def _take(self, message: m.Message, now: float) -> None:
        match message:
            case m.StageOutput() | m.Moved():
                if not self._segment.has_samples:  # The wait so far was for the stages.
                    self._rests_at = max(self._rests_at, now + self._rest_after_s)
                self._segment.take(message, now)
            case m.Read():
                self._active_at = now
                self._playback.asked_for_more(now)
            case m.Text():
                self._text.add(message.text, now)
                if message.text:
                    self._active_at = now
                    self._clock.text_came(now)
                    self._tell(message)
                if not self._has_words and self._text.has_had_words:
                    self._has_words = True
                    self._take_turn(now)  # While the rest of the first chunk is on its way.
            case m.Flush():
                self._text.flush()
                self._tell(message)
            case m.Finalize() if not self._text.is_finalized:
                self._text.finalize()
                self._if_empty_s = message.if_empty_s
                self._tell(message)
            case m.IdleLimit():
                self._text.limit_idle_time(message.delay_s, now)
            case m.PlaybackReport():
                self._playback.report(message.buffered_s, now)
                if self._phase is Phase.SPEAKING:
                    self._segment.report_playback(now)
            case m.WaitedForText():
                self._playback.waited_for_text(message.seconds, now)
                self._tell(message)
            case m.FailedOver():
                self.journal.num_failovers += 1
                self._tell(message)
            case m.TurnCame():
                self._take_turn(now)
            case m.Stop():
                self._end(_outcome_of(message.error), message.error)

    # What follows.

    def _decide(self, now: float) -> None:
        """Does all that can be done now, and sets the alarm for when there may be more."""
        if self._is_in_line and self._is_door_waiting:
            self._active_at = now
        times_out_at, wake_at = self._active_at + self._timeout_s, math.inf
        if now >= times_out_at:
            metrics.count("timeouts", int(not self.call.is_shadow), kind="client")
            message = f"no text came and no audio was read for {self._timeout_s:g} s"
            raise RequestError(Status.DEADLINE_EXCEEDED, message)
        self._text.advance(now)
        if self._text.is_catching_up:
            self._packets.num_flushes = self._text.catch_up(self.journal.is_reopening)
        if self._checkpoints and not self._text.is_catching_up:
            self._checkpoints.update(self._segment.words if self.journal.segment else None)
        if self._phase in (Phase.SPEAKING, Phase.PARKED):
            wake_at = self._speak(now)
        if self._phase is Phase.BETWEEN_SEGMENTS and not self._text.is_catching_up:
            wake_at = self._begin_next(now)
        if self._phase is not Phase.ENDED:
            rests_at = self._rest_if_due(now)
            self._alarm.set(min(wake_at, rests_at, self._text.wake_at, times_out_at))

    def _take_turn(self, now: float) -> bool:
        has_turn = self._source.take_turn(self.post)
        self._is_in_line = not has_turn
        self._rests_at = now + self._rest_after_s if has_turn else math.inf
        return has_turn

    def _rest_if_due(self, now: float) -> float:
        """Gives its room up while it waits for the client. Returns when to look again."""
        if now < self._rests_at:
            return self._rests_at
        if self._phase is Phase.SPEAKING:
            if not self._segment.has_samples:
                return math.inf  # It is the stages that it waits for.
            self._segment.park()
            self._phase = Phase.PARKED
        self._source.rest()
        self._rests_at = math.inf
        return math.inf

    def _speak(self, now: float) -> float:
        """Text to the segment, and its samples to the door. Returns when to look again."""
        segment = self._segment
        if news := self._text.take_news():
            segment.send_text(news.chunks, news.is_closed)
            self._tell(m.TextSent(news.chunks))
        if self._phase is Phase.PARKED and self._is_door_waiting:
            if (until := self._playback.too_far_ahead_until) > now:
                return until
            if self._take_turn(now):
                self._phase, self._reads_in_bursts = Phase.SPEAKING, True
                segment.unpark(now)
        wake_at = segment.advance(now)
        while segment.has_samples and self._is_door_waiting:
            until = self._playback.holds_until(now, segment.decoded_s, segment.is_decoded)
            if until > now:
                return min(wake_at, until)
            self._pack(segment, now)
        if segment.is_decoded and not segment.has_samples:
            for event in self._packets.end_of(segment):
                self._send(event)
            segment.close()
            self._phase = Phase.BETWEEN_SEGMENTS
            self.journal.close_segment(segment.is_truncated)
            self._text.pop(now)
        return wake_at

    def _begin_next(self, now: float) -> float:
        """Turns to the head of the text. Returns when to look again."""
        head = self._text.head
        if isinstance(head, SegmentText):
            if (opens_at := self._text.opens_at(now)) > now:
                return opens_at
            self._clock.text_is_enough()
            if not self._take_turn(now):
                return math.inf
            if self.journal.num_segments > self.journal.restored.segments:
                self.post(m.WaitedForText(now - self._text.spoken_at))
            self._clock.segment_opened()
            self._packets.begin(request := self.request.spoken_with(head.prosody))
            journal = self.journal.open_segment(is_whole=head.is_closed)
            self._segment = self._source.open(request, journal, self.post, now)
            self._phase = Phase.SPEAKING
            return self._speak(now)
        if self._text.is_behind or not self._is_door_waiting:
            return math.inf
        if isinstance(head, Pause):
            # No audio goes out while the call could still be refused.
            if not (self._playback.has_begun or self._take_turn(now)):
                return math.inf
            self._send(self._packets.pause(head.seconds))
            self._source.note_audio(self._playback.lead_s(now))
            self._text.pop(now)
            return math.inf if self._events else now
        is_end = head is None and self._text.is_finalized
        if is_end and self._text.was_empty and not self._playback.has_begun:
            if self._if_empty_s is None:
                raise invalid(NOTHING_TO_SAY)
            self._send(self._packets.pause(self._if_empty_s))
        # No speech follows at once, so the listener gets what the audio chain holds.
        self._send(self._packets.drain(is_end))
        if isinstance(head, Flushes):
            self._send(self._packets.flushed())
            self._text.pop(now)
            return math.inf if self._events else now
        if is_end and not self._events:  # The door has written them all.
            if self._packets.is_short_of_client:
                raise invalid("the sample to resume at is past the end of the utterance")
            self._end("truncated" if self.journal.is_truncated else "completed")
        return math.inf

    def _pack(self, segment: Segment, now: float) -> None:
        samples = segment.take_samples()
        self._tell(m.SamplesMade(samples))
        words, audio = self._packets.speech(samples, segment)
        if audio and self._clock.parts:
            waited_s = self._playback.waited_s(now)
            if gap := self._playback.count_gap(now):
                path = segment.path_of(len(samples))
                self._tell(m.Underrun(*gap, now - waited_s, path, time.monotonic()))
            self._tell(m.PacketMade(waited_s))
        elif audio:
            self._tell(self._clock.stop(segment.timing, self._playback.held_s, now))
        self._send(words)
        self._send(audio)
        self._source.note_audio(lead_s := self._playback.lead_s(now))
        if self._phase is Phase.SPEAKING:
            # Flow control lets one who reads as it plays take many seconds at a time.
            self._rests_at = now + self._rest_after_s + lead_s * self._reads_in_bursts

    def _end(self, outcome: m.Outcome, error: RequestError | None = None) -> None:
        """Each step of the tidying up runs, even if one before it raises."""
        was_speaking = self._phase in (Phase.SPEAKING, Phase.PARKED)
        self._phase, self._error = Phase.ENDED, error
        self._alarm.cancel()
        if error:  # After a cancel, those that are numbered and counted must still go.
            self._events.clear()
        clock, audio_ms, now = self._clock, self._packets.audio_ms, time.monotonic()
        faults = self._source.num_faults
        own_ms = audio_ms - self._packets.resumed_ms
        ended = m.Ended(outcome, error, own_ms, faults, clock.served_s, clock.waited_s(now))
        steps: list[Callable[[], None]] = [self._segment.close] if was_speaking else []
        steps.append(partial(self._source.close, self._playback.unheard_s(now) * ended.was_spoken))
        steps += [] if error else [partial(self._send_done, outcome)]
        for step in steps:
            try:
                step()
            except Exception as bug:
                report_bug(bug, "ending an utterance")
        self._tell(ended)

    def _send_done(self, outcome: m.Outcome) -> None:
        done = pb.Done(
            reason=_REASONS[outcome],
            audio_ms=self._packets.audio_ms,
            first_packet=self._clock.parts,
            failovers=self.journal.num_failovers,
        )
        self._events += [self._packets.last(), pb.Event(done=done)]

    @property
    def _is_door_waiting(self) -> bool:
        return self._reader is not None and not self._events

    def _send(self, event: pb.Event | None) -> None:
        if event:
            if self._checkpoints:
                self._checkpoints.attach(event)
            self._events.append(event)
            if duration_ms := event.audio.duration_ms:
                self._playback.sent(duration_ms / 1000, time.monotonic())

    def _tell(self, news: m.News) -> None:
        for observer in self._observers:
            try:
                observer(news)
            except Exception as bug:
                report_bug(bug, "observing an utterance")


def _outcome_of(error: RequestError | None) -> m.Outcome:
    if error is None:
        return "cancelled"
    is_ours = isinstance(error, StageFault) or error.status is Status.INTERNAL
    return "failed" if is_ours else "rejected"
