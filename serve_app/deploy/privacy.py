"""Keeps an embedded Ray on loopback, and stops it from calling out. Imports Ray only when asked."""

import os
import secrets
from typing import Any

_ENV = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Binds loopback, on Linux too.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # Or a late call could start a second cluster.
    "RAY_AUTH_MODE": "token",  # Other users of this machine can reach loopback too.
}
_TOKEN = secrets.token_hex(32)  # Ray reads it once, however many clusters a process starts.
WORKER_HOOK = f"{__name__}.bind_serve_to_loopback"


def confine_ray() -> None:
    """Call before anything imports Ray, which reads these on import."""
    os.environ.update(_ENV, RAY_AUTH_TOKEN=_TOKEN)
    keep_dashboard_off()


def keep_dashboard_off() -> None:
    """Even when told not to, Ray starts it, and it asks cloud metadata addresses where it runs."""
    from ray._private.node import Node

    Node.start_api_server = lambda *args, **kwargs: None


def bind_serve_to_loopback() -> None:
    """Runs in each worker. Serve opens a port on every interface there, with no setting for it."""
    from ray.serve._private import replica

    add_port = replica.add_port_to_grpc_server

    def add_loopback_port(server: Any, address: str) -> Any:
        return add_port(server, address.replace("[::]", "127.0.0.1"))

    replica.add_port_to_grpc_server = add_loopback_port
