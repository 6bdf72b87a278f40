"""The blocking client."""

import queue
import threading
from collections.abc import Iterable, Iterator
from typing import Any, Self, Unpack

import grpc

from firstword.errors import FirstwordError
from firstword.options import Options, to_message
from firstword.v1 import speech_pb2 as pb
from firstword.v1 import speech_pb2_grpc

DEFAULT_ADDRESS = "127.0.0.1:50051"
Requests = queue.SimpleQueue[pb.StreamRequest | None]


class Speech:
    """One utterance. Iterate over it for audio bytes, or over `events()` for everything.

    `send`, `flush`, `finalize`, `cancel` and `report_playback` never block, and may be called
    from any thread. Leaving a `with` block stops the utterance.
    """

    def __init__(self, call: Any, requests: Requests | None) -> None:
        self._call = call
        self._requests = requests
        self._is_cancelled = False
        self._source_error: BaseException | None = None
        self.started: pb.Started | None = None
        self.done: pb.Done | None = None
        if requests is not None and not call.add_callback(lambda: requests.put(None)):
            requests.put(None)  # Ends gRPC's thread that waits for the next request.

    def send(self, text: str) -> None:
        """Any piece of the text; pieces are joined as they are."""
        self._write(pb.StreamRequest(text=text))

    def flush(self) -> None:
        """Speaks all text sent so far; more may follow."""
        self._write(pb.StreamRequest(flush=pb.Flush()))

    def finalize(self) -> None:
        """No more text follows."""
        self._write(pb.StreamRequest(finalize=pb.Finalize()))

    def report_playback(self, buffered_ms: int) -> None:
        """Tells the server how much unplayed audio you hold, which sets your urgency."""
        if self._requests is not None:
            self._write(pb.StreamRequest(playback=pb.Playback(buffered_ms=buffered_ms)))

    def cancel(self) -> None:
        """Stops now. Iteration ends without an error, and audio still on its way is dropped."""
        self._is_cancelled = True
        self._call.cancel()

    def events(self) -> Iterator[pb.Event]:
        try:
            for response in self._call:
                event = response.event
                if event.HasField("started"):
                    self.started = event.started
                elif event.HasField("done"):
                    self.done = event.done
                yield event
        except grpc.RpcError as error:
            if self._source_error:
                raise self._source_error from None
            if not self._is_cancelled:
                raise FirstwordError.from_rpc(error) from None

    def read(self) -> bytes:
        """All the remaining audio."""
        return b"".join(self)

    def __iter__(self) -> Iterator[bytes]:
        return (data for event in self.events() if (data := event.audio.data))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.cancel()

    def _write(self, request: pb.StreamRequest) -> None:
        if self._requests is None:
            raise ValueError("this utterance was given its whole text; use Client.stream")
        self._requests.put(request)

    def _send_all(self, pieces: Iterable[str]) -> None:
        try:
            for piece in pieces:
                if not self._call.is_active():
                    return
                self.send(piece)
            self.finalize()
        except Exception as error:
            self._abort(error)

    def _abort(self, source_error: Exception) -> None:
        """The text's source failed; the reader gets its exception."""
        self._source_error = source_error
        self.cancel()


class Client:
    """A connection to a cluster, for any number of utterances at once."""

    def __init__(self, address: str = DEFAULT_ADDRESS) -> None:
        options = [("grpc.enable_http_proxy", 0)] if _is_loopback(address) else []
        self._channel = grpc.insecure_channel(address, options)
        self._stub = speech_pb2_grpc.SpeechServiceStub(self._channel)

    def speak(
        self,
        text: str | Iterable[str],
        *,
        timeout_s: float | None = None,
        **options: Unpack[Options],
    ) -> Speech:
        """Speaks a whole text, or pieces of one as an iterable yields them on another thread."""
        if isinstance(text, str):
            request = pb.SynthesizeRequest(options=to_message(options), text=text)
            return Speech(self._stub.Synthesize(request, timeout=timeout_s), None)
        speech = self.stream(timeout_s=timeout_s, **options)
        threading.Thread(target=speech._send_all, args=(text,), daemon=True).start()
        return speech

    def stream(self, *, timeout_s: float | None = None, **options: Unpack[Options]) -> Speech:
        """Opens an utterance whose text you `send`."""
        requests = Requests()
        requests.put(pb.StreamRequest(start=to_message(options)))
        return Speech(self._stub.Stream(iter(requests.get, None), timeout=timeout_s), requests)

    def voices(self, *, timeout_s: float | None = 10) -> list[pb.Voice]:
        try:
            return list(self._stub.ListVoices(pb.ListVoicesRequest(), timeout=timeout_s).voices)
        except grpc.RpcError as error:
            raise FirstwordError.from_rpc(error) from None

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


def _is_loopback(address: str) -> bool:
    return address.startswith(("127.", "localhost:", "[::1]"))
