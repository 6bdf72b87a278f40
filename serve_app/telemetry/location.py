"""Where this process runs, as the chart's variables tell it."""

import os
import socket

_POD, _NODE = "K8S_POD_NAME", "K8S_NODE_NAME"


def location_labels() -> dict[str, str]:
    """Not `pod` and `node`, which Prometheus sets to those of the router that it scrapes."""
    pod = {"replica_pod": name} if (name := os.getenv(_POD)) else {}
    return pod | {"replica_node": os.getenv(_NODE) or socket.gethostname()}


def location_attributes() -> dict[str, str]:
    """The same, under OpenTelemetry's names."""
    pod = {"k8s.pod.name": name} if (name := os.getenv(_POD)) else {}
    node = os.getenv(_NODE)
    return pod | ({"k8s.node.name": node} if node else {"host.name": socket.gethostname()})
