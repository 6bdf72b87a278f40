"""One segment's stream at one stage, carried on from replica to replica."""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from firstword.v1 import stages_pb2 as pb
from serve_app.config import FailoverSettings, Stage
from serve_app.errors import OUR_FAULTS, RequestError, Status
from serve_app.replicas.link import Link, Listener
from serve_app.replicas.reservation import Seating
from serve_app.utterance.trace import Story

_SUSPECT_S = 3  # A replica that fails this soon after taking a stream may have been killed by it.

# An open message and the inputs after it, which bring a replica to where the segment is now.
Replay = tuple[pb.OpenStream, Iterable[pb.StreamInput]]


@dataclass
class Journey:
    """What all the legs of one utterance share."""

    seating: Seating
    settings: FailoverSettings
    lead_s: Callable[[], float]
    on_failure: Callable[[RequestError], None]
    story: Story
    num_faults: int = 0
    blamed: set[Link] = field(default_factory=set)  # Each once, so one bad request weighs little.


class Leg:
    def __init__(
        self,
        stage: Stage,
        journey: Journey,
        replay: Callable[[], Replay],
        on_output: Callable[[pb.StreamOutput], None],
    ) -> None:
        self._stage, self._journey = stage, journey
        self._replay, self._on_output = replay, on_output
        self._link: Link | None = None
        self._number = 0
        self._moving: asyncio.Task[None] | None = None
        self._opened_at = 0.0
        self._has_output = False  # From the present replica.
        self._strikes: list[bool] = []  # For each suspect failure in a row: had there been output?
        self._was_aborted = False

    def start(self) -> None:
        if link := self._journey.seating.link(self._stage):
            self._open(link)
        else:
            self._moving = asyncio.create_task(self._move(None, Status.UNAVAILABLE))

    def send(self, command: pb.Command) -> None:
        """Dropped while the leg is between replicas: the replay covers it."""
        if self._link:
            command.stream = self._number
            self._link.send(command, can_wait=self._has_output)

    def cancel(self) -> None:
        if self._moving:
            self._moving.cancel()
        if self._link:
            self._link.cancel(self._number)
        self._link = self._moving = None

    def _open(self, link: Link, is_alone: bool = False) -> None:
        request, inputs = self._replay()
        request.alone = is_alone
        self._link, self._opened_at, self._has_output = link, time.monotonic(), False
        self._number = link.open(request, Listener(self._hear, self._journey.lead_s))
        for message in inputs:
            self.send(pb.Command(input=message))

    async def _move(self, failed: Link | None, cause: Status) -> None:
        link = await self._journey.seating.move(self._stage, avoid=failed)
        self._moving = None
        if link:
            self._open(link, is_alone=cause is Status.INTERNAL)
            return
        fate = "stalled" if cause is Status.DEADLINE_EXCEEDED else "was lost"
        wait_s = self._journey.settings.wait_s
        message = f"the {self._stage} replica {fate}, and no other came in {wait_s:g} s"
        status = cause if cause is Status.DEADLINE_EXCEEDED else Status.UNAVAILABLE
        self._journey.on_failure(RequestError(status, message))

    def _hear(self, output: pb.StreamOutput) -> None:
        link = self._link
        assert link
        if output.HasField("failure"):
            self._link = None
            self._recover(link, RequestError(Status(output.failure.status), output.failure.message))
            return
        self._has_output = True
        if output.finished:
            self._link = None
            link.breaker.record(True)
        self._on_output(output)

    def _recover(self, link: Link, error: RequestError) -> None:
        journey = self._journey
        if error.status is Status.ABORTED:
            if not self._was_aborted:
                self._was_aborted = True
                self._open(link, is_alone=True)
                return
            error = RequestError(Status.INTERNAL, error.message)  # Its batches keep failing.
        is_planned = link.load.draining and error.status is Status.UNAVAILABLE
        if error.status not in OUR_FAULTS or not (is_planned or self._may_retry(link, error)):
            journey.on_failure(error)
            return
        journey.story.failed_over(self._stage, link.replica.id, error.status)
        self._moving = asyncio.create_task(self._move(link, error.status))

    def _may_retry(self, link: Link, error: RequestError) -> bool:
        journey = self._journey
        # A link that goes down counts once against its replica, however many streams it had.
        if link.is_up and link not in journey.blamed:
            journey.blamed.add(link)
            link.breaker.record(False)
        journey.num_faults += 1
        is_soon = time.monotonic() - self._opened_at < _SUSPECT_S
        if self._has_output:
            is_suspect = is_soon and not link.is_up
        else:
            is_suspect = is_soon or error.status is not Status.UNAVAILABLE
        self._strikes = [*self._strikes, self._has_output] if is_suspect else []
        most = journey.settings.max_strikes
        is_struck_out = self._strikes.count(False) >= most or len(self._strikes) > most
        return not is_struck_out and journey.num_faults <= journey.settings.max_per_utterance
