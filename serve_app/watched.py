"""Something read from files, that follows them as they change."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from serve_app.errors import SetupError, report_bug

_RELOAD_S = 0.4
Value = TypeVar("Value")


class _Stamp(NamedTuple):
    inode: int
    modified_ns: int
    changed_ns: int
    size: int


class Watched(Generic[Value]):
    """While `load` raises SetupError, the last good value stands. The first load must succeed."""

    def __init__(self, paths: Sequence[Path], load: Callable[[], Value]) -> None:
        self._paths, self._load = paths, load
        self._loaded = self._seen = self._stamps()
        self._failed: object = None
        self.value = load()

    async def follow(self) -> None:
        """On a thread, since a network volume can hang. Its changes raise no event to wait for."""
        while True:
            await asyncio.sleep(_RELOAD_S)
            await asyncio.to_thread(self._reload)

    def _reload(self) -> None:
        before, self._seen = self._seen, self._stamps()
        # Many editors empty a file and then write it. It must stay empty to count.
        may_be_saving = self._seen != before and any(s and not s.size for s in self._seen)
        if self._seen == self._loaded or may_be_saving:
            return
        try:
            value = self._load()
        except SetupError as error:
            if self._failed != self._seen:
                logging.getLogger("firstword").error("not reloaded: %s", error)
            self._failed = self._seen
            if not isinstance(error.__context__, OSError):  # A read that failed is tried again.
                self._loaded = self._seen
        except Exception as error:
            self._loaded = self._seen
            report_bug(error, "reloading a file")
        else:
            if self._stamps() == self._seen:  # Or it was being written as we read.
                self.value, self._loaded = value, self._seen

    def _stamps(self) -> list[_Stamp | None]:
        return list(map(_stamp, self._paths))


def _stamp(path: Path) -> _Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return _Stamp(status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
