"""The asyncio client.

It drives the blocking client from a thread per utterance. `grpc.aio` reports INTERNAL in place of
the server's status when a write races with a refusal, which would hide the cause from callers.
"""

import asyncio
import os
from collections.abc import AsyncIterable, AsyncIterator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, Unpack

from firstword.client import DEFAULT_ADDRESS, DEFAULT_MAX_RETRIES, DEFAULT_RESUME_S, Client
from firstword.options import Options
from firstword.speech import Speech
from firstword.v1 import speech_pb2 as pb


class AsyncSpeech:
    """As `Speech`, read with `async for`. The methods that send never block, so are not awaited."""

    def __init__(self, speech: Speech, pieces: AsyncIterable[str] | None = None) -> None:
        self._speech = speech
        self._events = speech.events()
        # Not the loop's shared pool: a few waiting utterances would fill it.
        self._reader = ThreadPoolExecutor(1, "firstword")
        self._next_event: asyncio.Future[pb.Event | None] | None = None
        self._sender = None if pieces is None else asyncio.create_task(self._send_all(pieces))
        self.send = speech.send
        self.flush = speech.flush
        self.finalize = speech.finalize
        self.report_playback = speech.report_playback
        self.heard = speech.heard
        self._is_cancelled = False

    @property
    def started(self) -> pb.Started | None:
        return self._speech.started

    @property
    def done(self) -> pb.Done | None:
        return self._speech.done

    def cancel(self) -> None:
        self._is_cancelled = True
        self._speech.cancel()
        if self._sender:
            self._sender.cancel()

    async def events(self) -> AsyncIterator[pb.Event]:
        try:
            while event := await self._read_event():
                # The thread may have read a packet just before the cancel.
                if not (self._is_cancelled and event.HasField("audio")):
                    yield event
        except Exception:
            self.cancel()
            raise

    async def read(self) -> bytes:
        return b"".join([data async for data in self])

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for event in self.events():
            if data := event.audio.data:
                yield data

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self.cancel()
        if self._sender:
            await asyncio.wait([self._sender])

    async def _read_event(self) -> pb.Event | None:
        # A read that its caller gave up on is kept for the next, so a timeout loses no audio.
        self._next_event = self._next_event or asyncio.wrap_future(
            self._reader.submit(next, self._events, None)
        )
        event = await asyncio.shield(self._next_event)
        self._next_event = None
        return event

    async def _send_all(self, pieces: AsyncIterable[str]) -> None:
        try:
            async for piece in pieces:
                self.send(piece)
            self.finalize()
        except Exception as error:
            self._speech._abort(error)


class AsyncClient:
    """As `Client`. `speak` also takes an async iterable, such as an LLM's tokens."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        api_key: str | None = None,
        tls: bool = False,
        ca_file: str | os.PathLike[str] | None = None,
        tls_server_name: str | None = None,
        max_retries: int = DEFAULT_MAX_RETRIES,
        resume_s: float = DEFAULT_RESUME_S,
    ) -> None:
        self._client = Client(
            address,
            api_key=api_key,
            tls=tls,
            ca_file=ca_file,
            tls_server_name=tls_server_name,
            max_retries=max_retries,
            resume_s=resume_s,
        )

    def speak(
        self,
        text: str | Iterable[str] | AsyncIterable[str],
        *,
        timeout_s: float | None = None,
        traceparent: str | None = None,
        **options: Unpack[Options],
    ) -> AsyncSpeech:
        if isinstance(text, AsyncIterable):
            options["text_arrival"] = options.get("text_arrival") or "live"
            return AsyncSpeech(
                self._client.stream(timeout_s=timeout_s, traceparent=traceparent, **options), text
            )
        return AsyncSpeech(
            self._client.speak(text, timeout_s=timeout_s, traceparent=traceparent, **options)
        )

    def stream(
        self,
        *,
        timeout_s: float | None = None,
        traceparent: str | None = None,
        **options: Unpack[Options],
    ) -> AsyncSpeech:
        return AsyncSpeech(
            self._client.stream(timeout_s=timeout_s, traceparent=traceparent, **options)
        )

    async def voices(self, *, timeout_s: float | None = 10) -> list[pb.Voice]:
        return await asyncio.to_thread(self._client.voices, timeout_s=timeout_s)

    async def close(self) -> None:
        await asyncio.to_thread(self._client.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()
