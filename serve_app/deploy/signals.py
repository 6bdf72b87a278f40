"""Stop signals, as exceptions on the main thread."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from serve_app.errors import SetupError

_POLL_S = 0.1
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Terminated(KeyboardInterrupt):
    """SIGTERM, which asks for open utterances to finish first."""


def interrupt_on_signals() -> None:
    for number in _STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _interrupt)


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Interrupted while it starts or stops, Ray leaves processes behind."""
    received: list[int] = []
    for number in _STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, frame: received.append(number))
    try:
        yield
    finally:
        interrupt_on_signals()  # Also takes SIGTERM back from ray.init.
    if received:
        raise KeyboardInterrupt


@contextmanager
def interrupted_by(find_fault: Callable[[], str | None]) -> Iterator[None]:
    """Once there is a fault, whatever the main thread is waiting for ends in a SetupError."""
    faults: list[str] = []
    is_over = threading.Event()

    def watch() -> None:
        while not (faults or is_over.wait(_POLL_S)):
            if fault := find_fault():
                faults.append(fault)
                signal.pthread_kill(main_thread, signal.SIGINT)

    main_thread, watcher = threading.get_ident(), threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        try:
            yield
        finally:
            is_over.set()
            watcher.join()
    except Terminated:  # It may have been sent to every process.
        raise
    except (KeyboardInterrupt, Exception):
        if fault := next(iter(faults), None):
            raise SetupError(fault) from None
        raise


def _interrupt(number: int, frame: object) -> NoReturn:
    raise Terminated if number == signal.SIGTERM else KeyboardInterrupt
