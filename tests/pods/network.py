"""A bridge in the rig's own network namespace. It joins the pods, and has no route out."""

import itertools
import subprocess
from pathlib import Path

from tests.pods.host import run

_PREFIX = "192.0.2"  # Reserved for examples.
RIG_ADDRESS = f"{_PREFIX}.1"
_hosts = itertools.count(2)


def make_bridge() -> None:
    if run("ip", "-4", "-brief", "address"):
        raise RuntimeError("the rig needs a new network namespace: run `make pods`")
    commands = ["link set lo up", "link add pods type bridge", "link set pods up"]
    run("ip", "-batch", "-", stdin="\n".join([*commands, f"address add {RIG_ADDRESS}/24 dev pods"]))


class Sandbox:
    """The network, host name and IPC that a pod's containers share."""

    def __init__(self, hostname: str) -> None:
        host = next(_hosts)
        self.address = f"{_PREFIX}.{host}"
        command = ["unshare", "--net", "--uts", "--ipc", "sh", "-c", "echo; exec sleep infinity"]
        self._holder = subprocess.Popen(command, stdout=subprocess.PIPE)
        with self._holder.stdout as made:
            made.readline()
        self.enter = ["nsenter", f"--target={self._holder.pid}", "--net", "--uts", "--ipc"]
        peer = f"peer name eth0 netns {self._holder.pid}"
        outside = [f"link add pod{host} type veth {peer}", f"link set pod{host} master pods up"]
        inside = ["link set lo up", f"address add {self.address}/24 dev eth0", "link set eth0 up"]
        run("ip", "-batch", "-", stdin="\n".join(outside))
        run(*self.enter, "ip", "-batch", "-", stdin="\n".join(inside))
        run(*self.enter, "hostname", hostname)

    def count_unroutable(self) -> int:
        """Attempts to reach an IPv4 address beyond the bridge."""
        lines = Path(f"/proc/{self._holder.pid}/net/snmp").read_text().splitlines()
        names, counts = (line.split() for line in lines if line.startswith("Ip:"))
        return int(counts[names.index("OutNoRoutes")])

    def close(self) -> None:
        self._holder.kill()
        self._holder.wait()
