"""Writing what other processes are reading."""

import contextlib
import fcntl
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from serve_app.errors import SetupError


@contextlib.contextmanager
def editing(path: Path) -> Iterator[None]:
    """One editor at a time. The lock is on a file beside it, since each write replaces this one."""
    path = path.resolve()
    lock = path.with_name(f".{path.name}.lock")
    with contextlib.ExitStack() as stack:
        try:
            is_anothers = lock.exists() and not os.access(lock, os.W_OK)  # As `sudo` leaves it.
            fcntl.flock(stack.enter_context(lock.open("r" if is_anothers else "a")), fcntl.LOCK_EX)
        except OSError as error:
            raise SetupError(f"cannot write {path}: {error.strerror}") from None
        yield


def replace_file(path: Path, content: str, makes_folders: bool = False) -> None:
    """In one rename, so that nobody reads half a file."""
    path = path.resolve()
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        if makes_folders:
            path.parent.mkdir(parents=True, exist_ok=True)
        with scratch.open("w", encoding="utf-8") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            scratch.chmod(path.stat().st_mode)
        scratch.replace(path)
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None
