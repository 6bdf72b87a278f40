"""An utterance's copy on the standby version. Nobody hears it, and nobody waits for it."""

import contextlib
from collections.abc import Awaitable, Callable

from serve_app.errors import RequestError
from serve_app.utterance import messages as m
from serve_app.utterance.utterance import Utterance


class Shadow:
    def __init__(self) -> None:
        self._copy: Utterance | None = None
        self._missed: list[m.Message] | None = []  # While it is being admitted.

    def follow(self, news: m.News) -> None:
        """An observer of the real utterance."""
        if isinstance(news, m.Text | m.Flush | m.Finalize):
            self._post(news)
        elif isinstance(news, m.Ended) and not news.was_spoken:
            self._post(m.Stop(None))

    async def run(self, admit: Callable[[], Awaitable[Utterance]]) -> None:
        try:
            with contextlib.suppress(RequestError), contextlib.closing(await admit()) as copy:
                self._copy = copy
                for message in self._missed or ():
                    copy.post(message)
                async for _ in copy.events():
                    pass
        finally:
            self._copy = self._missed = None

    def _post(self, message: m.Message) -> None:
        if self._copy:
            self._copy.post(message)
        elif self._missed is not None:
            self._missed.append(message)
