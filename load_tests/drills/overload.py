"""Three times capacity, with the RTF limit on and off. Writes a plot."""

import argparse
import json
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from load_tests.crowd import Crowd
from load_tests.generator import Hearing
from tests.support.cluster import NO_LIMIT, Cluster

_RAMP_S = 3
_MAX_LISTENERS = 400


@dataclass
class Trial:
    listeners: int
    admitted: list[Hearing]
    refusal_ms: list[float]
    errors: list[str]
    served: float  # The mean number of people who were hearing speech.

    @property
    def clean_share(self) -> float:
        return float(np.mean([not h.error and not h.gaps_s for h in self.admitted]))

    def summary(self) -> dict[str, Any]:
        def p99(values: list[float]) -> float | None:
            return round(float(np.percentile(values, 99)), 1) if values else None

        return {
            "listeners": self.listeners,
            "admitted": len(self.admitted),
            "without_underrun": round(self.clean_share, 4),
            "first_audio_p99_ms": p99([1000 * h.first_audio_s for h in self.admitted if h.packets]),
            "refused": len(self.refusal_ms),
            "refusal_p99_ms": p99(self.refusal_ms),
            "listeners_served": round(self.served, 1),
            "errors": self.errors,
        }


def try_load(cluster: Cluster, listeners: int, duration_s: float, ramp_s: float = _RAMP_S) -> Trial:
    with Crowd(cluster.address, listeners, ramp_s=ramp_s) as crowd:
        start = time.perf_counter() + _RAMP_S
        time.sleep(_RAMP_S + duration_s)
    heard_s = sum(hearing.heard_between(start, start + duration_s) for hearing in crowd.admitted)
    refusal_ms = [1000 * hearing.elapsed_s for hearing in crowd.refused]
    trial = Trial(listeners, crowd.admitted, refusal_ms, crowd.errors, heard_s / duration_s)
    print(json.dumps(trial.summary()), flush=True)
    return trial


def find_capacity(cluster: Cluster, duration_s: float) -> tuple[int, list[Trial]]:
    """The most listeners at once for which 99% have no underrun."""
    trials: list[Trial] = []
    low, high = 0, _MAX_LISTENERS
    while high - low > max(1, low // 16):
        size = (low + high) // 2 if high < _MAX_LISTENERS else min(max(12, 2 * low), high - 1)
        trials.append(try_load(cluster, size, duration_s))
        low, high = (size, high) if trials[-1].clean_share >= 0.99 else (low, size)
    return low, trials


def plot(capacity: int, series: dict[str, list[Trial]], path: Path) -> None:
    from matplotlib.figure import Figure

    panels = {
        "Admitted utterances with no underrun, %": lambda trial: 100 * trial.clean_share,
        "First audio at p99, ms": lambda trial: trial.summary()["first_audio_p99_ms"],
        "Listeners served": lambda trial: trial.served,
    }
    figure = Figure(figsize=(12, 3.4), layout="constrained")
    for axes, (title, measure) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        for label, trials in series.items():
            trials = sorted(trials, key=lambda trial: trial.listeners)
            loads = [trial.listeners / capacity for trial in trials]
            axes.plot(loads, list(map(measure, trials)), "o-", label=label)
        axes.set(title=title, xlabel=f"Load, in capacities of {capacity} listeners", ylim=(0, None))
        axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="for each load")
    parser.add_argument("--plot", type=Path, default=Path("overload.png"))
    args = parser.parse_args()
    print("Limit off:")
    with Cluster(NO_LIMIT) as cluster:
        capacity, off = find_capacity(cluster, args.seconds)
        off += [try_load(cluster, times * capacity, args.seconds) for times in (2, 3)]
    print(f"Capacity is {capacity} listeners. Limit on:")
    with Cluster() as cluster:
        on = [try_load(cluster, round(t * capacity), args.seconds) for t in (0.5, 1, 2)]
        on.append(try_load(cluster, 3 * capacity, 3 * args.seconds))
        print("And arriving in one instant:")
        try_load(cluster, 3 * capacity, args.seconds, ramp_s=0)
    print("Limit off again, since a shared machine's speed drifts:")
    with Cluster(NO_LIMIT) as cluster:
        later, _ = find_capacity(cluster, args.seconds)
    shares = " and ".join(f"{on[-1].served / size:.0%} of {size}" for size in (capacity, later))
    print(f"Served at 3 times capacity (target: 85%): {shares}")
    plot(capacity, {"Limit off": off, "Limit at RTF 0.8": on}, args.plot)


if __name__ == "__main__":
    main()
