"""One segment's stream at one stage, carried on from replica to replica.

`start` and `recover` say whether it has a replica to `open` on. If not, it is looking for one, and
will post `Moved`.
"""

import asyncio
from collections.abc import Callable, Iterable

from firstword.v1 import stages_pb2 as pb
from serve_app.config import FailoverSettings, Stage
from serve_app.errors import OUR_FAULTS, RequestError, Status, as_request_error
from serve_app.replicas.link import Link, Listener
from serve_app.replicas.reservation import Reservation
from serve_app.utterance.messages import FailedOver, Moved, Post, StageOutput, Stop
from serve_app.utterance.source import StageFault

_SUSPECT_S = 3  # A replica that fails this soon after taking a stream may have been killed by it.


class StageStream:
    def __init__(
        self,
        stage: Stage,
        reservation: Reservation,
        settings: FailoverSettings,
        post: Post,
        lead_s: Callable[[float], float],
    ) -> None:
        self.stage, self._post = stage, post
        self._reservation, self._settings = reservation, settings
        self._listener = Listener(lambda output: post(StageOutput(stage, output)), lead_s)
        self._link: Link | None = None
        self._number = 0  # On the link.
        self._opened_at = 0.0
        self._has_output = False  # From the present replica.
        self._moving: asyncio.Task[None] | None = None
        self._last_failure = Status.UNAVAILABLE
        self._suspicions: list[bool] = []  # For each suspect failure in a row: was there output?
        self._was_aborted = self.is_finished = False

    def start(self) -> bool:
        self._link = self._reservation.link(self.stage)
        if not self._link:
            self._moving = asyncio.create_task(self._move(None))
        return self._link is not None

    def open(self, request: pb.OpenStream, inputs: Iterable[pb.StreamInput], now: float) -> None:
        assert self._link
        # In steps of its own, a failure can be nobody else's.
        request.alone = self._last_failure in (Status.INTERNAL, Status.ABORTED)
        self._opened_at, self._has_output = now, False
        self._number = self._link.open(request, self._listener)
        for message in inputs:
            self.send(pb.Command(input=message))

    def send(self, command: pb.Command) -> None:
        """Dropped while it is between replicas: the journal covers it."""
        if self._link:
            command.stream = self._number
            self._link.send(command, can_wait=self._has_output)

    def note_output(self, is_last: bool) -> None:
        self._has_output, self.is_finished = True, is_last
        if is_last and self._link:
            self._link.breaker.record(True)
            self._link = None

    def cancel(self) -> None:
        if self._moving:
            self._moving.cancel()
        if self._link:
            self._link.cancel(self._number)
        self._link = self._moving = None

    def recover(self, failure: pb.StreamFailure, now: float) -> bool:
        """Raises RequestError unless the stream is worth another try."""
        link, status = self._link, Status(failure.status)
        assert link
        if status is Status.ABORTED and not self._was_aborted:
            self._was_aborted, self._last_failure = True, status
            return True  # Its batch failed, perhaps by another's fault: once more, in place.
        status = Status.INTERNAL if status is Status.ABORTED else status
        self._link, self._last_failure = None, status
        if status not in OUR_FAULTS:
            raise RequestError(status, failure.message)
        is_planned = link.load.draining and status is Status.UNAVAILABLE
        if not (is_planned or self._may_retry(link, status, now)):
            raise StageFault(status, failure.message)
        self._post(FailedOver(self.stage, link.replica.id, status))
        self._moving = asyncio.create_task(self._move(link))
        return False

    def arrive(self, link: Link | None) -> None:
        """Raises StageFault if no replica came in time."""
        self._link, self._moving = link, None
        if link:
            return
        has_stalled = self._last_failure is Status.DEADLINE_EXCEEDED
        fate, wait_s = "stalled" if has_stalled else "was lost", self._settings.wait_s
        raise StageFault(
            Status.DEADLINE_EXCEEDED if has_stalled else Status.UNAVAILABLE,
            f"the {self.stage} replica {fate}, and no other came in {wait_s:g} s",
        )

    async def _move(self, failed: Link | None) -> None:
        try:
            self._post(Moved(self.stage, await self._reservation.move(self.stage, avoid=failed)))
        except Exception as error:
            self._post(Stop(as_request_error(error)))

    def _may_retry(self, link: Link, status: Status, now: float) -> bool:
        """Not a request that seems to kill each replica that it is given to."""
        self._reservation.blame(link)
        is_soon = now - self._opened_at < _SUSPECT_S
        if self._has_output:
            is_suspect = is_soon and not link.is_up
        else:
            is_suspect = is_soon or status is not Status.UNAVAILABLE
        self._suspicions = [*self._suspicions, self._has_output] if is_suspect else []
        most = self._settings.max_strikes
        is_deadly = self._suspicions.count(False) >= most or len(self._suspicions) > most
        return not is_deadly and self._reservation.num_faults <= self._settings.max_per_utterance
