"""Kills and freezes stage replicas under load, with a spare one running."""

import argparse
import itertools
import os
import signal
import time
from functools import partial

from firstword import Client
from load_tests.crowd import Crowd
from load_tests.drills.interruption import Outcome, Witnesses, merge
from serve_app.config import STAGES
from tests.support.cluster import Cluster

WITH_SPARES = ("--set=lm.min_replicas=2", "--set=decoder.min_replicas=2")
_LISTENERS = 4


def strike(cluster: Cluster, witnesses: Witnesses, stage: str, number: int) -> Outcome:
    """Returns once Serve has replaced the replica."""
    victims = []

    def signal_the_busiest() -> None:
        victims.append(max(cluster.replicas(stage), key=lambda row: row["streams"]))
        os.kill(victims[0]["pid"], number)

    outcome = witnesses.hear_through(signal_the_busiest)
    cluster.wait_until_replaced(victims[0], count=2)
    return outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--freezes", type=int, default=5)
    args = parser.parse_args()
    plan = {"kill": (signal.SIGKILL, args.kills), "freeze": (signal.SIGSTOP, args.freezes)}
    with Cluster(*WITH_SPARES) as cluster, Client(cluster.address) as client:
        hit = partial(strike, cluster, Witnesses(client))
        for name, (number, count) in plan.items():
            outcomes = []
            with Crowd(cluster.address, _LISTENERS) as crowd:
                for stage in itertools.islice(itertools.cycle(STAGES), count):
                    started = time.monotonic()
                    outcomes.append(hit(stage, number))
                    took_s = time.monotonic() - started
                    print(f"{name} {stage}: {outcomes[-1]}, replaced in {took_s:.0f} s", flush=True)
            if outcomes:
                gap_s = max((gap for h in crowd.admitted for gap in h.gaps_s), default=0)
                print(f"{count} {name}s: {merge(outcomes)}")
                print(
                    f"  {len(crowd.admitted)} other utterances: errors {crowd.errors}, "
                    f"refused {len(crowd.refused)}, longest gap {1000 * gap_s:.0f} ms"
                )


if __name__ == "__main__":
    main()
