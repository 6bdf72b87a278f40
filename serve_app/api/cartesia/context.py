"""One context of a Cartesia socket: one utterance."""

import contextlib
from collections import deque
from collections.abc import Awaitable, Callable

from serve_app.api.cartesia.answers import Answers, done, message
from serve_app.api.cartesia.messages import Generation, Piece, cartesia_error
from serve_app.api.http.refusals import http_status
from serve_app.api.http.socket import Socket
from serve_app.api.http.speech_response import EMPTY_TURN_S
from serve_app.errors import RequestError, as_request_error, invalid
from serve_app.utterance.utterance import Utterance

_MAX_EARLY_PIECES = 10_000


async def send_failure(
    socket: Socket, context_id: str | None, error: RequestError, request_id: str = ""
) -> None:
    """Two messages, because LiveKit takes anything with `done` set for a success."""
    await socket.send(message("error", context_id) | cartesia_error(error, request_id))
    if context_id is not None:
        await socket.send(done(context_id, http_status(error)))


class Context:
    def __init__(self, context_id: str, first: Generation, socket: Socket, max_chars: int) -> None:
        self._id, self._first, self._socket = context_id, first, socket
        self._utterance: Utterance | None = None
        self._early: list[Piece] = [first]  # They came while it was being admitted.
        self._chars_left = max_chars - len(first.transcript)
        self._error: RequestError | None = None
        self._is_cancelled = self._has_text = False
        self._num_flushes = self._num_flushed = 0
        self._flush_id = 1  # Of the flush that will follow the audio now being sent.
        self._asked_flushes: deque[int] = deque()  # The others are ours, and get no answer.
        self.expects_more = first.continues

    def push(self, piece: Piece) -> None:
        self.expects_more &= piece.continues
        if self._utterance:
            self._apply(piece, self._utterance)
        elif self._chars_left < 0 or len(self._early) >= _MAX_EARLY_PIECES:
            self.fail(invalid("too much text came at once"))
        else:
            self._early.append(piece)
            self._chars_left -= len(piece.transcript)

    def fail(self, error: RequestError) -> None:
        self._error = self._error or error
        if self._utterance:
            self._utterance.fail(error)

    def cancel(self) -> None:
        self._is_cancelled, self.expects_more = True, False
        if self._utterance:
            self._utterance.cancel()

    async def run(
        self, admit: Callable[[], Awaitable[Utterance]], on_end: Callable[[], None]
    ) -> None:
        """`on_end` is called before the last message, after which the id may be used again."""
        try:
            if self._first.continues or self._first.transcript.strip():
                with contextlib.closing(await admit()) as self._utterance:
                    await self._speak(self._utterance)
        except Exception as error:
            self._error = as_request_error(error)
        on_end()
        with contextlib.suppress(RequestError):
            if self._error and not self._is_cancelled:
                request_id = self._utterance.call.id if self._utterance else ""
                await send_failure(self._socket, self._id, self._error, request_id)
            else:
                await self._socket.send(done(self._id))

    async def _speak(self, utterance: Utterance) -> None:
        answers = Answers(utterance, self._first.use_normalized_timestamps)
        if delay_ms := self._first.max_buffer_delay_ms:
            utterance.limit_idle_time(delay_ms / 1000)
        early, self._early = self._early, []
        if self._is_cancelled:
            utterance.cancel()
        elif self._error:
            utterance.fail(self._error)
        for piece in () if self._is_cancelled or self._error else early:
            self.push(piece)
        async for event in utterance.events():
            if event.HasField("flushed"):
                await self._answer_flush()
            elif answer := answers.to(event, self._id, flush_id=self._flush_id):
                await self._socket.send(answer)

    def _apply(self, piece: Piece, utterance: Utterance) -> None:
        has_text = bool(piece.transcript.strip())
        self._has_text |= has_text
        if utterance.is_finalized and not has_text:
            return
        is_sentence = self._first.max_buffer_delay_ms == 0 and has_text
        utterance.push_text(piece.transcript)
        if piece.flush or (is_sentence and piece.continues):
            utterance.flush()
            self._num_flushes += 1
            self._asked_flushes.extend([self._num_flushes] * piece.flush)
        if not piece.continues:
            utterance.finalize(if_empty_s=EMPTY_TURN_S * self._has_text)

    async def _answer_flush(self) -> None:
        self._num_flushed += 1
        if self._asked_flushes and self._asked_flushes[0] == self._num_flushed:
            self._asked_flushes.popleft()
            fields = {"flush_done": True, "flush_id": self._flush_id}
            await self._socket.send(message("flush_done", self._id) | fields)
            self._flush_id += 1
