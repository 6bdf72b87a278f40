"""The HTTP port. uvicorn speaks the protocol, and accepting is ours.

Its own loop cannot bound connections, which it counts only once a request has come, and takes one
certificate for good.
"""

import asyncio
import math
import socket
from functools import partial
from typing import Any

import h11
import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from serve_app.api.http.messages import max_json_bytes
from serve_app.api.http.places import Place, Places
from serve_app.api.http.refusals import refusal
from serve_app.api.http.socket_protocol import SocketProtocol
from serve_app.api.ports import listen
from serve_app.api.tls import watch_certificate
from serve_app.config import Settings
from serve_app.errors import overloaded

_ACCEPT_RETRY_S = 0.1
_KEEPALIVE_S = 30
_MAX_UNSENT_BYTES = 64 * 1024
_PROBES = ("/healthz", "/readyz")


class _Connection(H11Protocol):
    """Closes when a request takes longer than `request_s` to arrive."""

    def __init__(
        self, config: uvicorn.Config, state: ServerState, place: Place, request_s: float
    ) -> None:
        super().__init__(config, state, {"place": place})
        self._place, self._request_s = place, request_s
        self._timer: asyncio.TimerHandle | None = None
        place.holder = self

    @property
    def is_busy(self) -> bool:
        """From the end of a request until its answer has been sent."""
        if self.transport.get_write_buffer_size():
            return True
        return not (self.cycle is None or self.cycle.more_body or self.cycle.response_complete)

    def give_way(self) -> None:
        self.transport.close()

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.app_state["transport"] = transport  # ASGI has no way to cut a connection.
        self._time_request()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._place.touch()
        self._time_request()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._place.touch()

    def connection_lost(self, exc: Exception | None) -> None:
        self._place.leave()
        super().connection_lost(exc)
        self._time_request()

    def _time_request(self) -> None:
        if self in self.connections and self.conn.their_state in (h11.IDLE, h11.SEND_BODY):
            self._timer = self._timer or self.loop.call_later(self._request_s, self.transport.abort)
        elif self._timer:
            self._timer.cancel()
            self._timer = None


class HttpServer:
    def __init__(self, routes: FastAPI, settings: Settings) -> None:
        self._limits = settings.limits
        self._certificate = watch_certificate(settings.tls)
        self._config = uvicorn.Config(
            partial(_answer, routes),
            interface="asgi3",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            ws=SocketProtocol,
            ws_max_size=max_json_bytes(settings),
            ws_ping_interval=None,  # LiveKit leaves pooled sockets unread for minutes.
            limit_connection_max_age=math.ceil(age_s)
            if (age_s := self._limits.connection_age_s)
            else None,
            timeout_keep_alive=round(settings.limits.idle_connection_s),
        )
        self._state = ServerState()
        self._places = Places(self._limits.max_connections)
        self._handshakes: set[asyncio.Task[None]] = set()

    def start(self, host: str, port: int) -> None:
        self._listener = listen(host, port, shared=True)
        self._listener.setblocking(False)
        self._jobs = [asyncio.create_task(self._accept())]
        if self._certificate:
            self._jobs.append(asyncio.create_task(self._certificate.follow()))

    def retire(self) -> None:
        """Each connection closes once its present response, or its open turns, have ended."""
        for connection in list(self._state.connections):
            if isinstance(connection, SocketProtocol):
                connection.retire(0)
            else:
                connection.shutdown()

    async def stop_listening(self) -> None:
        for job in self._jobs:
            job.cancel()
        await asyncio.wait(self._jobs)
        self._listener.close()

    async def stop(self, grace_s: float) -> None:
        await self.stop_listening()
        for handshake in self._handshakes:
            handshake.cancel()
        self.retire()
        if self._state.tasks:
            await asyncio.wait(self._state.tasks, timeout=grace_s)
        for connection in list(self._state.connections):
            connection.transport.abort()

    async def _accept(self) -> None:
        while True:
            try:
                peer, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError:  # Out of descriptors, or the peer has left already.
                await asyncio.sleep(_ACCEPT_RETRY_S)
                continue
            handshake = asyncio.create_task(self._greet(peer))
            self._handshakes.add(handshake)
            handshake.add_done_callback(self._handshakes.discard)
            await asyncio.sleep(0)  # A flood of connections must not hold the loop.

    async def _greet(self, peer: socket.socket) -> None:
        limit_s = self._limits.handshake_s
        context = self._certificate.value.for_http if self._certificate else None
        place = self._places.enter(peer)
        try:
            _tune(peer, self._limits.idle_connection_s)
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: _Connection(self._config, self._state, place, limit_s),
                peer,
                ssl=context,
                ssl_handshake_timeout=limit_s if context else None,
            )
        except OSError:  # A failed handshake closes its socket.
            place.leave()


async def _answer(routes: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["path"] in _PROBES or scope["state"]["place"].take():
        await routes(scope, receive, send)
    else:
        error = overloaded("max_streams", "all of the router's connections are busy")
        await refusal(error)(scope, receive, send)


def _tune(peer: socket.socket, idle_s: float) -> None:
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in (
        (socket.TCP_NODELAY, 1),
        (socket.TCP_NOTSENT_LOWAT, _MAX_UNSENT_BYTES),  # Or we would speak far ahead of a reader.
        # These two end a connection whose peer has vanished, or never takes its last bytes.
        (socket.TCP_KEEPIDLE, _KEEPALIVE_S),
        (socket.TCP_USER_TIMEOUT, round(1000 * idle_s)),
    ):
        peer.setsockopt(socket.IPPROTO_TCP, option, value)
