"""Ports that tests which run side by side do not take from each other."""

import contextlib
import itertools
import os
import socket

# Above Ray's workers and below those that Linux hands out, in a range for each process.
_FIRST = 20_000 + os.getpid() % 120 * 100
_PORTS = itertools.cycle(range(_FIRST, _FIRST + 100))


def free_ports(count):
    found = []
    for port in itertools.islice(_PORTS, 100):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            found.append(port)
        if len(found) == count:
            return found
    raise OSError("no port is free")
