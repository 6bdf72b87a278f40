"""Firstword's own `Stream`, over gRPC and over a WebSocket: text really streams in."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import grpc
from google.protobuf import json_format

from firstword.v1 import speech_pb2 as pb
from firstword.v1.speech_pb2_grpc import SpeechServiceStub
from serve_app.bench.listener import Door, Listener
from serve_app.bench.openai_door import http_failures, open_session
from serve_app.bench.target import Failure, Target


class _Turn:
    """Both directions of one utterance, whatever carries them."""

    def __init__(self, target: Target, listener: Listener) -> None:
        self._listener, self.is_done = listener, False
        self._outbox: asyncio.Queue[pb.StreamRequest | None] = asyncio.Queue()
        self.has_started = asyncio.Event()
        is_live = len(listener.prompt.pieces) > 1
        self.options = pb.Options(
            model=target.model or "",
            voice=target.voice or "",
            sample_rate=target.sample_rate or 0,
            seed=listener.prompt.seed,
            text_arrival=pb.TEXT_ARRIVAL_LIVE if is_live else pb.TEXT_ARRIVAL_WHOLE,
        )
        listener.on_cancel = lambda: self._outbox.put_nowait(pb.StreamRequest(cancel=pb.Cancel()))
        if listener.workload.reports_playback:
            listener.on_buffer = self._report
        listener.start_clock(listener.workload.text_delay_s)

    async def requests(self, waits_for_start: bool = False) -> AsyncIterator[pb.StreamRequest]:
        yield pb.StreamRequest(start=self.options)
        if waits_for_start:
            await self.has_started.wait()
        self._write(0)
        while request := await self._outbox.get():
            yield request

    def take(self, event: pb.Event) -> None:
        listener, record = self._listener, self._listener.record
        if event.HasField("audio"):
            listener.hear(event.audio.data)
        elif event.HasField("started"):
            listener.begin_body(event.started.sample_rate)
            self.has_started.set()
        elif event.HasField("error"):
            raise Failure(event.error.status, event.error.message)
        elif event.HasField("done"):
            self.is_done, record.failovers = True, event.done.failovers
            if len(listener.prompt.pieces) > 1 and event.done.HasField("first_packet"):
                record.text_wait_s = event.done.first_packet.text_ms / 1000
            if record.cancel_s is not None:
                record.cancel_to_silence_s = listener.now_s - record.cancel_s
            self.stop_writing()

    def stop_writing(self) -> None:
        self._listener.on_cancel, self._listener.on_buffer = lambda: None, None
        self._outbox.put_nowait(None)
        self.has_started.set()

    def _write(self, index: int) -> None:
        listener, pieces = self._listener, self._listener.prompt.pieces
        if listener.record.cancel_s is not None:
            return
        for at, piece in pieces[index:]:
            if at > listener.now_s:
                listener.at(at, functools.partial(self._write, index))
                return
            self._outbox.put_nowait(pb.StreamRequest(text=piece))
            index += 1
        self._outbox.put_nowait(pb.StreamRequest(finalize=pb.Finalize()))

    def _report(self, buffered_s: float) -> None:
        if self._listener.record.cancel_s is None:
            playback = pb.Playback(buffered_ms=round(1000 * buffered_s))
            self._outbox.put_nowait(pb.StreamRequest(playback=playback))


class GrpcDoor(Door):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        parts = urlsplit(target.url)
        if parts.scheme == "grpcs":
            self._channel = grpc.aio.secure_channel(parts.netloc, grpc.ssl_channel_credentials())
        else:
            self._channel = grpc.aio.insecure_channel(parts.netloc, [("grpc.enable_http_proxy", 0)])
        self._stub: Any = SpeechServiceStub(self._channel)

    async def speak(self, listener: Listener) -> None:
        turn, prompt, workload = _Turn(self.target, listener), listener.prompt, listener.workload
        metadata = tuple(self.target.headers.items())
        says_more = workload.reports_playback or prompt.cancel_after_s is not None
        if says_more or workload.text_delay_s or len(prompt.pieces) > 1:
            # grpc.aio turns a refusal into INTERNAL if a write races with it.
            call = self._stub.Stream(turn.requests(waits_for_start=True), metadata=metadata)
        else:
            request = pb.SynthesizeRequest(options=turn.options, text=prompt.text)
            call = self._stub.Synthesize(request, metadata=metadata)
        try:
            async for response in call:
                turn.take(response.event)
        except grpc.aio.AioRpcError as error:
            if not turn.is_done:
                # A refusal says when to come back; a dead port is UNAVAILABLE too, but does not.
                is_hinted = "grpc-retry-pushback-ms" in dict(list(error.trailing_metadata() or ()))
                is_dead = error.code() is grpc.StatusCode.UNAVAILABLE and not is_hinted
                code = "CONNECTION" if is_dead else error.code().name
                raise Failure(code, error.details() or "") from None
        finally:
            call.cancel()
            turn.stop_writing()
        if not turn.is_done:
            raise Failure("BAD_ANSWER", "the call ended before Done")

    async def aclose(self) -> None:
        await self._channel.close()


class WebSocketDoor(Door):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        parts = urlsplit(target.url)
        path = parts.path.rstrip("/").removesuffix("/v1") or "/v1/stream"
        self._session, self._url = open_session(target), parts._replace(path=path).geturl()

    async def speak(self, listener: Listener) -> None:
        with http_failures():
            # The clock starts after the handshake, since an agent holds its socket open.
            async with self._session.ws_connect(self._url) as socket:
                turn = _Turn(self.target, listener)
                writer = asyncio.create_task(self._write(socket, turn))
                try:
                    await self._read(socket, turn, listener)
                finally:
                    writer.cancel()

    async def aclose(self) -> None:
        await self._session.close()

    @staticmethod
    async def _write(socket: aiohttp.ClientWebSocketResponse, turn: _Turn) -> None:
        with contextlib.suppress(aiohttp.ClientError, ConnectionError):  # The reader learns why.
            async for request in turn.requests():
                await socket.send_json(json_format.MessageToDict(request))

    @staticmethod
    async def _read(
        socket: aiohttp.ClientWebSocketResponse, turn: _Turn, listener: Listener
    ) -> None:
        async for message in socket:
            if message.type is aiohttp.WSMsgType.BINARY:
                listener.hear(message.data)
            elif message.type is aiohttp.WSMsgType.TEXT:
                try:
                    event = json_format.Parse(message.data, pb.Event(), ignore_unknown_fields=True)
                except json_format.ParseError:
                    raise Failure("BAD_ANSWER", "a message is not a Firstword event") from None
                turn.take(event)
                if turn.is_done:
                    return
        raise Failure("CONNECTION", f"the socket closed with {socket.close_code} before done")
