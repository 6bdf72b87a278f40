"""Kills the router that is speaking, with a second one running."""

import argparse
import contextlib
import os
import random
import signal
import time

import psutil

from firstword import Client
from load_tests.crowd import Crowd
from load_tests.drills.interruption import Outcome, Witnesses, merge
from tests.support.cluster import Cluster, wait_for

TWO_ROUTERS = "--set=router.replicas=2"
_LISTENERS = 4


def strike(cluster: Cluster, witnesses: Witnesses, delay_s: float = 0) -> Outcome:
    """Kills the router that the witnesses are connected to. Returns once Serve has replaced it."""
    victims: set[int] = set()
    while len(victims) != 1:  # Another client may connect in the same instant.
        witnesses.client.close()
        before, witnesses.client = _callers(cluster), Client(cluster.address)
        witnesses.client.voices()
        victims = {pid for pid, _ in _callers(cluster) - before}
    (victim,) = victims

    def kill() -> None:
        time.sleep(delay_s)
        os.kill(victim, signal.SIGKILL)

    with witnesses.client:
        outcome = witnesses.hear_through(kill)

    def is_replaced() -> bool:
        with contextlib.suppress(OSError):
            pids = {row["pid"] for row in cluster.replicas("router")} - {victim}
            return len(pids) == 2 and all(_listens(pid, _port(cluster)) for pid in pids)
        return False

    wait_for(is_replaced, 200, 0.2)
    return outcome


def _callers(cluster: Cluster) -> set[tuple[int, int]]:
    """Each gRPC connection's router, and its client's port."""
    return {
        (row["pid"], connection.raddr.port)
        for row in cluster.replicas("router")
        for connection in psutil.Process(row["pid"]).net_connections()
        if connection.raddr and connection.laddr.port == _port(cluster)
    }


def _port(cluster: Cluster) -> int:
    return int(cluster.address.rpartition(":")[2])


def _listens(pid: int, port: int) -> bool:
    return any(c.laddr.port == port for c in psutil.Process(pid).net_connections())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    count, outcomes, rng = parser.parse_args().kills, [], random.Random(0)
    with Cluster(TWO_ROUTERS) as cluster, Client(cluster.address) as client:
        witnesses = Witnesses(client)
        with Crowd(cluster.address, _LISTENERS, ramp_s=0) as crowd:
            for number in range(count):  # Every other one comes at the worst moment.
                outcomes.append(strike(cluster, witnesses, rng.uniform(0, 0.5) * (number % 2)))
                print(outcomes[-1], flush=True)
    gap_s = max((gap for hearing in crowd.admitted for gap in hearing.gaps_s), default=0)
    print(f"{count} kills: {merge(outcomes)}")
    print(
        f"  {len(crowd.admitted)} other utterances: errors {crowd.errors}, "
        f"refused {len(crowd.refused)}, longest gap {1000 * gap_s:.0f} ms"
    )


if __name__ == "__main__":
    main()
