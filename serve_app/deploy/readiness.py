"""A stage pod's readiness, which follows the replicas in it.

The chart's probe runs this module every few seconds, so it imports only the standard library.
"""

import fcntl
import os
import sys
from pathlib import Path

_FOLDER_VARIABLE = "READINESS_DIR"
_WARM = "warm"


class Presence:
    """A file that is locked for as long as this process lives, however it ends."""

    def __init__(self, name: str) -> None:
        folder = os.environ.get(_FOLDER_VARIABLE)
        self._file = None
        if folder:
            Path(folder).mkdir(parents=True, exist_ok=True)
            self._file = Path(folder, name).open("wb", buffering=0)  # noqa: SIM115
            fcntl.lockf(self._file, fcntl.LOCK_EX)

    def set_warm(self) -> None:
        if self._file:
            self._file.write(_WARM.encode())

    def leave(self) -> None:
        if self._file:
            Path(self._file.name).unlink()


def is_ready(folder: Path) -> bool:
    """It has a warm replica, and none that is still starting."""
    return {_read_state(path) for path in folder.glob("*")} - {None} == {_WARM}


def _read_state(path: Path) -> str | None:
    """None if its replica has gone."""
    try:
        with path.open() as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError):
                return file.read()
    except FileNotFoundError:
        pass
    return None


if __name__ == "__main__":
    sys.exit(0 if is_ready(Path(os.environ[_FOLDER_VARIABLE])) else "no warm replica in this pod")
