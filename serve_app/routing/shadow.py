"""An utterance's copy on the standby version. Nobody hears it, and nobody waits for it."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from serve_app.errors import RequestError
from serve_app.utterance.utterance import Utterance

Step = Callable[[Utterance], None]


class Shadow:
    def __init__(self, admit: Callable[[], Awaitable[Utterance]]) -> None:
        self._copy: Utterance | None = None
        self._missed: list[Step] = []
        self.task = asyncio.create_task(self._run(admit))

    def follow(self, step: Step) -> None:
        if self._copy:
            try:
                step(self._copy)
            except RequestError as error:
                self._copy.fail(error)
        elif not self.task.done():
            self._missed.append(step)

    async def _run(self, admit: Callable[[], Awaitable[Utterance]]) -> None:
        try:
            with contextlib.suppress(RequestError), contextlib.closing(await admit()) as self._copy:
                for step in self._missed:
                    self.follow(step)
                async for _ in self._copy.events():
                    pass
        finally:
            self._copy, self._missed = None, []
