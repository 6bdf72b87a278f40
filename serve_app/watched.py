"""Something read from files, that follows them as they change."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from serve_app.errors import SetupError, report_bug

_RELOAD_S = 0.4
Value = TypeVar("Value")


class Watched(Generic[Value]):
    """While `load` raises SetupError, the last good value stands. The first load must succeed."""

    def __init__(self, paths: Sequence[Path], load: Callable[[], Value]) -> None:
        self._paths, self._load = paths, load
        self._stamps = list(map(_stamp, paths))
        self.value = load()

    async def follow(self) -> None:
        """On a thread, since a network volume can hang. Its changes raise no event to wait for."""
        while True:
            await asyncio.sleep(_RELOAD_S)
            await asyncio.to_thread(self._reload)

    def _reload(self) -> None:
        if (stamps := list(map(_stamp, self._paths))) != self._stamps:
            self._stamps = stamps
            try:
                self.value = self._load()
            except SetupError as error:
                logging.getLogger("firstword").error("not reloaded: %s", error)
            except Exception as error:
                report_bug(error, "reloading a file")


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size
