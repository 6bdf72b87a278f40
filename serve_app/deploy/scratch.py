"""An embedded Ray's temporary folder and processes, which go however our own process ends.

As a program, this waits for the end of its input and then sweeps up. That covers SIGKILL.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator

import psutil

from serve_app.errors import SetupError

_ROOT = "/tmp"  # Not TMPDIR: Ray puts sockets here, and their paths must be short.
_LEAST_ROOM_BYTES = 2**20
_MARK = "_FIRSTWORD_SCRATCH"  # Inherited, so it also finds a process whose parent has died.
_SWEEPS, _PATIENCE_S = 3, 2


def check_room() -> None:
    with _explained(), tempfile.TemporaryFile(dir=_ROOT) as trial:
        trial.write(bytes(_LEAST_ROOM_BYTES))


@contextlib.contextmanager
def scratch_folder() -> Iterator[str]:
    """The folder, and every process started meanwhile, are gone afterwards."""
    with _explained():
        folder = tempfile.mkdtemp(prefix="firstword-", dir=_ROOT)
    command = [sys.executable, "-P", "-m", __name__, folder]
    # In its own session, or a signal to our group would end it too.
    sweeper = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    os.environ.update({_MARK: folder, "SPT_NOENV": "1"})  # Or process titles overwrite the mark.
    with sweeper:
        try:
            yield folder
        finally:
            del os.environ[_MARK]
            _sweep(folder)
            sweeper.kill()


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"cannot write in the temporary folder {_ROOT}: {error.strerror}"
        raise SetupError(message) from None


def _sweep(folder: str) -> None:
    for _ in range(_SWEEPS):  # Again, for any that one of them has just started.
        if not (processes := list(_marked(folder))):
            break
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(processes, timeout=_PATIENCE_S)
    shutil.rmtree(folder, ignore_errors=True)


def _marked(folder: str) -> Iterator[psutil.Process]:
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get(_MARK) == folder:
                yield process


if __name__ == "__main__":
    sys.stdin.read()
    _sweep(sys.argv[1])
