"""Time on the router's event loop."""

import asyncio
from collections.abc import Callable

_LAG_PROBE_S = 0.05
_LAG_WEIGHT = 0.2


class QuietTimer:
    """Calls back once `delay_s` has passed since the last `touch`, which costs almost nothing."""

    def __init__(self, delay_s: float, callback: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self.delay_s = delay_s
        self._callback = callback
        self._due = 0.0
        self._handle: asyncio.TimerHandle | None = None

    @property
    def is_running(self) -> bool:
        return self._handle is not None

    def touch(self) -> None:
        self._due = self._loop.time() + self.delay_s
        self._handle = self._handle or self._loop.call_at(self._due, self._fire, self._due)

    def cancel(self) -> None:
        if self._handle:
            self._handle.cancel()
            self._handle = None

    def _fire(self, due: float) -> None:
        if due < self._due:
            self._handle = self._loop.call_at(self._due, self._fire, self._due)
        else:
            self._handle = None
            self._callback()


class LagMeter:
    """How late the event loop runs its callbacks, smoothed so that one hiccup does not count."""

    def __init__(self) -> None:
        self.lag_s = 0.0

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            due = loop.time() + _LAG_PROBE_S
            await asyncio.sleep(_LAG_PROBE_S)
            self.lag_s += _LAG_WEIGHT * (loop.time() - due - self.lag_s)
