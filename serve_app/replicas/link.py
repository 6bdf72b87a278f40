"""The router's end of the one gRPC stream that it keeps to a stage replica."""

import asyncio
import contextlib
import itertools
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

import grpc

from firstword.v1 import stages_pb2 as pb
from firstword.v1 import stages_pb2_grpc
from serve_app.config import FailoverSettings
from serve_app.errors import RequestError, Status, report_bug
from serve_app.replicas.breaker import Breaker
from serve_app.replicas.placement import Replica, ReplicaView
from serve_app.stages.wire import CLIENT_OPTIONS, HEARTBEAT_S, TOKEN_HEADER, Outbox
from serve_app.telemetry.logs import log
from serve_app.telemetry.metrics import metrics
from serve_app.timers import Changes

_RECONNECT_S = 0.25
_TICK_S = HEARTBEAT_S / 2
_LATE_TICKS = 4
# A message costs far more than a command in it, so on a busy link those that can wait share one.
_SPACING_PER_SEAT_S, _MAX_SPACING_S = 4e-5, 0.02
_FOR_WHAT_FOLLOWS_S = 0.01


@dataclass(frozen=True, slots=True)
class Listener:
    on_output: Callable[[pb.StreamOutput], None]  # On the link's reader: it must not wait or raise.
    lead_s: Callable[[float], float] = lambda now: math.inf  # The audio that its person has.


@contextlib.asynccontextmanager
async def dial(replica: Replica) -> AsyncIterator[Any]:
    async with grpc.aio.insecure_channel(replica.address, CLIENT_OPTIONS) as channel:
        stub = stages_pb2_grpc.StageServiceStub(channel)
        yield stub.Link(metadata=((TOKEN_HEADER, replica.token),))


class Link(ReplicaView):
    """It connects again, whatever has ended the stream, until it is closed."""

    def __init__(
        self, replica: Replica, breaker: Breaker, settings: FailoverSettings, changes: Changes
    ) -> None:
        super().__init__(replica, breaker)
        self._settings, self._changes = settings, changes
        self._numbers = itertools.count(1)
        self._listeners: dict[int, Listener] = {}
        self._seats: set[int] = set()
        self._outbox = Outbox[pb.Command]()
        self._num_silent_ticks = 0
        self.is_up = False
        self._task = asyncio.create_task(self._keep_up())

    async def reserve(self, request: pb.Reserve, must_answer: bool = False) -> int:
        """A seat's number. Raises RequestError if the replica refuses, or is lost."""
        if not must_answer and self.has_room_to_spare(request):
            request.is_taken = True
            return self._ask(request, lambda answer: None)
        answers = asyncio.Queue[pb.StreamOutput]()
        number = self._ask(request, answers.put_nowait)
        try:
            answer = await answers.get()
        except asyncio.CancelledError:
            self.release(number)
            raise
        if answer.HasField("failure"):
            failure = answer.failure
            raise RequestError(Status(failure.status), failure.message, cause=failure.cause)
        return number

    def holds(self, seat: int) -> bool:
        return seat in self._seats

    def release(self, seat: int, unheard_s: float = 0) -> None:
        self.send(pb.Command(stream=seat, release_s=unheard_s))
        self._seats.discard(seat)
        self.num_seats = max(0, len(self._seats) - self.num_asked)

    def open(self, request: pb.OpenStream, listener: Listener) -> int:
        """The stream's number. Its first input is expected to follow, and to take this along."""
        command = self._number(pb.Command(open=request), listener)
        self._outbox.put(command, time.monotonic() + _FOR_WHAT_FOLLOWS_S)
        return command.stream

    def send(self, command: pb.Command, can_wait: bool = False) -> None:
        """One that can wait may be overtaken by any that cannot."""
        if command.stream not in self._listeners and command.stream not in self._seats:
            return
        if can_wait:
            spacing_s = min(len(self._seats) * _SPACING_PER_SEAT_S, _MAX_SPACING_S)
            self._outbox.put_unhurried(command, spacing_s)
        else:
            self._outbox.put(command)

    def cancel(self, number: int) -> None:
        self.send(pb.Command(stream=number, cancel=True))
        self._listeners.pop(number, None)

    async def close(self) -> None:
        self._task.cancel()
        self.is_up = False  # So that it is not reported as lost.
        await asyncio.wait([self._task])

    def _ask(self, request: pb.Reserve, on_answer: Callable[[pb.StreamOutput], None]) -> int:
        def count_answer(answer: pb.StreamOutput) -> None:
            self.num_asked -= 1
            if answer.HasField("failure"):
                self._seats.discard(answer.stream)
            self.num_seats = max(0, len(self._seats) - self.num_asked)
            on_answer(answer)

        command = self._number(pb.Command(reserve=request), Listener(count_answer))
        self._seats.add(command.stream)
        self.num_asked += 1
        self._outbox.put(command, time.monotonic() + request.is_taken * _FOR_WHAT_FOLLOWS_S)
        return command.stream

    def _number(self, command: pb.Command, listener: Listener) -> pb.Command:
        assert self.is_up
        command.stream = next(self._numbers)
        self._listeners[command.stream] = listener
        return command

    async def _keep_up(self) -> None:
        while not self._task.cancelling():  # gRPC swallows a cancel that comes as a call fails.
            try:
                async with dial(self.replica) as call:
                    await self._carry(call)
            except Exception as error:
                report_bug(error, "a link")
            await asyncio.sleep(_RECONNECT_S)

    async def _carry(self, call: Any) -> None:
        helpers = [asyncio.create_task(job(call)) for job in (self._write, self._watch)]
        status, fate = Status.UNAVAILABLE, "was lost"
        try:
            with contextlib.suppress(grpc.RpcError):
                if await self._read_until_stalled(call):
                    status, fate = Status.DEADLINE_EXCEEDED, "stalled"
        except asyncio.CancelledError:
            if self._task.cancelling():  # gRPC raises it for a cancelled call too.
                raise
        finally:
            for helper in helpers:
                helper.cancel()
            self._go_down(status, f"the {self.replica.stage} replica {fate}")

    async def _write(self, call: Any) -> None:
        # The reader sees the same failure, and handles it.
        with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
            while True:
                await call.write(pb.LinkRequest(commands=await self._outbox.take()))

    async def _watch(self, call: Any) -> None:
        # In ticks and not by the clock, so that a pause of this process is not blamed on that one.
        self._num_silent_ticks = 0
        while self._num_silent_ticks * _TICK_S < self._settings.ping_timeout_ms / 1000:
            await asyncio.sleep(_TICK_S)
            self._num_silent_ticks += 1
            self.is_late = self._num_silent_ticks >= _LATE_TICKS
        if self.is_up:
            metrics.count("timeouts", kind="ping")
        call.cancel()

    async def _read_until_stalled(self, call: Any) -> bool:
        async for response in call:
            self._num_silent_ticks, self.is_late, load = 0, False, response.load
            if load.step_age_s > self._settings.stall_s:
                metrics.count("timeouts", int(self.is_up), kind="stall")
                return True
            is_freer = (
                load.has_free_slot > self.load.has_free_slot or load.demand < self.load.demand
            )
            if not self.is_up or is_freer or load.draining != self.load.draining:
                self._changes.announce()
            self.is_up, self.load = True, load
            for is_ok in [False] * load.others_failed + [True] * load.others_finished:
                self.breaker.record(is_ok)
            for output in response.outputs:
                self._dispatch(output)
        return False

    def _dispatch(self, output: pb.StreamOutput) -> None:
        if listener := self._listeners.get(output.stream):
            if output.finished or output.HasField("failure"):
                del self._listeners[output.stream]
            listener.on_output(output)

    def _go_down(self, status: Status, message: str) -> None:
        if self.is_up and not self.load.draining:
            log(logging.WARNING, message, target=self.replica.id, model=self.replica.model)
        if self._listeners and not self.load.draining:
            self.breaker.record(False)
        self.is_up, self.num_seats = False, 0
        self._seats.clear()
        failure = pb.StreamFailure(status=status, message=message)
        now = time.monotonic()
        for number in sorted(self._listeners, key=lambda n: self._listeners[n].lead_s(now)):
            self._dispatch(pb.StreamOutput(stream=number, failure=failure))
        self.load = pb.ReplicaLoad()  # Only now: listeners read whether it was draining.
        self._outbox = Outbox()
        self._changes.announce()
