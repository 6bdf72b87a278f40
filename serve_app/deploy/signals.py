"""Stop signals, as exceptions on the main thread."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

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


def _interrupt(number: int, frame: object) -> NoReturn:
    raise Terminated if number == signal.SIGTERM else KeyboardInterrupt
