"""Gives texts to espeak's workers, so that a crash or a hang costs only the text that caused it."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

from serve_app.errors import RequestError, Status, invalid
from serve_app.models.piper.espeak.bounds import plain

COMMAND = (sys.executable, "-P", "-m", "serve_app.models.piper.espeak.worker")
# A sentence takes milliseconds. CPU time does not pass on a machine that is busy or paused.
CPU_LIMIT_S = 1.0
WALL_LIMIT_S = 10.0  # For a worker that hangs without running. A pause costs only one of the tries.
# Twice as written, since the first worker may have been killed, or damaged by an earlier text.
_TRIES: Sequence[Callable[[str], str]] = (str, str, plain)
_MAX_IDLE = 2  # Beside the unused one that is kept as a replacement.
_OTHER_PHONEMIZERS_FACTOR = 10  # Some are neural networks.


class Pool:
    """For one thread at a time. Its processes end when it is dropped, or this process ends."""

    def __init__(self, settings: dict[str, Any]) -> None:
        is_quick = settings.get("phoneme_type", "espeak") == "espeak"
        is_quick &= settings["espeak"]["voice"] != "ar"
        cpu_limit_s = CPU_LIMIT_S * (1 if is_quick else _OTHER_PHONEMIZERS_FACTOR)
        self._set_up = json.dumps([settings, cpu_limit_s, WALL_LIMIT_S]).encode()
        self._start_parent()
        self._idle = deque([self._fork(), self._fork()])

    def take(self, is_new: bool = False) -> "Worker":
        """With `is_new`, one that has read no text."""
        for worker in list(self._idle):
            if not (is_new and worker.is_used):
                self._idle.remove(worker)
                if worker.is_alive():
                    break
        else:
            worker = self._fork()
        if all(spare.is_used for spare in self._idle):
            self._idle.append(self._fork())
        return worker

    def give_back(self, worker: "Worker") -> None:
        if sum(spare.is_used for spare in self._idle) < _MAX_IDLE:
            self._idle.appendleft(worker)
        else:
            worker.connection.close()

    def _fork(self) -> "Worker":
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                socket.send_fds(self._control, [b"+"], [theirs.fileno()])
            except OSError:
                self._stop_parent()
                self._start_parent()
                socket.send_fds(self._control, [b"+"], [theirs.fileno()])
            connection = Connection(ours.detach())
            connection.send_bytes(self._set_up)
        return Worker(connection)

    def _start_parent(self) -> None:
        self._control, theirs = socket.socketpair()
        # It finds the modules that we do, and has no threads when it forks.
        changes = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        with theirs:
            process = subprocess.Popen(
                COMMAND,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # espeak's complaints quote the text.
                env=os.environ | changes,
                start_new_session=True,
            )
        self._stop_parent = weakref.finalize(self, _stop, self._control, process)


def _stop(control: socket.socket, process: "subprocess.Popen[bytes]") -> None:
    control.close()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(0.05)


class Worker:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.is_used = self.has_started = False
        self.problem = "its process ended or hung"  # Why it has not started.

    def receive(self) -> bytes | None:
        """An answer, if one has come. Raises EOFError or OSError if none ever will."""
        while self.connection.poll():
            message = self.connection.recv_bytes()
            if self.has_started:
                return message
            self.has_started, self.problem = not message, message.decode()
        return None

    def is_alive(self) -> bool:
        try:
            return self.receive() is None
        except (EOFError, OSError):
            return False


class Reading:
    """Some texts, on their way to phonemes."""

    def __init__(self, pool: Pool, texts: Sequence[str]) -> None:
        self._pool, self._texts, self._tries = pool, texts, deque(_TRIES)
        self._send(pool.take())

    def fileno(self) -> int:
        """Readable when `poll` may have news."""
        return self._worker.connection.fileno()

    def poll(self) -> list[list[str]] | None:
        """Each text's phonemes, given once, or None so far. Never waits. Raises RequestError."""
        with contextlib.suppress(EOFError, OSError, ValueError):
            if answer := self._worker.receive():
                phonemes: list[list[str]] = json.loads(answer)
                self._pool.give_back(self._worker)
                return phonemes
            if time.monotonic() < self._deadline:
                return None
        self.cancel()
        if self._tries:
            self._send(self._pool.take(is_new=True))
            return None
        if not self._worker.has_started:
            raise RequestError(Status.INTERNAL, f"espeak did not start: {self._worker.problem}")
        raise invalid("the text cannot be spoken: it crashes or hangs the voice's phonemiser")

    def result(self, timeout_s: float | None = None) -> list[list[str]] | None:
        """`poll`, after waiting for as long as it takes, or up to `timeout_s`."""
        end = time.monotonic() + (float("inf") if timeout_s is None else timeout_s)
        while True:
            wait([self.fileno()], max(0, min(end - time.monotonic(), 1)))
            if (phonemes := self.poll()) is not None or time.monotonic() >= end:
                return phonemes

    def cancel(self) -> None:
        """A worker that is still busy ends at its limit."""
        self._worker.connection.close()

    def _send(self, worker: Worker) -> None:
        self._worker, worker.is_used = worker, True
        request = json.dumps([*map(self._tries.popleft(), self._texts)])
        self._deadline = time.monotonic() + WALL_LIMIT_S
        with contextlib.suppress(OSError):  # `poll` will find it gone.
            worker.connection.send_bytes(request.encode())
