"""uvicorn's WebSocket protocol, with the bounds and the silence that speech needs."""

import asyncio
import logging
from collections.abc import Collection
from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.server import ServerProtocol

# Tells the socket's reader to close it between turns.
RETIRE: Any = {"type": "websocket.receive"}

_COMPRESSED_PATH = "/v1/stream"  # Elsewhere audio is in the text frames, and too costly to deflate.
_SLICE_BYTES = 4096
_MAX_INFLATED_MESSAGES = 4  # Of the largest size, from one read.
_MAX_UNREAD_BYTES = 4 * 2**20

# It would log each URL, which may hold a key, and at the debug level each frame.
_SILENT = logging.Logger("websocket", logging.CRITICAL + 1)


class _Frames(ServerProtocol):
    def send_binary(self, data: Any, fin: bool = True) -> None:
        """Uncompressed, since audio would not shrink."""
        extensions, self.extensions = self.extensions, []
        try:
            super().send_binary(data, fin)
        finally:
            self.extensions = extensions


class SocketProtocol(WebSocketsSansIOProtocol):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.logger = _SILENT
        extensions, most = self.conn.available_extensions, self.config.ws_max_size
        self.conn = _Frames(extensions=extensions, max_size=most, logger=_SILENT)
        self._aging: asyncio.TimerHandle | None = None
        self._num_inflated_bytes = 0
        self._place = self.app_state["place"]
        self._place.holder = self
        self._is_awaited = False  # Its reader has dealt with every message so far.
        self.turns: Collection[object] = ()  # The reader's open ones.

    @property
    def is_busy(self) -> bool:
        if self.turns or self.transport.get_write_buffer_size():
            return True
        return not (self.close_sent or (self._is_awaited and self.queue.empty()))

    def give_way(self) -> None:
        self.retire(0)

    async def receive(self) -> Any:
        self._is_awaited = True
        try:
            return await super().receive()
        finally:
            self._is_awaited = False
            self._place.touch()

    def handle_connect(self, event: Any) -> None:
        if event.path.partition("?")[0] != _COMPRESSED_PATH:
            self.conn.available_extensions = None
        if age_s := self.config.limit_connection_max_age:
            self._aging = self.loop.call_later(age_s, self.retire, 0)
        super().handle_connect(event)

    def retire(self, within: float) -> None:
        if self.handshake_complete:
            self.queue.put_nowait(RETIRE)

    def connection_lost(self, exc: Exception | None) -> None:
        self._place.leave()
        if self._aging:
            self._aging.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        # In slices, since a little compressed data can stand for very much.
        self._num_inflated_bytes, most = 0, _MAX_INFLATED_MESSAGES * self.config.ws_max_size
        for start in range(0, len(data), _SLICE_BYTES):
            if self.transport.is_closing():
                return
            super().data_received(data[start : start + _SLICE_BYTES])
            is_deaf = self.transport.get_write_buffer_size() > _MAX_UNREAD_BYTES  # To its pongs.
            if is_deaf or self._num_inflated_bytes > most + len(data):
                self.transport.abort()

    def send_receive_event_to_app(self) -> None:
        self._num_inflated_bytes += sum(map(len, self.frames))
        super().send_receive_event_to_app()
