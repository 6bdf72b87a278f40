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
