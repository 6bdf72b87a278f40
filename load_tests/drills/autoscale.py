"""A rising load on Piper, whose decoder does most of the work, and then a light one."""

import time
from contextlib import ExitStack
from typing import Any

from load_tests.crowd import Crowd
from tests.support.cluster import Cluster, wait_for

SCALING = (
    "--set=lm.max_replicas=3",
    "--set=decoder.max_replicas=3",
    "--set=autoscaling.down_delay_s=5",
)
_STEP_S, _MAX_STEPS = 6, 100
_HOLD_S = 10
_DECODER = "ray::ServeReplica:firstword:decoder"  # Its process, which is there before it is warm.


def run(cluster: Cluster) -> dict[str, Any]:
    counts: dict[str, list[int]] = {"lm": [], "decoder": []}

    def count_decoders() -> int:
        for stage, seen in counts.items():
            seen.append(len(cluster.replicas(stage)))
        return counts["decoder"][-1]

    def watch(duration_s: float) -> None:
        for _ in range(round(2 * duration_s)):
            count_decoders()
            time.sleep(0.5)

    with Crowd(cluster.address, 2) as regulars:
        crowds = [regulars]
        with ExitStack() as rush:
            while len(cluster.processes(titled=_DECODER)) == 1 and len(crowds) < _MAX_STEPS:
                crowds.append(rush.enter_context(Crowd(cluster.address, 1, ramp_s=0)))
                watch(_STEP_S)
            wait_for(lambda: count_decoders() > 1, 120, 0.5)
            refused_before = sum(len(crowd.refused) for crowd in crowds)
            watch(_HOLD_S)
        wait_for(lambda: count_decoders() == 1, 120, 0.5)
    return {
        "listeners": 1 + len(crowds),
        "most_lms": max(counts["lm"]),
        "most_decoders": max(counts["decoder"]),
        "decoders_at_the_end": counts["decoder"][-1],
        "refused_before_the_second_decoder": refused_before,
        "utterances": sum(len(crowd.admitted) for crowd in crowds),
        "errors": [error for crowd in crowds for error in crowd.errors],
    }


def main() -> None:
    with Cluster(*SCALING) as cluster:
        print(run(cluster))


if __name__ == "__main__":
    main()
