"""A timer that can be put off many times a second at no cost."""

import asyncio
from collections.abc import Callable


class QuietTimer:
    """Calls back once `delay_s` has passed since the last `touch`."""

    def __init__(self, delay_s: float, callback: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._delay_s = delay_s
        self._callback = callback
        self._due = 0.0
        self._handle: asyncio.TimerHandle | None = None

    @property
    def is_running(self) -> bool:
        return self._handle is not None

    def touch(self) -> None:
        self._due = self._loop.time() + self._delay_s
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
