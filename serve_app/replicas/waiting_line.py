"""The utterances at one router that have text for a model whose replicas are full."""

import asyncio
import bisect
import itertools
from collections.abc import Awaitable, Callable
from enum import IntEnum

from serve_app.stages.wire import HEARTBEAT_S
from serve_app.timers import Changes

_SPACING_S = 0.02  # A try that one stage grants and the other refuses is itself a change.


class Rank(IntEnum):
    BEGUN = 0
    NEW = 1
    BATCH = 2


class WaitingLine:
    """By rank, and then first come, first served. Only the first in line asks the replicas."""

    def __init__(self, changes: Changes) -> None:
        self._changes, self._tickets = changes, itertools.count()
        self._places: list[tuple[Rank, int, asyncio.Event]] = []

    def has_anyone_before(self, rank: Rank) -> bool:
        return bool(self._places) and self._places[0][0] <= rank

    async def wait(
        self, rank: Rank, try_for_seats: Callable[[], Awaitable[bool]], timeout_s: float | None
    ) -> None:
        """Until a try succeeds. Raises TimeoutError."""
        place = (rank, next(self._tickets), is_called := asyncio.Event())
        if not self.has_anyone_before(rank) and await try_for_seats():
            return
        bisect.insort(self._places, place)
        try:
            async with asyncio.timeout(timeout_s):
                while True:
                    while self._places[0] is not place:
                        is_called.clear()
                        await is_called.wait()
                    seen = self._changes.count
                    if await try_for_seats():
                        return
                    await asyncio.sleep(_SPACING_S)
                    await self._changes.since(seen, HEARTBEAT_S)  # Costs change unannounced.
        finally:
            self._places.remove(place)
            if self._places:
                self._places[0][2].set()
