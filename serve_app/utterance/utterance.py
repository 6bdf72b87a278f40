"""One utterance: text in, events out. Every front door translates onto this."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Callable

from firstword.v1 import speech_pb2 as pb
from serve_app.audio.pcm import Samples
from serve_app.audio.trim import Trimmer
from serve_app.config import Settings
from serve_app.errors import OUR_FAULTS, RequestError, Status, invalid
from serve_app.quality.measures import Clip
from serve_app.replicas.breaker import ModelHealth
from serve_app.replicas.reservation import Seating
from serve_app.telemetry.metrics import metrics
from serve_app.text.duration import estimate_speech_s
from serve_app.text.tags import Pause
from serve_app.text.words import NOTHING_TO_SAY
from serve_app.timers import QuietTimer
from serve_app.utterance.packets import Packetizer
from serve_app.utterance.playback import Pacing
from serve_app.utterance.request import Request
from serve_app.utterance.segment import Segment
from serve_app.utterance.stage_stream import Journey
from serve_app.utterance.text_queue import Flushes, Script, SegmentText
from serve_app.utterance.trace import Story

# A client that has all its text sends the finalize right behind it. If it has not said which kind
# it is, we wait this long for that, but only after a message too long to be an LLM's token.
WHOLE_TEXT_WAIT_S = 0.02
_TOKEN_BYTES = 16
_SHADOW_LEAD_S = 60  # The stages then serve every real listener first.


class Utterance:
    """The input methods never wait. Whoever reads `events` must `close` it afterwards."""

    def __init__(
        self,
        request: Request,
        seating: Seating,
        health: ModelHealth,
        settings: Settings,
        story: Story,
        charge: Callable[[int], None],
        on_close: Callable[["Utterance"], None],
    ) -> None:
        self._request, self._health, self._settings = request, health, settings
        self._charge, self._on_close = charge, on_close
        self._journey = Journey(
            seating, settings.failover, self._lead_s, self._on_stage_failure, story
        )
        self._script = Script(request, settings.text)
        self._packets = Packetizer(request, request.card.sample_rate)
        self._pacing = Pacing(settings, health.is_degraded)
        self._trimmer = Trimmer(request.card.sample_rate)
        self._ready: deque[pb.Event] = deque()
        self._wakeup = asyncio.Event()
        self._idle = QuietTimer(settings.text.idle_ms / 1000, self._on_idle)
        self._whole_text_wait = QuietTimer(WHOLE_TEXT_WAIT_S, self._advance)
        self._catch_up = QuietTimer(0, self._advance)
        self._far_ahead = QuietTimer(0, self._wakeup.set)
        self._timeout = QuietTimer(settings.stream.timeout_s, self._on_timeout)
        self._timeout.touch()
        self._idle.touch()  # The seats count in full until then: text usually follows at once.
        seating.prepare(request.spec)

        self._segment: Segment | None = None
        self._num_segments = 0
        self._is_segment_text_sent = False
        self.is_finalized = self._is_cancelled = self._is_truncated = self._is_closed = False
        self._error: RequestError | None = None
        self._is_spoken = self._is_our_fault = self._has_paused = False
        self._segment_ended_at = 0.0
        self._if_empty_s: float | None = None
        self.story = story
        self.clip: Clip | None = None  # To collect, for scoring.
        self.mirror: Callable[[Callable[[Utterance], None]], None] = lambda step: None

    @property
    def num_faults(self) -> int:
        return self._journey.num_faults

    @property
    def outcome(self) -> str:
        """Of one that has closed."""
        if self._error:
            return "failed" if self._is_our_fault else "rejected"
        if not self._is_spoken:
            return "cancelled"
        return "truncated" if self._is_truncated else "completed"

    def push_text(self, text: str) -> None:
        self._require_open("text")
        if not text:
            return
        self.story.text_came()
        # Unspoken text is a pause to the model, which may be left in mid-word until the timer.
        if not (was_skipping := self._script.is_skipping):
            self._idle.touch()
        self._script.add_text(text)
        self.mirror(lambda copy: copy.push_text(text))
        self._charge(len(text))
        self._timeout.touch()
        may_be_whole = not self._request.text_arrival and _is_more_than_a_token(text)
        if may_be_whole and self._segment is None and not self._whole_text_wait.is_running:
            self._whole_text_wait.touch()
        self._advance()
        if was_skipping and not self._script.is_skipping:
            self._idle.touch()

    def flush(self) -> None:
        self._require_open("flush")
        self.mirror(Utterance.flush)
        self._close_segment(num_flushes=1)

    def finalize(self, if_empty_s: float | None = None) -> None:
        """With nothing to say it fails, unless `if_empty_s` gives the silence to answer with."""
        if not self.is_finalized:
            self.is_finalized, self._if_empty_s = True, if_empty_s
            self.mirror(Utterance.finalize)
            self._close_segment(num_flushes=0)

    def limit_idle_time(self, delay_s: float) -> None:
        self._idle.delay_s = min(self._idle.delay_s, delay_s)
        self._idle.cancel()
        self._idle.touch()

    def cancel(self) -> None:
        self._is_cancelled = True
        self.close()

    def fail(self, error: RequestError) -> None:
        if not self._is_closed:
            self._error = error
            self.close()

    def report_playback(self, buffered_ms: int) -> None:
        # A listener cannot hold more than it was sent.
        buffered_s = min(buffered_ms, self._packets.audio_ms) / 1000
        self._pacing.report(buffered_s, time.monotonic())
        if self._far_ahead.is_running:
            self._far_ahead.cancel()
            self._wakeup.set()
        if self._segment:
            self._segment.report_playback()

    def close(self) -> None:
        """Frees the stages' state at once, whether or not anyone is still reading."""
        if self._is_closed:
            return
        self._is_closed = True
        for timer in (
            self._idle,
            self._whole_text_wait,
            self._catch_up,
            self._far_ahead,
            self._timeout,
        ):
            timer.cancel()
        if self._segment:
            self._segment.close()
        is_cut = self._error or self._is_cancelled or self._segment
        self._journey.seating.release(0 if is_cut or self.story.is_shadow else self._lead_s())
        if self._journey.num_faults or not is_cut:
            self._health.faults.record(not self._journey.num_faults)
        if not self._is_spoken:
            self.mirror(Utterance.cancel)
        self.story.ended(self.outcome, self._packets.audio_ms, self._error)
        self._wakeup.set()
        self._on_close(self)

    async def events(self) -> AsyncIterator[pb.Event]:
        """Raises RequestError on failure. Speech is made only as fast as this is read."""
        request = self._request
        yield pb.Event(
            started=pb.Started(
                request_id=self.story.request_id,
                model=request.card.name,
                version=request.card.version,
                voice=request.spec.voice,
                encoding=request.encoding,
                sample_rate=request.sample_rate,
                fallback=request.is_fallback,
            )
        )
        while not self._is_closed:
            self._wakeup.clear()
            if (excess_s := self._pacing.excess_s(time.monotonic())) > 0 and self._has_more():
                self._far_ahead.delay_s = excess_s
                self._far_ahead.touch()
                await self._wakeup.wait()
                self.story.asked_for_more()  # Holding back is no wait for the next packet.
            elif event := self._next_event():
                if duration_ms := event.audio.duration_ms:
                    self._pacing.sent(duration_ms / 1000, time.monotonic())
                yield event
                self.story.asked_for_more()
                if not self._is_closed:
                    self._timeout.touch()
                if not self._segment:  # Pauses wait for no stage, and would hold the event loop.
                    await asyncio.sleep(0)
            else:
                await self._wakeup.wait()
        if self._error:
            raise self._error
        yield self._packets.last()
        yield pb.Event(done=self._done())

    def _has_more(self) -> bool:
        return bool(self._segment and not self._segment.is_finished)

    def _next_event(self) -> pb.Event | None:
        if segment := self._segment:
            while not self._ready and (samples := segment.take_samples()) is not None:
                self._pack(samples, segment)
            if segment.is_finished:
                self._time_words(segment, num_next_samples=0)
            if self._ready:
                return self._ready.popleft()
            if not segment.is_finished:
                return None
            self._is_truncated |= segment.is_truncated
            segment.close()
            self._segment, self._segment_ended_at = None, time.monotonic()
            self._script.pop()
            self._advance()
        if self._script.is_behind:
            return None
        head = self._script.head()
        if isinstance(head, SegmentText):
            return None
        if isinstance(head, Pause):
            self._has_paused = True
            self._script.pop()
            self._advance()
            return self._packets.pause(head.seconds)
        is_end = self.is_finalized and head is None
        if is_end and self._if_empty_s is not None and not (self._num_segments or self._has_paused):
            self._has_paused = True
            if event := self._packets.pause(self._if_empty_s):
                return event
        # Nothing follows at once, so the listener gets what the resampler and the codec hold.
        if event := self._packets.drain(is_end):
            return event
        if isinstance(head, Flushes):
            head.count -= 1
            if not head.count:
                self._script.pop()
                self._advance()
            return pb.Event(flushed=pb.Flushed())
        if self.is_finalized:
            if self._num_segments or self._has_paused:
                self._is_spoken = True
                self._health.breaker.record(True)
            else:
                self.fail(invalid(NOTHING_TO_SAY))
            self.close()
        return None

    def _pack(self, samples: Samples, segment: Segment) -> None:
        now, runs_dry_at = time.monotonic(), self._pacing.runs_dry_at
        if self.clip:
            self.clip.add(samples)
        if len(samples := self._trimmer.push(samples)):
            self._time_words(segment, len(samples))
        if not (event := self._packets.pack(samples)):
            return
        self._ready.append(event)
        if self.story.first_packet:
            self.story.packed(runs_dry_at)
        else:
            self.story.first_packed(segment.lm_timing, segment.decoder_timing, segment.held_s, now)

    def _time_words(self, segment: Segment, num_next_samples: int) -> None:
        """Announces the words that start in the samples just taken."""
        if segment.timings:
            from_s = segment.taken_s - num_next_samples / self._request.card.sample_rate
            if event := self._packets.place(segment.timings.take(from_s, segment.taken_s), from_s):
                self._ready.append(event)

    def _advance(self) -> None:
        """Sends the LM what has been released of the segment whose turn it is."""
        self._wakeup.set()
        text = self._script.head()
        if self._script.is_behind and not self._is_closed:
            self._catch_up.touch()
        # Words that the chunker still holds are text to speak, and the idle timer runs for them.
        self._journey.seating.set_speaking(isinstance(text, SegmentText) or self._idle.is_running)
        if self._is_closed or not isinstance(text, SegmentText):
            return
        if self._segment is None:
            is_whole = self._request.text_arrival == pb.TEXT_ARRIVAL_WHOLE
            if (is_whole or self._whole_text_wait.is_running) and not text.is_closed:
                return
            self._segment = self._open_segment()
        if not self._is_segment_text_sent and (text.chunks or text.is_closed):
            self._segment.send_text(text.chunks, end=text.is_closed)
            self._is_segment_text_sent = text.is_closed
            if self.clip:
                self.clip.expected_s += sum(estimate_speech_s(c.text) for c in text.chunks)
            text.chunks.clear()

    def _open_segment(self) -> Segment:
        segment = Segment(
            self._request,
            self._num_segments,
            self._journey,
            window_s=self._settings.stream.window_s,
            pacing=self._pacing,
            on_progress=self._wakeup.set,
        )
        self._num_segments += 1
        self._is_segment_text_sent = False
        self.story.segment_opened(time.monotonic() - self._segment_ended_at)
        return segment

    def _close_segment(self, num_flushes: int, is_by_timer: bool = False) -> None:
        self._idle.cancel()
        self._script.add_flush(num_flushes, is_by_timer)
        self._advance()

    def _require_open(self, what: str) -> None:
        if self.is_finalized:
            raise invalid(f"{what} came after finalize")

    def _lead_s(self) -> float:
        return _SHADOW_LEAD_S if self.story.is_shadow else self._pacing.lead_s(time.monotonic())

    def _on_stage_failure(self, error: RequestError) -> None:
        if error.status in OUR_FAULTS:
            self._is_our_fault = True
            self._health.breaker.record(False)
        self.fail(error)

    def _on_idle(self) -> None:
        try:
            self._close_segment(num_flushes=0, is_by_timer=True)
        except RequestError as error:
            self.fail(error)

    def _on_timeout(self) -> None:
        metrics.count("timeouts", int(not self.story.is_shadow), kind="client")
        message = f"no text came and no audio was read for {self._settings.stream.timeout_s:g} s"
        self.fail(RequestError(Status.DEADLINE_EXCEEDED, message))

    def _done(self) -> pb.Done:
        reason = pb.Done.REASON_TRUNCATED if self._is_truncated else pb.Done.REASON_COMPLETED
        return pb.Done(
            reason=pb.Done.REASON_CANCELLED if self._is_cancelled else reason,
            audio_ms=self._packets.audio_ms,
            first_packet=self.story.first_packet,
            failovers=self.story.num_failovers,
        )


def _is_more_than_a_token(text: str) -> bool:
    # In bytes, since a few ideographs are already a sentence.
    return len(text.split(maxsplit=1)) > 1 or len(text.encode()) > _TOKEN_BYTES
