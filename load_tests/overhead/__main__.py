"""Each stream sends a word every 320 ms, and gets 320 ms of 24 kHz audio for it."""

import argparse
import asyncio
import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import grpc
import psutil
import uvloop

from firstword.v1 import speech_pb2 as pb
from load_tests.overhead.echo import SERVICE
from serve_app.api.ports import free_ports
from tests.support.cluster import NO_LIMIT, Cluster

PACKET_S, NUM_PROBES, _AUDIO_BYTES = 0.32, 100, 10_000
_START = pb.StreamRequest(start=pb.Options()).SerializeToString()
_WORD = pb.StreamRequest(text="word ").SerializeToString()
_RAMP_S = 6

Target = tuple[str, list[psutil.Process]]  # Its address; its router, LM, decoder and the rest.


@contextlib.contextmanager
def firstword() -> Iterator[Target]:
    here = Path(__file__).parent
    env = {"PYTHONPATH": os.pathsep.join([str(here / "hooks"), str(here.parents[1])])}
    # Spans are recorded and queued for export, to a port on which nobody listens.
    env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{free_ports(1)[0]}"
    settings = ["text.idle_ms=60000", "packets.fixed_ms=320", "quality.share=0"]
    with Cluster("--model=null", NO_LIMIT, *(f"--set={s}" for s in settings), env=env) as cluster:
        replicas = [psutil.Process(row["pid"]) for row in cluster.replicas()]
        yield cluster.address, replicas + [p for p in cluster.processes() if p not in replicas]


@contextlib.contextmanager
def echo() -> Iterator[Target]:
    port, *ports = map(str, free_ports(3))
    roles = [["router", port, *ports], ["lm", ports[0]], ["decoder", ports[1]]]
    command = [sys.executable, "-m", "load_tests.overhead.echo"]
    processes = [subprocess.Popen(command + role) for role in roles]
    try:
        time.sleep(4)
        yield f"127.0.0.1:{port}", [psutil.Process(process.pid) for process in processes]
    finally:
        for process in processes:
            process.kill()
            process.wait()


async def read_packet(call) -> None:
    while len(await call.read()) < _AUDIO_BYTES:
        pass


async def first_packet_ms(dial, is_open: bool = False) -> float:
    """The median, from making the call; with `is_open`, from the first word after `Started`."""
    times = []
    for _ in range(NUM_PROBES):
        await asyncio.sleep(0.01)
        started, call = time.perf_counter(), dial()
        await call.write(_START)
        if is_open:
            await call.read()
            await asyncio.sleep(0.005)
            started = time.perf_counter()
        await call.write(_WORD)
        await read_packet(call)
        times.append(1000 * (time.perf_counter() - started))
        call.cancel()
    return statistics.median(times)


async def measure(target: Target, num_streams: int, seconds: float) -> dict[str, float]:
    address, processes = target
    num_packets = 0

    async def listen(delay_s: float) -> None:
        nonlocal num_packets
        await asyncio.sleep(delay_s)
        call, due = dial(), time.monotonic()
        await call.write(_START)
        while True:
            await call.write(_WORD)
            await read_packet(call)
            num_packets += 1
            due += PACKET_S
            await asyncio.sleep(due - time.monotonic())

    def cpu_s() -> list[float]:
        each = [sum(p.cpu_times()[:2]) if p.is_running() else 0 for p in processes]
        return [*each[:3], sum(each[3:])]

    async with grpc.aio.insecure_channel(address) as channel:
        dial = channel.stream_stream(f"/{SERVICE}/Stream")
        await first_packet_ms(dial)
        result = {"first packet, idle (ms)": await first_packet_ms(dial)}
        result["the same, on an open call (ms)"] = await first_packet_ms(dial, is_open=True)
        delays_s = [_RAMP_S * number / num_streams for number in range(num_streams)]
        listeners = [asyncio.create_task(listen(delay_s)) for delay_s in delays_s]
        await asyncio.sleep(_RAMP_S + 2)
        before, num_packets = cpu_s(), 0
        await asyncio.sleep(seconds)
        each_us = [1e6 * (b - a) / num_packets for a, b in zip(before, cpu_s(), strict=True)]
        result["share of real time served"] = num_packets * PACKET_S / seconds / num_streams
        result["CPU per packet (us)"] = sum(each_us)
        result |= dict(zip(("  router", "  lm", "  decoder", "  Ray"), each_us, strict=True))
        result["first packet, loaded (ms)"] = await first_packet_ms(dial)
        result["loaded, on an open call (ms)"] = await first_packet_ms(dial, is_open=True)
        for listener in listeners:
            if listener.done():
                listener.result()
            listener.cancel()
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=10)
    args, results = parser.parse_args(), []
    for start in (firstword, echo):
        with start() as target:
            results.append(uvloop.run(measure(target, args.streams, args.seconds)))
    print(f"{f'{args.streams} streams':32} {'Firstword':>10} {'echo':>10} {'ratio':>7}")
    for name, ours in results[0].items():
        theirs = results[1][name]
        print(f"{name:32} {ours:10.2f} {theirs:10.2f}", f"{ours / theirs:7.2f}" if theirs else "")


if __name__ == "__main__":
    main()
