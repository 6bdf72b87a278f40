"""First audio under load: the cluster against piper-tts's HTTP server, with the same arrivals."""

import argparse
import asyncio
import contextlib
import dataclasses
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from serve_app.api.ports import free_ports
from serve_app.bench.listener import Listener
from serve_app.bench.openai_door import OpenAiDoor
from serve_app.bench.plot import plot
from serve_app.bench.report import Report
from serve_app.bench.runner import run
from serve_app.bench.table import table
from serve_app.bench.target import Target
from serve_app.bench.workload import Workload
from serve_app.cli.common import print_table
from tests.support.cluster import Cluster, wait_for
from tests.support.downloads import piper_voice

SHARES = (0.5, 0.8)  # Of the peer's throughput.
TARGET = 0.25
_VARIANTS = {
    "Firstword": [],
    "No head start or limit": ["stream.max_head_start_ms=0", "admission.max_rtf=null"],
}
_NUM_CALLERS = 3  # Enough to keep the peer busy between requests.


class PiperDoor(OpenAiDoor):
    def endpoint(self) -> str:
        return f"{self.target.url}/synthesize"

    def request(self, text: str) -> dict[str, Any]:
        return {"text": text}


@contextlib.contextmanager
def piper_server() -> Iterator[Target]:
    (port,) = free_ports(1)
    command = [sys.executable, "-m", "piper.http_server", "--model", str(piper_voice())]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    env = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}

    def is_up() -> bool:
        if process.poll() is not None:
            log.seek(0)
            raise RuntimeError(f"piper-tts's server did not start:\n{log.read()[-2000:]}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            wait_for(is_up, 60, 0.1)
            yield Target(f"http://127.0.0.1:{port}", pid=process.pid)
        finally:
            process.terminate()


async def throughput(peer: Target, workload: Workload) -> float:
    """Utterances a second, asked for back to back."""

    async def call(number: int) -> int:
        count = 0
        while time.perf_counter() - started < workload.duration_s:
            prompt = workload.prompt(number + count * _NUM_CALLERS)
            if error := (await Listener(prompt, workload).listen(door)).error:
                raise RuntimeError(f"piper-tts's server failed with {error}")
            count += 1
        return count

    async with contextlib.aclosing(PiperDoor(peer)) as door:
        await Listener(workload.prompt(0), workload).listen(door)  # Warms it up.
        started = time.perf_counter()
        counts = await asyncio.gather(*map(call, range(_NUM_CALLERS)))
        return sum(counts) / (time.perf_counter() - started)


def verdict(ours: Report, theirs: Report) -> str:
    if lost := sum(len(report.records) - len(report.heard) for report in (ours, theirs)):
        return f"no ratio, since {lost} utterances were refused or failed"
    our_ms, their_ms = (report.summary()["first_audio_ms"]["p99"] for report in (ours, theirs))
    ratio = f"ratio {our_ms / their_ms:.2f} (target: at most {TARGET})"
    return f"Firstword {our_ms:.0f} ms, piper-tts {their_ms:.0f} ms, {ratio}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=40, help="seconds, of each run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--set", action="append", default=[], help="KEY=VALUE, for the cluster")
    parser.add_argument("--plot", type=Path, default=Path("docs/images/load.png"))
    args = parser.parse_args()
    base = Workload(duration_s=args.duration, seed=args.seed)
    with piper_server() as peer:
        brief = dataclasses.replace(base, duration_s=min(10, args.duration))
        most = asyncio.run(throughput(peer, brief))
        print(f"piper-tts's server speaks {most:.2f} sentences a second, flat out", flush=True)
        workloads = [dataclasses.replace(base, rate=share * most) for share in SHARES]
        theirs = [asyncio.run(run(peer, workload, PiperDoor)) for workload in workloads]
    curves = {}
    for name, own in _VARIANTS.items():
        with Cluster(*(f"--set={setting}" for setting in [*own, *args.set])) as cluster:
            target = Target(cluster.url, pid=cluster.process.pid)
            curves[name] = [asyncio.run(run(target, workload)) for workload in workloads]
    curves["piper-tts"] = theirs
    for name, reports in curves.items():
        print(f"\n{name}, over HTTP:")
        summaries = [report.summary() for report in reports]
        print_table(table(summaries))
        for warning in (warning for summary in summaries for warning in summary["warnings"]):
            print(f"Warning: {warning}")
    print("\nFirst audio at p99:")
    for name in _VARIANTS:
        for share, our, their in zip(SHARES, curves[name], theirs, strict=True):
            print(f"  {name}, at {share:.0%} of the peer's most: {verdict(our, their)}")
    plot(curves, args.plot)


if __name__ == "__main__":
    main()
