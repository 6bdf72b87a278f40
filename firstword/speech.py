"""One utterance of the blocking client."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import grpc

from firstword.errors import FirstwordError
from firstword.resume import Outage, Progress, is_lost
from firstword.retry import Backoff, retry_hint_s
from firstword.transcript import Transcript
from firstword.v1 import speech_pb2 as pb

# Starts a call, given its requests and its timeout.
Dial = Callable[[Iterator[pb.StreamRequest], float | None], Any]


class Speech:
    """One utterance. Iterate over it for audio bytes, or over `events()` for everything.

    `send`, `flush`, `finalize`, `cancel`, `report_playback` and `heard` never block, and may be
    called from any thread. Leaving a `with` block stops the utterance.
    """

    def __init__(
        self,
        dial: Dial,
        backoff: Backoff,
        start: pb.Options | None,
        *,
        resume_s: float = 0,
        whole: tuple[str, Dial] | None = None,
        has_timings: bool = False,
    ) -> None:
        """With no `start`, `dial` sends the text. `whole` is that text, and a dial to resume by."""
        self._dial, self._backoff, self._outage = dial, backoff, Outage(resume_s)
        self._takes_text, self._progress = start is not None, Progress(start)
        self._dial_stream, self._may_redial = whole[1] if whole else dial, resume_s > 0
        self._transcript = Transcript() if has_timings else None
        if whole:
            self._note_sent(pb.StreamRequest(text=whole[0]))
            self._note_sent(pb.StreamRequest(finalize=pb.Finalize()))
        self._lock = threading.Lock()
        self._cancelled = threading.Event()
        self._has_given_up = False
        self._unread_done: pb.Done | None = None  # Of a cancel, until `events` yields it.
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
        """Stops now. Iteration ends without an error, and audio still on its way is dropped.

        Unless the utterance had ended, `done` then says CANCELLED, with the audio received.
        """
        with self._lock:
            # The server's own Done would come behind all that audio, or never in an outage.
            if not (self.done or self._has_given_up or self._source_error):
                self.done = self._unread_done = pb.Done(
                    reason=pb.Done.REASON_CANCELLED,
                    audio_ms=self._progress.audio_ms,
                    failovers=self._progress.num_resumes,
                )
            self._cancelled.set()
            self._call.cancel()

    def heard(self, played_ms: float) -> str:
        """The text up to the last word that ends within `played_ms` of the utterance's audio.

        It has no markup, and needs the option `word_timings`.
        """
        if not self._transcript:
            raise ValueError("heard() needs an utterance that was opened with word_timings=True")
        with self._lock:
            return self._transcript.heard(played_ms)

    def events(self) -> Iterator[pb.Event]:
        yield from self._server_events()
        done, self._unread_done = self._unread_done, None
        if done:
            yield pb.Event(done=done)

    def read(self) -> bytes:
        """All the remaining audio."""
        return b"".join(self)

    def __iter__(self) -> Iterator[bytes]:
        return (data for event in self.events() if (data := event.audio.data))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.cancel()

    def _server_events(self) -> Iterator[pb.Event]:
        while True:
            try:
                yield from filter(self._note, (response.event for response in self._call))
                return
            except grpc.RpcError as error:
                if self.done:
                    return
                failure, delay_s = FirstwordError.from_rpc(error), self._next_delay_s(error)
            if delay_s is not None and self._retry(delay_s):
                continue
            self._has_given_up = True
            if self._source_error:
                raise self._source_error
            if self._cancelled.is_set():
                return
            raise failure

    def _note(self, event: pb.Event) -> bool:
        """Whether it is news to the caller."""
        with self._lock:
            if self._cancelled.is_set():
                return False
            if self._transcript:
                self._transcript.note_received(event, self._progress.audio_ms)
            if event.HasField("started"):
                self.started = self.started or event.started
                self._outage.note_answer()
            else:
                self._outage.end()
                self.done = event.done if event.HasField("done") else self.done
            return self._progress.note_received(event)

    def _note_sent(self, request: pb.StreamRequest) -> None:
        self._progress.note_sent(request)
        if self._transcript:
            self._transcript.note_sent(request.text)

    def _start_call(self) -> None:
        requests = self._requests = queue.SimpleQueue[pb.StreamRequest | None]()
        for request in self._progress.requests():
            requests.put(request)
        dial = self._dial_stream if self._progress.has_checkpoint else self._dial
        self._call = dial(iter(requests.get, None), self._backoff.time_left_s)
        if not self._call.add_callback(lambda: requests.put(None)):
            requests.put(None)  # Ends gRPC's thread that waits for the next request.

    def _may_go_on(self, error: grpc.RpcError) -> bool:
        is_refused = retry_hint_s(FirstwordError.from_rpc(error)) is not None
        # After Started only from a checkpoint, so that nothing can come twice.
        can_call = self._progress.has_checkpoint or not self.started
        return can_call and (is_refused or is_lost(error)) and not self._cancelled.is_set()

    def _next_delay_s(self, error: grpc.RpcError) -> float | None:
        """None to give up."""
        if not self._may_go_on(error):
            return None
        if self._progress.has_audio or (self.started and is_lost(error)):
            return self._outage.next_delay_s()
        if (hint_s := retry_hint_s(FirstwordError.from_rpc(error))) is not None:
            return self._backoff.next_delay_s(hint_s)
        # Lost as it opened. Only once, so that a server that is not there is reported at once.
        may_redial, self._may_redial = self._may_redial, False
        return 0 if may_redial else None

    def _retry(self, delay_s: float) -> bool:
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
            self._note_sent(request)
            self._requests.put(request)

    def _is_over(self) -> bool:
        with self._lock:
            if self._call.is_active():
                return False
            return self._has_given_up or not self._may_go_on(self._call)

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
