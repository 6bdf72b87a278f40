"""Kills Serve's controller in mid-utterance, and keeps speaking until it is back."""

from typing import Any

import psutil

from firstword import Client
from load_tests.crowd import Crowd
from load_tests.drills.interruption import Witnesses
from tests.support.cluster import Cluster, wait_for


def run(cluster: Cluster) -> dict[str, Any]:
    def controllers() -> list[psutil.Process]:
        return cluster.processes(titled="ray::ServeController")

    def replicas() -> set[int]:
        """Not from a router's status, which may still list one that has just been replaced."""
        return {process.pid for process in cluster.processes(titled="ray::ServeReplica")}

    (old,), pids = controllers(), replicas()
    with Client(cluster.address) as client, Crowd(cluster.address, 2, ramp_s=0) as crowd:
        outcome = Witnesses(client).hear_through(old.kill)
        wait_for(lambda: [new for new in controllers() if new != old], 60, 0.2)
        so_far = len(crowd.hearings)
        wait_for(lambda: len(crowd.hearings) >= so_far + 3, 60)
    return {
        "outcome": outcome,
        "other_utterances": len(crowd.admitted),
        "refused": len(crowd.refused),
        "errors": crowd.errors,
        "same_replicas": bool(pids) and pids == replicas(),
    }


def main() -> None:
    with Cluster() as cluster:
        print(run(cluster))


if __name__ == "__main__":
    main()
