"""speech.proto's service, with health and reflection."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from firstword.v1 import speech_pb2 as pb
from serve_app.errors import RequestError, Status, invalid, report_bug
from serve_app.router.router import Router
from serve_app.router.utterance import Utterance
from serve_app.stages.wire import join_address

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["SpeechService"].full_name
_RETRY_AFTER_MS = "1000"
_MAX_MESSAGE_BYTES = 16 * 1024 * 1024  # Above any text.max_chars, so that the clearer error wins.

Request = TypeVar("Request", bound=Message)


class SpeechService:
    """Takes requests as bytes: gRPC would answer one that it cannot parse with UNKNOWN."""

    def __init__(self, router: Router) -> None:
        self._router = router

    def handler(self) -> grpc.GenericRpcHandler:
        methods = {
            "Synthesize": grpc.unary_stream_rpc_method_handler(
                self._synthesize, None, pb.SynthesizeResponse.SerializeToString
            ),
            "Stream": grpc.stream_stream_rpc_method_handler(
                self._stream, None, pb.StreamResponse.SerializeToString
            ),
            "ListVoices": grpc.unary_unary_rpc_method_handler(
                self._list_voices, None, pb.ListVoicesResponse.SerializeToString
            ),
        }
        return grpc.method_handlers_generic_handler(SERVICE_NAME, methods)

    async def _synthesize(self, data: bytes, context: Any) -> None:
        async with _errors_as_status(context):
            request = _parse(pb.SynthesizeRequest, data)
            with closing(self._router.open(request.options)) as utterance:
                utterance.push_text(request.text)
                utterance.finalize()
                async for event in utterance.events():
                    await context.write(pb.SynthesizeResponse(event=event))

    async def _stream(self, request_iterator: Any, context: Any) -> None:
        async with _errors_as_status(context):
            with closing(self._router.open(await self._read_start(context))) as utterance:
                reader = asyncio.create_task(_read_requests(context, utterance))
                try:
                    async for event in utterance.events():
                        await context.write(pb.StreamResponse(event=event))
                finally:
                    reader.cancel()

    async def _list_voices(self, data: bytes, context: Any) -> pb.ListVoicesResponse:
        return pb.ListVoicesResponse(voices=self._router.voices())

    async def _read_start(self, context: Any) -> pb.Options:
        try:
            async with asyncio.timeout(self._router.settings.stream.timeout_s):
                request = await _read(context)
        except TimeoutError:
            raise RequestError(Status.DEADLINE_EXCEEDED, "no start message came") from None
        if request is None or not request.HasField("start"):
            raise invalid("the first message must be start")
        return request.start


def _parse(kind: type[Request], data: bytes) -> Request:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise invalid(f"a message is not a valid {kind.__name__}") from None


async def _read(context: Any) -> pb.StreamRequest | None:
    data = await context.read()
    return _parse(pb.StreamRequest, data) if isinstance(data, bytes) else None


async def _read_requests(context: Any, utterance: Utterance) -> None:
    try:
        while request := await _read(context):
            match request.WhichOneof("kind"):
                case "text":
                    utterance.push_text(request.text)
                case "flush":
                    utterance.flush()
                case "finalize":
                    utterance.finalize()
                case "cancel":
                    utterance.cancel()
                    return
                case "playback":
                    utterance.report_playback(request.playback.buffered_ms)
                case "start":
                    raise invalid("start came twice")
                case _:
                    raise invalid("a message is empty, or of an unknown kind")
        utterance.finalize()
    except RequestError as error:
        utterance.fail(error)
    except Exception as error:
        utterance.fail(report_bug(error, "reading a request"))


@asynccontextmanager
async def _errors_as_status(context: Any) -> AsyncIterator[None]:
    try:
        yield
    except grpc.aio.InternalError:
        return  # A write to a client that has gone.
    except Exception as error:
        # gRPC would send and log the exception's own message, which may hold a user's text.
        failure = error if isinstance(error, RequestError) else report_bug(error, "the router")
        is_refusal = failure.status is Status.RESOURCE_EXHAUSTED
        trailers = (("grpc-retry-pushback-ms", _RETRY_AFTER_MS),) if is_refusal else ()
        await context.abort(grpc.StatusCode[failure.status], failure.message, trailers)


class GrpcDoor:
    def __init__(self, router: Router) -> None:
        self._router = router
        self._health = health.aio.HealthServicer()
        self._is_serving: bool | None = None
        self._server = grpc.aio.server(
            options=[
                ("grpc.so_reuseport", int(router.settings.router.replicas > 1)),
                ("grpc.max_receive_message_length", _MAX_MESSAGE_BYTES),
                # Finds a client that vanished without closing its connection.
                ("grpc.keepalive_time_ms", 30_000),
            ]
        )

    async def start(self, host: str, port: int) -> None:
        self._server.add_generic_rpc_handlers([SpeechService(self._router).handler()])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        names = (SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(names, self._server)
        await self.refresh_health()
        self._server.add_insecure_port(join_address(host, port))
        await self._server.start()

    async def refresh_health(self) -> None:
        if self._is_serving == self._router.is_ready:
            return
        self._is_serving = self._router.is_ready
        response = health_pb2.HealthCheckResponse
        for name in ("", SERVICE_NAME):
            await self._health.set(
                name, response.SERVING if self._is_serving else response.NOT_SERVING
            )

    async def stop(self, grace_s: float) -> None:
        await self.refresh_health()
        await self._server.stop(grace_s)
