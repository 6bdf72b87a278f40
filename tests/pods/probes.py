"""A container's probes, with the kubelet's defaults."""

import http.client
import socket
import ssl
import subprocess
import threading
from collections.abc import Iterator

from tests.pods.container import Container
from tests.pods.release import Manifest


def port_of(container: Manifest, port: str | int) -> int | None:
    named = {entry["name"]: entry["containerPort"] for entry in container.get("ports", [])}
    return named.get(port) if isinstance(port, str) else port


def passes(probe: Manifest, container: Container, address: str) -> bool:
    timeout_s = probe.get("timeoutSeconds", 1)
    try:
        match probe:
            case {"exec": {"command": command}}:
                return not container.execute(*command, timeout_s=timeout_s).returncode
            case {"tcpSocket": {"port": port}}:
                with socket.create_connection((address, port_of(container.spec, port)), timeout_s):
                    return True
            case {"httpGet": get}:
                return 200 <= _status(get, container.spec, address, timeout_s) < 400
    except (OSError, http.client.HTTPException, subprocess.TimeoutExpired):
        return False
    raise NotImplementedError(f"the rig has no {probe}")


def verdicts(
    probe: Manifest, container: Container, address: str, stop: threading.Event
) -> Iterator[bool]:
    """Each result that has come often enough in a row to count."""
    needed = {True: probe.get("successThreshold", 1), False: probe.get("failureThreshold", 3)}
    wait_s, last, run_length = probe.get("initialDelaySeconds", 0), None, 0
    while not stop.wait(wait_s):
        result = passes(probe, container, address)
        last, run_length = result, run_length + 1 if result == last else 1
        if run_length >= needed[result]:
            yield result
        wait_s = probe.get("periodSeconds", 10)


def _status(get: Manifest, container: Manifest, address: str, timeout_s: float) -> int:
    place = {"host": address, "port": port_of(container, get["port"]), "timeout": timeout_s}
    if get.get("scheme") == "HTTPS":  # The kubelet checks no certificate.
        connection = http.client.HTTPSConnection(**place, context=ssl._create_unverified_context())
    else:
        connection = http.client.HTTPConnection(**place)
    try:
        connection.request("GET", get["path"])
        return connection.getresponse().status
    finally:
        connection.close()
