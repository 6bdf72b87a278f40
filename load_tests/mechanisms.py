"""What adaptive packets and prefetch are worth, on the real cluster with Piper."""

import asyncio
from dataclasses import replace

from serve_app.bench.runner import run
from serve_app.bench.target import Target
from serve_app.bench.workload import Workload
from tests.support.cluster import NO_LIMIT, Cluster

_JUST_IN_TIME = ["stream.max_lead_s=0.5", "stream.window_s=1"]
ROWS = {
    "Fixed 320 ms packets": ["packets.fixed_ms=320", *_JUST_IN_TIME],
    "+ adaptive": _JUST_IN_TIME,
    "+ prefetch": [],
}
_LIGHT = Workload(
    listeners=3,
    duration_s=20,
    sentences=3,
    tokens_per_s=200,
    stall_share=0,
    cancel_share=0.2,
    reports_playback=True,
)
LOADS = {
    "3 listeners": _LIGHT,
    "10, simulated jitter": replace(_LIGHT, listeners=10, jitter_s=0.06),
}


def main() -> None:
    print("First audio at p50, p99; packets on time; with an underrun; a packet;", end=" ")
    print("CPU a second heard; failed")
    for name, settings in ROWS.items():
        with Cluster(NO_LIMIT, *(f"--set={s}" for s in [*settings, "quality.share=0"])) as cluster:
            for load, workload in LOADS.items():
                target = Target(f"grpc://{cluster.address}", pid=cluster.process.pid)
                report = asyncio.run(run(target, workload))
                found = report.summary()
                first, heard_s = (
                    found["first_audio_ms"],
                    found["audio_s"] - found["unheard_audio_s"],
                )
                print(
                    f"| {name} | {load} | {first['p50']:.0f}, {first['p99']:.0f} ms "
                    f"| {found['on_time_share']:.1%} "
                    f"| {found['with_underrun']} of {found['heard']} "
                    f"| {1000 * found['audio_s'] / found['packets']:.0f} ms "
                    f"| {1000 * report.cpu_s / heard_s:.0f} ms "
                    f"| {found['utterances'] - found['heard']} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
