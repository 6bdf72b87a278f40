"""Two Ray nodes in network namespaces of their own, cut apart in mid-utterance.

It needs `unshare`, `nsenter` and `ip`. The two namespaces reach each other and nothing else.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from firstword import Client
from load_tests.drills.failover import WITH_SPARES
from load_tests.drills.interruption import Witnesses
from tests.support.cluster import Cluster, wait_for
from tests.support.ray_node import ray_environment, ray_node

COMMAND = ("unshare", "--map-root-user", "--net", sys.executable, "-m", __spec__.name, "--inside")
_NEAR, _FAR = "10.99.0.1", "10.99.0.2"
_PLACES = [f"--set={name}.ray_resource={name}" for name in ("router", "lm", "decoder")]


def _ip(command: str, prefix: tuple[str, ...] = ()) -> None:
    subprocess.run([*prefix, "ip", *command.split()], check=True)


@contextmanager
def _far_namespace() -> Iterator[tuple[str, ...]]:
    """Yields the prefix that runs a command there."""
    holding = ["unshare", "--net", "sh", "-c", "echo; read _"]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout and holder.stdout.readline()
        there = ("nsenter", f"--target={holder.pid}", "--net")
        _ip(f"link add near type veth peer name far netns {holder.pid}")
        for name, address, prefix in (("near", _NEAR, ()), ("far", _FAR, there)):
            for command in ("link set lo up", f"addr add {address}/24 dev {name}"):
                _ip(command, prefix)
            _ip(f"link set {name} up", prefix)
        yield there


def _node(address: str, **resources: int) -> list[str]:
    places = json.dumps({"lm": 1, "decoder": 1} | resources)
    return [f"--node-ip-address={address}", "--num-cpus=2", f"--resources={places}"]


def _run() -> None:
    env, head = ray_environment(is_loopback_only=False), f"{_NEAR}:6379"
    with (
        _far_namespace() as there,
        ray_node(env, "--head", *_node(_NEAR, router=1)),
        ray_node(env, f"--address={head}", *_node(_FAR), prefix=there),
    ):
        settings = [*WITH_SPARES, *_PLACES, "--set=stream.drain_s=1"]
        with Cluster("--ray-address", head, *settings, env=env) as cluster:
            nodes = sorted(row["node"] for row in cluster.replicas())
            assert nodes == [_NEAR] * 3 + [_FAR] * 2, nodes
            with Client(cluster.address) as client:
                witnesses = Witnesses(client)
                cut = witnesses.hear_through(lambda: _ip("link set far down", there))
                apart = witnesses.hear_through(lambda: None)
                _ip("link set far up", there)
                wait_for(lambda: {row["breaker"] for row in cluster.replicas()} == {"closed"}, 60)
            print(json.dumps({"cut": asdict(cut), "while_apart": asdict(apart)}), flush=True)


if __name__ == "__main__":
    if "--inside" in sys.argv:
        _run()
    else:
        subprocess.run(COMMAND, check=True)
