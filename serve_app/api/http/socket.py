"""A WebSocket that carries turns of speech, and closes between them when it should go."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Coroutine
from typing import Any, Self

from fastapi import WebSocket, WebSocketDisconnect

from serve_app.api.http.socket_protocol import RETIRE
from serve_app.config import Settings
from serve_app.errors import RequestError, Status
from serve_app.timers import QuietTimer

GOING_AWAY = 1001  # Clients take it as a reason to reconnect.


class Socket:
    def __init__(self, websocket: WebSocket, settings: Settings) -> None:
        self._websocket, self._timeout_s = websocket, settings.stream.timeout_s
        self._idle = QuietTimer(settings.limits.idle_connection_s, self._leave_if_idle)
        self._leaving: asyncio.Task[None] | None = None
        self._is_retiring = False
        self._turns: set[asyncio.Task[None]] = set()
        websocket.scope["state"]["place"].holder.turns = self._turns  # They keep its place.

    async def __aenter__(self) -> Self:
        await self._websocket.accept()
        self._idle.touch()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        for turn in self._turns:
            turn.cancel()
        await asyncio.gather(*self._turns, return_exceptions=True)
        self._idle.cancel()

    @property
    def num_turns(self) -> int:
        return len(self._turns)

    def start_turn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        turn = asyncio.create_task(work)
        self._turns.add(turn)
        turn.add_done_callback(self._end_turn)
        return turn

    async def messages(self) -> AsyncIterator[str | bytes]:
        while (message := await self._websocket.receive())["type"] == "websocket.receive":
            if message is RETIRE:
                self._is_retiring = True
                self._leave_if_idle()
                continue
            self._idle.touch()
            yield message.get("text") or message.get("bytes") or ""
            await asyncio.sleep(0)  # Thousands may be waiting, and must not hold the event loop.

    async def send(self, data: str | bytes | dict[str, Any]) -> None:
        """What is sent to a client that has gone is dropped: `messages` ends its turns."""
        data = json.dumps(data) if isinstance(data, dict) else data
        kind = "text" if isinstance(data, str) else "bytes"
        await self._send({"type": "websocket.send", kind: data})

    async def close(self, code: int) -> None:
        with contextlib.suppress(RequestError):
            await self._send({"type": "websocket.close", "code": code})

    async def _send(self, message: dict[str, Any]) -> None:
        try:
            async with asyncio.timeout(self._timeout_s):
                await self._websocket.send(message)
        except TimeoutError:
            self._websocket.scope["state"]["transport"].abort()
            raise RequestError(Status.DEADLINE_EXCEEDED, "the audio was not read") from None
        except (WebSocketDisconnect, RuntimeError):  # RuntimeError: we have closed it.
            await asyncio.sleep(0)

    def _end_turn(self, turn: asyncio.Task[None]) -> None:
        self._turns.discard(turn)
        self._idle.touch()
        if self._is_retiring:
            self._leave_if_idle()

    def _leave_if_idle(self) -> None:
        if not self._turns:
            self._leaving = self._leaving or asyncio.create_task(self.close(GOING_AWAY))
