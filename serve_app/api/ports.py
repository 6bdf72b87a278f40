"""Sockets for the public ports."""

import os
import resource
import socket

from serve_app.errors import SetupError


def listen(host: str, port: int, shared: bool = False) -> socket.socket:
    """`shared` lets the routers of one machine hold the same port."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family, backlog=2048, reuse_port=shared)
    except OSError as error:
        is_lookup = isinstance(error, socket.gaierror)
        cause = error.strerror if is_lookup else os.strerror(error.errno or 0)
        raise SetupError(f"cannot listen on {host} port {port}: {cause}") from None


def reserve(host: str, port: int) -> socket.socket:
    """Keeps a free port for the routers. Any socket that Ray opens could otherwise be given it."""
    with listen(host, port) as trial:
        family, address = trial.family, trial.getsockname()
    held = socket.socket(family)
    for option in (socket.SO_REUSEADDR, socket.SO_REUSEPORT):
        held.setsockopt(socket.SOL_SOCKET, option, 1)
    if family == socket.AF_INET6:
        held.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
    held.bind(address)  # It never listens, so it takes no connection.
    return held


def free_ports(count: int) -> list[int]:
    sockets = [listen("127.0.0.1", 0) for _ in range(count)]
    ports = [held.getsockname()[1] for held in sockets]
    for held in sockets:
        held.close()
    return ports


def allow_many_sockets() -> None:
    """The usual soft limit on open files is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))
