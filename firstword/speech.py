"""One utterance of the blocking client."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import grpc

from firstword.errors import FirstwordError
from firstword.retry import Backoff, retry_hint_s
from firstword.v1 import speech_pb2 as pb

# Starts a call, given its requests and its timeout.
Dial = Callable[[Iterator[pb.StreamRequest], float | None], Any]


class Speech:
    """One utterance. Iterate over it for audio bytes, or over `events()` for everything.

    `send`, `flush`, `finalize`, `cancel` and `report_playback` never block, and may be called
    from any thread. Leaving a `with` block stops the utterance.
    """

    def __init__(self, dial: Dial, backoff: Backoff, start: pb.Options | None) -> None:
        self._dial, self._backoff = dial, backoff
        self._takes_text = start is not None
        self._sent = [pb.StreamRequest(start=start)]  # Kept for a retry, until one is admitted.
        self._lock = threading.Lock()
        self._cancelled = threading.Event()
        self._has_given_up = False
        self._source_error: BaseException | None = None
        self.started: pb.Started | None = None
        self.done: pb.Done | None = None
        self._start_call()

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
        if self._takes_text:
            self._write(pb.StreamRequest(playback=pb.Playback(buffered_ms=buffered_ms)))

    def cancel(self) -> None:
        """Stops now. Iteration ends without an error, and audio still on its way is dropped."""
        self._cancelled.set()
        with self._lock:
            self._call.cancel()

    def events(self) -> Iterator[pb.Event]:
        while True:
            try:
                yield from map(self._note, self._call)
                return
            except grpc.RpcError as error:
                failure = FirstwordError.from_rpc(error)
            # Never after Started, so no audio can come twice.
            if not self.started and self._retry(retry_hint_s(failure)):
                continue
            self._has_given_up = True
            if self._source_error:
                raise self._source_error
            if self._cancelled.is_set():
                return
            raise failure

    def read(self) -> bytes:
        """All the remaining audio."""
        return b"".join(self)

    def __iter__(self) -> Iterator[bytes]:
        return (data for event in self.events() if (data := event.audio.data))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.cancel()

    def _note(self, response: pb.StreamResponse) -> pb.Event:
        event = response.event
        if event.HasField("started"):
            with self._lock:
                self.started = event.started
                self._sent.clear()
        elif event.HasField("done"):
            self.done = event.done
        return event

    def _start_call(self) -> None:
        requests = self._requests = queue.SimpleQueue[pb.StreamRequest | None]()
        for request in self._sent:
            requests.put(request)
        self._call = self._dial(iter(requests.get, None), self._backoff.time_left_s)
        if self._takes_text and not self._call.add_callback(lambda: requests.put(None)):
            requests.put(None)  # Ends gRPC's thread that waits for the next request.

    def _retry(self, hint_s: float | None) -> bool:
        if (delay_s := self._backoff.next_delay_s(hint_s)) is None:
            return False
        self._cancelled.wait(delay_s)
        with self._lock:
            if self._cancelled.is_set():
                return False
            try:
                self._start_call()
            except ValueError:  # The client was closed while we waited.
                return False
        return True

    def _write(self, request: pb.StreamRequest) -> None:
        if not self._takes_text:
            raise ValueError("this utterance was given its whole text; use Client.stream")
        with self._lock:
            if not self.started:
                self._sent.append(request)
            self._requests.put(request)

    def _is_over(self) -> bool:
        with self._lock:
            if self._call.is_active():
                return False
            is_refused = retry_hint_s(FirstwordError.from_rpc(self._call)) is not None
            return not is_refused or self._has_given_up or self._cancelled.is_set()

    def _send_all(self, pieces: Iterable[str]) -> None:
        try:
            for piece in pieces:
                if self._is_over():
                    return
                self.send(piece)
            self.finalize()
        except Exception as error:
            self._abort(error)

    def _abort(self, source_error: Exception) -> None:
        """The text's source failed; the reader gets its exception."""
        self._source_error = source_error
        self.cancel()
