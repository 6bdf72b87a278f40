"""What a run costs the server, and whether the generator kept up."""

import asyncio
import contextlib
import time

import psutil

from serve_app.errors import SetupError

_TICK_S = 0.02


def cpu_seconds(pid: int) -> float | None:
    """Of a process and all its descendants, living or reaped. None if it is gone."""
    try:
        root = psutil.Process(pid)
        total, children = sum(root.cpu_times()[:4]), root.children(recursive=True)
    except psutil.NoSuchProcess:
        return None
    except psutil.AccessDenied:
        raise SetupError(f"cannot read the CPU time of process {pid}") from None
    for child in children:
        with contextlib.suppress(psutil.Error):
            total += sum(child.cpu_times()[:4])
    return float(total)


async def watch_lag(lags_s: list[float]) -> None:
    """How late this event loop wakes: every time that it takes is late by as much."""
    while True:
        due = time.perf_counter() + _TICK_S
        await asyncio.sleep(_TICK_S)
        lags_s.append(max(0.0, time.perf_counter() - due))
