"""One of two decoders fails a fifth of its streams, and then recovers."""

import time
from typing import Any

from load_tests.crowd import Crowd
from load_tests.drills.failover import WITH_SPARES
from tests.support.cluster import Cluster, wait_for

SHORT_TEXTS = ("Yes.", "One moment.", "Thank you.", "Of course.")
_LISTENERS = 8


def run(cluster: Cluster) -> dict[str, Any]:
    sick = cluster.replicas("decoder")[0]
    switch = cluster.hooks / f"{sick['pid']}.failure_rate"

    def seconds_until(wanted: str) -> float:
        started = time.monotonic()
        wait_for(lambda: cluster.replica(sick["id"])["breaker"] == wanted, 90, 0.1)
        return round(time.monotonic() - started, 1)

    with Crowd(cluster.address, _LISTENERS, SHORT_TEXTS, ramp_s=1) as crowd:
        wait_for(lambda: len(crowd.admitted) >= 3 * _LISTENERS)
        switch.write_text("0.2")
        out_s = seconds_until("open")
        switch.write_text("0")
        back_s = seconds_until("closed")
    return {
        "out_of_rotation_after_s": out_s,
        "back_after_s": back_s,
        "utterances": len(crowd.admitted),
        "failovers": sum(hearing.failovers for hearing in crowd.admitted),
        "errors": crowd.errors,
    }


def main() -> None:
    with Cluster(*WITH_SPARES, has_hooks=True) as cluster:
        for _ in range(5):
            print(run(cluster), flush=True)


if __name__ == "__main__":
    main()
