"""Waiting on an event loop: for a time, or for a change."""

import asyncio
import contextlib
import heapq
import math
import time
from collections import deque
from collections.abc import Callable

_LAG_PROBE_S = 0.05
_LAG_WEIGHT = 0.2
_LAG_MEMORY_PROBES = 20
_NUM_STALLS_KEPT = 64
_STALLS_PER_HOP = 2
_TIMER_STEP_S = 0.001  # uvloop rounds to this, and could otherwise ring just before the time.


class Alarm:
    """One timer for any number of deadlines. It rings at the earliest set since it last rang."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback
        self._due = math.inf
        self._handle: asyncio.Handle | None = None

    def set(self, due: float) -> None:
        """On the monotonic clock."""
        if due < self._due:
            self.cancel()
            self._due, wait_s = due, due - time.monotonic()
            wait_s = wait_s + _TIMER_STEP_S if wait_s > 0 else 0
            self._handle = asyncio.get_running_loop().call_later(wait_s, self._ring)

    def cancel(self) -> None:
        if self._handle:
            self._handle.cancel()
        self._due, self._handle = math.inf, None

    def _ring(self) -> None:
        self._due, self._handle = math.inf, None
        self._callback()


class Changes:
    """Lets tasks wait for a condition, which they look at again each time one is announced."""

    def __init__(self) -> None:
        self.count = 0
        self._event = asyncio.Event()

    def announce(self) -> None:
        self.count += 1
        self._event.set()
        self._event.clear()

    async def until(self, condition: Callable[[], object], timeout_s: float | None = None) -> bool:
        """False if the time ran out."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while not condition():
                    await self._event.wait()
        return bool(condition())

    async def since(self, count: int, timeout_s: float) -> bool:
        return await self.until(lambda: self.count != count, timeout_s)


class QuietTimer:
    """Calls back once `delay_s` has passed since the last `touch`, which costs almost nothing."""

    def __init__(self, delay_s: float, callback: Callable[[], None]) -> None:
        self._delay_s, self._callback = delay_s, callback
        self._due = math.inf
        self._alarm = Alarm(self._check)

    def touch(self) -> None:
        self._due = time.monotonic() + self._delay_s
        self._alarm.set(self._due)

    def cancel(self) -> None:
        self._alarm.cancel()

    def _check(self) -> None:
        if time.monotonic() < self._due:
            self._alarm.set(self._due)
        else:
            self._callback()


class AwakeClock:
    """Leaves out pauses of this process: at most `max_gap_s` passes from one tick to the next."""

    def __init__(self, max_gap_s: float) -> None:
        self._max_gap_s = max_gap_s
        self._last_tick = (time.monotonic(), 0.0)  # One value, so that any thread may read it.

    def now(self) -> float:
        ticked_at, awake_s = self._last_tick
        return awake_s + min(time.monotonic() - ticked_at, self._max_gap_s)

    def tick(self) -> None:
        awake_s = self.now()
        self._last_tick = (time.monotonic(), awake_s)


class LagMeter:
    """How late the event loop runs its callbacks, smoothed. One pause alone does not count."""

    def __init__(self) -> None:
        self.lag_s = 0.0
        self._due = math.inf  # Of the next probe, on the monotonic clock.
        self._stalls: deque[tuple[float, float]] = deque(maxlen=_NUM_STALLS_KEPT)

    def stalled_s(self, start: float, end: float) -> float:
        """How long the loop held up a message between those times: its longest stalls there."""
        stalls = [*self._stalls, (self._due, end)]  # One that has just ended is not listed yet.
        overlaps = (max(0, min(end, until) - max(start, since)) for since, until in stalls)
        return sum(heapq.nlargest(_STALLS_PER_HOP, overlaps))

    async def run(self) -> None:
        loop, recent_s = asyncio.get_running_loop(), deque([0.0], _LAG_MEMORY_PROBES)
        while True:
            due, self._due = loop.time() + _LAG_PROBE_S, time.monotonic() + _LAG_PROBE_S
            await asyncio.sleep(_LAG_PROBE_S)
            late_s = loop.time() - due
            if (now := time.monotonic()) - self._due > _LAG_PROBE_S / 2:
                self._stalls.append((self._due, now))
            self.lag_s += _LAG_WEIGHT * (min(late_s, max(recent_s)) - self.lag_s)
            recent_s.append(late_s)
