"""A circuit breaker over recent outcomes. Record only faults of ours, never a client's."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from serve_app.config import BreakerSettings

State = Literal["closed", "open", "half_open"]
_NUM_BUCKETS = 10
_MAX_BACKOFF = 4


class ErrorWindow:
    def __init__(self, window_s: float, clock: Callable[[], float]) -> None:
        self._bucket_s, self._clock = window_s / _NUM_BUCKETS, clock
        self._buckets: deque[list[int]] = deque()  # Number, outcomes, errors.
        self._num_outcomes = self._num_errors = 0

    def record(self, is_ok: bool) -> None:
        number = self._expire()
        if not self._buckets or self._buckets[-1][0] != number:
            self._buckets.append([number, 0, 0])
        self._buckets[-1][1] += 1
        self._buckets[-1][2] += not is_ok
        self._num_outcomes += 1
        self._num_errors += not is_ok

    def is_over(self, rate: float, min_errors: int = 1, min_outcomes: int = 1) -> bool:
        self._expire()
        has_enough = self._num_errors >= min_errors and self._num_outcomes >= min_outcomes
        return has_enough and self._num_errors > rate * self._num_outcomes

    def _expire(self) -> int:
        number = int(self._clock() / self._bucket_s)
        while self._buckets and self._buckets[0][0] <= number - _NUM_BUCKETS:
            _, num_outcomes, num_errors = self._buckets.popleft()
            self._num_outcomes -= num_outcomes
            self._num_errors -= num_errors
        return number


class Breaker:
    def __init__(self, settings: BreakerSettings, clock: Callable[[], float]) -> None:
        self._settings, self._clock = settings, clock
        self._window = ErrorWindow(settings.window_s, clock)
        # The same outcomes, but kept when the breaker closes, to compare replicas by.
        self.history = ErrorWindow(settings.window_s, clock)
        self._failure_run = 0
        self._run_started_at = self._run_s = 0.0
        self._half_open_at: float | None = None
        self._backoff = 1
        self._num_probes_passed = 0

    @property
    def state(self) -> State:
        if self._half_open_at is None:
            return "closed"
        since_s = self._clock() - self._half_open_at
        if since_s < 0:
            return "open"
        if since_s < self._settings.window_s:
            return "half_open"
        self._close()  # Too little traffic to pass the probes, and none of it failed.
        return "closed"

    @property
    def is_mostly_failing(self) -> bool:
        settings = self._settings
        # A run that is over in an instant may be one client's burst of bad requests.
        is_long_run = self._failure_run >= settings.failure_run and self._run_s >= settings.outage_s
        return is_long_run or self._window.is_over(
            settings.outage_rate, settings.min_errors, settings.min_requests
        )

    def allows(self, num_in_flight: int) -> bool:
        """Half open, it allows one at a time, and one more for each that succeeds."""
        state = self.state
        if state != "half_open":
            return state == "closed"
        assert self._half_open_at is not None
        # Also one more for each `open_s`, or a probe that sits idle would block the rest.
        num_waits = int((self._clock() - self._half_open_at) / self._settings.open_s)
        return num_in_flight <= self._num_probes_passed + num_waits

    def record(self, is_ok: bool) -> None:
        state, settings = self.state, self._settings
        self._window.record(is_ok)
        self.history.record(is_ok)
        if not self._failure_run:
            self._run_started_at = self._clock()
        self._run_s = self._clock() - self._run_started_at
        self._failure_run = 0 if is_ok else self._failure_run + 1
        if state == "half_open" and is_ok:
            self._num_probes_passed += 1
            if self._num_probes_passed >= settings.probes:
                self._close()
        elif state == "half_open":
            self._open(min(2 * self._backoff, _MAX_BACKOFF))
        elif state == "closed" and not is_ok:
            rate = (settings.error_rate, settings.min_errors, settings.min_requests)
            if self._failure_run >= settings.failure_run or self._window.is_over(*rate):
                self._open(1)

    def _open(self, backoff: int) -> None:
        self._backoff, self._num_probes_passed = backoff, 0
        self._half_open_at = self._clock() + backoff * self._settings.open_s

    def _close(self) -> None:
        self._half_open_at, self._failure_run = None, 0
        self._window = ErrorWindow(self._settings.window_s, self._clock)


class ModelHealth:
    """`breaker` counts utterances that failed; `faults` also those that a failover saved."""

    def __init__(self, settings: BreakerSettings, clock: Callable[[], float]) -> None:
        self._settings = settings
        self.breaker = Breaker(settings, clock)
        self.faults = ErrorWindow(settings.window_s, clock)
        self.num_utterances = 0

    @property
    def is_degraded(self) -> bool:
        return self.faults.is_over(self._settings.degrade_rate, self._settings.degrade_min_errors)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self.num_utterances += 1
        try:
            yield
        finally:
            self.num_utterances -= 1

    def allows(self, has_fallback: bool) -> bool:
        is_last_resort = not (has_fallback or self.breaker.is_mostly_failing)
        return self.breaker.allows(self.num_utterances) or is_last_resort
