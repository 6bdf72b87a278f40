"""Which connections the HTTP port keeps when it is full.

Every connection gets into the lobby, where it may ask for a probe. Any other request takes one of
the places, if need be from the connection that has been idle longest. That one goes back to the
lobby while it closes. An overfull lobby cuts off whoever came first.
"""

import contextlib
import socket
from typing import Protocol

_LOBBY_SIZE = 256  # With every place taken. This many may come while a probe shakes hands.


class Holder(Protocol):
    @property
    def is_busy(self) -> bool: ...

    def give_way(self) -> None:
        """Closes in good order."""


class Place:
    """One connection's standing, from its accept until `leave`."""

    def __init__(self, places: "Places", peer: socket.socket) -> None:
        self._places, self.peer = places, peer
        self.holder: Holder | None = None

    def take(self) -> bool:
        """False if every place is busy."""
        return self._places.give(self)

    def touch(self) -> None:
        self._places.touch(self)

    def leave(self) -> None:
        self._places.remove(self)


class Places:
    def __init__(self, count: int) -> None:
        self._count = count
        self._lobby: dict[Place, None] = {}  # Both have the oldest first.
        self._held: dict[Place, None] = {}

    def enter(self, peer: socket.socket) -> Place:
        if len(self._lobby) + len(self._held) >= self._count + _LOBBY_SIZE:
            self.remove(first := next(iter(self._lobby)))
            with contextlib.suppress(OSError):  # Its transport or handshake then closes it.
                first.peer.shutdown(socket.SHUT_RDWR)
        self._lobby[place := Place(self, peer)] = None
        return place

    def give(self, place: Place) -> bool:
        if place in self._lobby and (len(self._held) < self._count or self._free_one()):
            self._held[place] = self._lobby.pop(place)
        return place in self._held

    def touch(self, place: Place) -> None:
        if place in self._held:
            self._held[place] = self._held.pop(place)

    def remove(self, place: Place) -> None:
        self._lobby.pop(place, None)
        self._held.pop(place, None)

    def _free_one(self) -> bool:
        for place in self._held:
            if place.holder and not place.holder.is_busy:
                self._lobby[place] = self._held.pop(place)
                place.holder.give_way()
                return True
        return False
