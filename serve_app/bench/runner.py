"""The entry: `report = await run(Target(url), Workload(rate=2))`."""

import asyncio
import contextlib
import dataclasses
import time
from urllib.parse import urlsplit

from serve_app.bench.listener import Door, Listener
from serve_app.bench.meters import cpu_seconds, watch_lag
from serve_app.bench.openai_door import OpenAiDoor
from serve_app.bench.record import Record
from serve_app.bench.report import Report
from serve_app.bench.stream_doors import GrpcDoor, WebSocketDoor
from serve_app.bench.target import Target
from serve_app.bench.workload import Prompt, Workload
from serve_app.errors import SetupError

_DOORS: dict[str, type[Door]] = {
    "http": OpenAiDoor,
    "https": OpenAiDoor,
    "ws": WebSocketDoor,
    "wss": WebSocketDoor,
    "grpc": GrpcDoor,
    "grpcs": GrpcDoor,
}
_PROBE = Prompt(0, ((0.0, "Hello there."),))
_RAMP_S, _RETRY_S = 3.0, 1.0


async def run(
    target: Target | str,
    workload: Workload,
    door_class: type[Door] | None = None,
    probes: bool = True,
) -> Report:
    """An uncounted utterance connects first. If it fails and `probes`, that is a SetupError."""
    target = Target(target) if isinstance(target, str) else target
    if target.pid is not None and cpu_seconds(target.pid) is None:
        raise SetupError(f"there is no process {target.pid} on this machine")
    door, report = (door_class or door_for(target, workload))(target), Report(workload, [])
    async with contextlib.aclosing(door):
        # Later in a curve, a server that the last load broke is a result and not a mistake.
        first = await Listener(_PROBE, dataclasses.replace(workload, jitter_s=0)).listen(door)
        if probes and first.error:
            raise SetupError(f"{shown(target.url)} did not speak: {first.error}: {first.message}")
        cpu_before = None if target.pid is None else cpu_seconds(target.pid)
        started, watcher = time.perf_counter(), asyncio.create_task(watch_lag(report.lags_s))
        try:
            load = _closed_loop if workload.listeners else _open_loop
            report.records = await load(door, workload)
        finally:
            watcher.cancel()
        report.elapsed_s = time.perf_counter() - started
        cpu_after = None if target.pid is None else cpu_seconds(target.pid)
        if cpu_before is not None and cpu_after is not None:
            report.cpu_s = cpu_after - cpu_before
    return report


def door_for(target: Target, workload: Workload) -> type[Door]:
    try:
        parts = urlsplit(target.url)
        door = _DOORS[parts.scheme] if parts.hostname and parts.port != 0 else None
    except (KeyError, ValueError):
        door = None
    if door is None:
        raise SetupError(
            "the URL must be like http://HOST:PORT, ws://HOST:PORT or grpc://HOST:PORT"
        )
    if parts.username is not None:
        raise SetupError("give a key with --api-key, not before the URL's host")
    if target.api_key and not (target.api_key.isascii() and target.api_key.isprintable()):
        raise SetupError("the key has characters that no header can carry")
    if door is OpenAiDoor and (workload.reports_playback or workload.text_delay_s):
        raise SetupError("playback reports and a text delay need a ws:// or grpc:// URL")
    return door


def shown(url: str) -> str:
    """A query may hold a key."""
    return url.partition("?")[0]


async def _open_loop(door: Door, workload: Workload) -> list[Record]:
    started, tasks = time.perf_counter(), []
    async with asyncio.TaskGroup() as group:
        for number, at in enumerate(workload.arrivals_s()):
            prompt = workload.prompt(number)
            await asyncio.sleep(started + at - time.perf_counter())
            tasks.append(group.create_task(Listener(prompt, workload).listen(door)))
    return [task.result() for task in tasks]


async def _closed_loop(door: Door, workload: Workload) -> list[Record]:
    count, records = workload.listeners or 0, []
    ends_at = time.perf_counter() + workload.duration_s

    async def converse(number: int) -> None:
        ramp_s = min(_RAMP_S, workload.duration_s / 4)
        next_at = time.perf_counter() + workload.rng("ramp", number).uniform(0, ramp_s)
        while next_at < ends_at:
            await asyncio.sleep(next_at - time.perf_counter())
            record = await Listener(workload.prompt(number), workload).listen(door)
            records.append(record)
            if record.error:
                next_at = time.perf_counter() + _RETRY_S
            elif record.cancel_s is None:
                next_at = record.heard_out_at
            else:
                next_at = record.started_at + record.cancel_s
            next_at, number = max(next_at, time.perf_counter()), number + count

    async with asyncio.TaskGroup() as group:
        for number in range(count):
            group.create_task(converse(number))
    return sorted(records, key=lambda record: record.started_at)
