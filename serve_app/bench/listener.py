"""One client during one utterance: it keeps the record, and cancels and reports on time."""

import abc
import asyncio
import bisect
import itertools
import time
from collections.abc import Callable

from serve_app.bench.body import Body
from serve_app.bench.hearing import PLAYER_DELAY_S
from serve_app.bench.record import Record
from serve_app.bench.target import Failure, Target
from serve_app.bench.workload import CHARS_PER_S, Prompt, Workload

_LOOK_AHEAD_CHARS = 16  # About three words, which a server may need before it speaks one.


class Listener:
    def __init__(self, prompt: Prompt, workload: Workload) -> None:
        self.prompt, self.workload = prompt, workload
        self.record = Record(time.perf_counter(), text=prompt.text)
        self.on_cancel: Callable[[], object] = lambda: None
        self.on_buffer: Callable[[float], object] | None = None
        self._jitter = workload.rng("jitter", prompt.seed)
        self._timers: list[asyncio.TimerHandle] = []
        self._deadline = asyncio.timeout(workload.timeout_s + workload.text_delay_s)
        self._body, self._is_audible = Body(1), False
        self._arrived_s = self._dry_s = self._silence_before_s = 0.0

    @property
    def now_s(self) -> float:
        return time.perf_counter() - self.record.started_at

    async def listen(self, door: "Door") -> Record:
        record = self.record
        try:
            async with self._deadline:
                await door.speak(self)
            if not self._is_audible and record.cancel_s is None:
                raise Failure("NO_AUDIO", "the answer holds no audible sound")
        except Failure as failure:
            record.error, record.message = failure.code, failure.message
        except TimeoutError:
            record.error, record.message = "TIMEOUT", f"no audio for {self.workload.timeout_s:g} s"
        finally:
            for timer in self._timers:
                timer.cancel()
        record.elapsed_s = self.now_s
        if len(self.prompt.pieces) > 1 and not record.text_ready_s:
            record.text_ready_s = self._estimate_text_ready_s()
        if record.packets and not record.error and record.cancel_s is None:
            # The server finished first, so the listener cancels only its own player.
            due_s = self._cancel_due_s()
            if due_s is not None and record.started_at + due_s < record.heard_out_at:
                record.cancel_s = due_s
        return record

    def start_clock(self, delay_s: float = 0.0) -> None:
        """The first text is due in `delay_s`."""
        self.record.started_at = time.perf_counter() + delay_s

    def at(self, time_s: float, action: Callable[[], object]) -> None:
        self._timers.append(asyncio.get_running_loop().call_later(time_s - self.now_s, action))

    def be_patient(self, until_s: float) -> None:
        """The server owes nothing before `until_s`."""
        if not self._deadline.expired():
            wait_s = max(0, until_s - self.now_s) + self.workload.timeout_s
            self._deadline.reschedule(asyncio.get_running_loop().time() + wait_s)

    def begin_body(self, sample_rate: int) -> None:
        self.record.was_admitted = True
        self._body, self._silence_before_s = Body(sample_rate), self.record.leading_silence_s

    def hear(self, data: bytes, text_ready_s: float | None = None) -> None:
        record, arrival = self.record, self.now_s
        if not (duration := self._body.take(data)):
            return
        if not self._is_audible:
            record.leading_silence_s = self._silence_before_s + self._body.leading_silence_s
            self._is_audible = self._body.is_audible
        if self.workload.jitter_s:  # As over TCP, a late packet holds up those behind it.
            arrival += self._jitter.expovariate(1 / self.workload.jitter_s)
            arrival = self._arrived_s = max(arrival, self._arrived_s)
        is_first = not record.packets
        record.packets.append((arrival, duration))
        if text_ready_s is not None:
            record.text_ready_s.append(text_ready_s)
        self.be_patient(self.prompt.pieces[-1][0])
        if is_first and (due_s := self._cancel_due_s()) is not None:
            self.at(due_s, self._cancel)
        self._dry_s = max(self._dry_s, arrival + PLAYER_DELAY_S * is_first) + duration
        if report := self.on_buffer:
            buffered_s = self._dry_s - arrival - PLAYER_DELAY_S * is_first
            self.at(arrival, lambda: report(buffered_s))

    def _cancel_due_s(self) -> float | None:
        after_s = self.prompt.cancel_after_s
        return None if after_s is None else self.record.first_audio_s + PLAYER_DELAY_S + after_s

    def _cancel(self) -> None:
        self.record.cancel_s = self.now_s
        self.on_cancel()

    def _estimate_text_ready_s(self) -> list[float]:
        """A stream does not say which words a packet holds, so take the speech to be even."""
        record, pieces = self.record, self.prompt.pieces
        is_whole = record.packets and record.cancel_s is None and not record.error
        chars_per_s = len(record.text) / record.audio_s if is_whole else CHARS_PER_S
        ends = list(itertools.accumulate(len(piece) for _, piece in pieces))
        starts_s = itertools.accumulate((length for _, length in record.packets), initial=0.0)
        needed = (bisect.bisect(ends, at * chars_per_s + _LOOK_AHEAD_CHARS) for at in starts_s)
        return [pieces[min(index, len(pieces) - 1)][0] for index in needed][:-1]


class Door(abc.ABC):
    """A way into a server."""

    def __init__(self, target: Target) -> None:
        self.target = target

    @abc.abstractmethod
    async def speak(self, listener: Listener) -> None:
        """Returns when the server has no more to send, or raises a Failure."""

    @abc.abstractmethod
    async def aclose(self) -> None: ...
