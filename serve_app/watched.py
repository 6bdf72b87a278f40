"""Something read from files, that follows them as they change."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from serve_app.errors import SetupError

_RELOAD_S = 0.5
Value = TypeVar("Value")


class Watched(Generic[Value]):
    """While `load` raises SetupError, the last good value stands. The first load must succeed."""

    def __init__(
        self, paths: Sequence[Path], load: Callable[[], Value], clock: Callable[[], float]
    ) -> None:
        self._paths, self._load, self._clock = paths, load, clock
        self._checked_at = clock()
        self._stamps = list(map(_stamp, paths))
        self._value = load()

    def get(self) -> Value:
        if self._clock() - self._checked_at >= _RELOAD_S:
            self._checked_at = self._clock()
            if (stamps := list(map(_stamp, self._paths))) != self._stamps:
                self._stamps = stamps
                try:
                    self._value = self._load()
                except SetupError as error:
                    logging.getLogger("firstword").error("not reloaded: %s", error)
        return self._value


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size
