"""speech.proto's service."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

from firstword.resume import FINAL_TRAILER
from firstword.v1 import speech_pb2 as pb
from serve_app.access.keys import Key
from serve_app.api.requests import apply_request, open_stream
from serve_app.errors import RequestError, Status, as_request_error, invalid, report_bug
from serve_app.routing.router import Router
from serve_app.telemetry.metrics import metrics
from serve_app.timers import QuietTimer
from serve_app.utterance.utterance import Utterance

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["SpeechService"].full_name
_CANCEL_LAG_S = 0.2  # A cancelled call ends its requests too, just before gRPC tells us of it.

Request = TypeVar("Request", bound=Message)


class SpeechService:
    """Reads every call's requests itself, as a stream of bytes.

    gRPC would wait for ever for one that never comes, and answer a malformed one with UNKNOWN.
    """

    def __init__(self, router: Router) -> None:
        self._router = router

    def handler(self) -> grpc.GenericRpcHandler:
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Synthesize": grpc.stream_stream_rpc_method_handler(
                self._synthesize, None, _serializer(pb.SynthesizeResponse)
            ),
            "Stream": grpc.stream_stream_rpc_method_handler(
                self._stream, None, _serializer(pb.StreamResponse)
            ),
            "ListVoices": grpc.stream_unary_rpc_method_handler(
                self._list_voices, None, pb.ListVoicesResponse.SerializeToString
            ),
        }
        return grpc.method_handlers_generic_handler(SERVICE_NAME, methods)

    async def _synthesize(self, request_iterator: Any, context: Any) -> None:
        async with _errors_as_status(context):
            headers, key = self._authenticate(context)
            request = await self._read_first(pb.SynthesizeRequest, context)
            request.options.text_arrival = pb.TEXT_ARRIVAL_WHOLE

            async def whole_text() -> str:
                return request.text

            utterance = await self._router.open(request.options, key, headers, whole_text)
            with closing(utterance):
                utterance.push_text(request.text)
                utterance.finalize()
                await self._write_events(utterance, context)

    async def _stream(self, request_iterator: Any, context: Any) -> None:
        async with _errors_as_status(context):
            headers, key = self._authenticate(context)
            first = await self._read_first(pb.StreamRequest, context)
            read_ahead: list[pb.StreamRequest] = []
            whole_text = partial(self._read_whole_text, context, read_ahead)
            utterance = await open_stream(self._router, first, key, headers, whole_text)
            reader = asyncio.create_task(_read_requests(context, utterance, read_ahead))
            try:
                await self._write_events(utterance, context)
            finally:
                reader.cancel()
                utterance.close()

    async def _list_voices(self, request_iterator: Any, context: Any) -> pb.ListVoicesResponse:
        async with _errors_as_status(context):
            _, key = self._authenticate(context)
            await self._read_first(pb.ListVoicesRequest, context)
            voices = await self._router.voices(key)
        return pb.ListVoicesResponse(voices=voices)

    def _authenticate(self, context: Any) -> tuple[dict[str, str], Key | None]:
        headers = dict(context.invocation_metadata())
        return headers, self._router.authenticate(headers.get("authorization", ""))

    async def _read_whole_text(self, context: Any, read: list[pb.StreamRequest]) -> str | None:
        """None unless it is finalized soon: the refusal is waiting. `read` gets it as requests."""
        limits, text = self._router.settings.text, ""
        with suppress(TimeoutError):
            async with asyncio.timeout(limits.idle_ms / 1000):
                while (request := await _read(context)) and not request.HasField("finalize"):
                    text += request.text
                    is_plain = request.WhichOneof("kind") in ("text", "playback")
                    if not is_plain or len(text) > limits.max_chars:
                        return None
                read += [pb.StreamRequest(text=text), pb.StreamRequest(finalize=pb.Finalize())]
                return text
        return None

    async def _read_first(self, kind: type[Request], context: Any) -> Request:
        try:
            async with asyncio.timeout(self._router.settings.limits.handshake_s):
                data = await context.read()
        except TimeoutError:
            metrics.count("timeouts", kind="client")
            raise RequestError(Status.DEADLINE_EXCEEDED, "no first message came") from None
        return _parse(kind, data if isinstance(data, bytes) else b"")

    async def _write_events(self, utterance: Utterance, context: Any) -> None:
        try:
            async with asyncio.timeout(None) as cut_off:
                # One timer for the call: a timeout around each write costs a twentieth of a packet.
                def check() -> None:
                    if is_writing:
                        cut_off.reschedule(0)

                stuck, is_writing = QuietTimer(self._router.settings.stream.timeout_s, check), False
                try:
                    async for event in utterance.events():
                        is_writing = True
                        stuck.touch()
                        await context.write(event)
                        is_writing = False
                finally:
                    stuck.cancel()
        except TimeoutError:
            error = RequestError(Status.DEADLINE_EXCEEDED, "the audio was not read")
            utterance.fail(error)  # Or it would be told as cancelled.
            raise error from None


def _serializer(
    kind: type[pb.SynthesizeResponse | pb.StreamResponse],
) -> Callable[[pb.Event], bytes]:
    return lambda event: kind(event=event).SerializeToString()


def _parse(kind: type[Request], data: bytes) -> Request:
    try:
        return kind.FromString(data)
    except DecodeError:
        raise invalid(f"a message is not a valid {kind.__name__}") from None


async def _read(context: Any) -> pb.StreamRequest | None:
    data = await context.read()
    return _parse(pb.StreamRequest, data) if isinstance(data, bytes) else None


async def _read_requests(
    context: Any, utterance: Utterance, read_ahead: list[pb.StreamRequest]
) -> None:
    try:
        for early in read_ahead:
            apply_request(early, utterance)
        while request := await _read(context):
            apply_request(request, utterance)
            if request.HasField("cancel"):
                return
        if not utterance.journal.text.chars:  # It would count as the client's mistake.
            await asyncio.sleep(_CANCEL_LAG_S)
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
        failure = as_request_error(error)
        wait_ms = math.ceil(1000 * (failure.retry_after_s or 0))
        # The second tells our own UNAVAILABLE from a lost connection's, after which to resume.
        trailer = ("grpc-retry-pushback-ms", str(wait_ms)) if wait_ms else (FINAL_TRAILER, "1")
        await context.abort(grpc.StatusCode[failure.status], failure.message, (trailer,))
