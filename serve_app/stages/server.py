"""A stage replica's gRPC server. Links and seats live on the event loop, the engine on a thread."""

import asyncio
import math
import queue
import secrets
import threading
import time
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from concurrent.futures import Future
from typing import Any

import grpc

from firstword.v1 import stages_pb2 as pb
from firstword.v1 import stages_pb2_grpc
from serve_app.config import AdmissionSettings, Stage
from serve_app.errors import RequestError, Status, report_bug
from serve_app.stages.admission import Admission, SeatKey
from serve_app.stages.load import Cost
from serve_app.stages.runner import StageRunner
from serve_app.stages.wire import HEARTBEAT_S, SERVER_OPTIONS, TOKEN_HEADER, Outbox, join_address
from serve_app.telemetry.metrics import Reading, metrics
from serve_app.telemetry.spans import TRACE_DELAY_S, parse_traceparent, spans
from serve_app.timers import AwakeClock, Changes

_SHORT_OF_MEMORY = 0.9  # Ray ends processes at 0.95.
_SPAN_NAMES = {"lm": "firstword.lm.first_frame", "decoder": "firstword.decode.first_packet"}


class _Link(Outbox[pb.StreamOutput]):
    others_finished = others_failed = 0


_Mail = tuple[_Link, list[pb.Command] | None, float]  # No commands: the link has closed.


class StageServer(stages_pb2_grpc.StageServiceServicer):
    def __init__(
        self, stage: Stage, build_runner: Callable[[], StageRunner], settings: AdmissionSettings
    ) -> None:
        self._stage, self._settings = stage, settings
        self._loop = asyncio.get_running_loop()
        self._inbox: queue.SimpleQueue[_Mail | None] = queue.SimpleQueue()
        self._links: set[_Link] = set()
        self._changes = Changes()  # Of the links and the seats.
        self._built: Future[StageRunner] = Future()
        self._thread = threading.Thread(
            target=self._run_engine, args=(build_runner,), name="engine", daemon=True
        )
        self._server = grpc.aio.server(options=SERVER_OPTIONS)
        self._num_streams = 0
        self._step_started_at: float | None = None
        self._awake = AwakeClock(2 * HEARTBEAT_S)  # A pause of the machine is not a stall.
        self.token = secrets.token_hex(16)  # Only those who can read the directory learn it.

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def runs_on(self) -> str:
        return self._built.result().runs_on

    @property
    def step_age_s(self) -> float:
        started_at = self._step_started_at
        return 0.0 if started_at is None else self._awake.now() - started_at

    def note_memory(self, used_share: float) -> None:
        self._built.result().is_short_of_memory = used_share > _SHORT_OF_MEMORY

    def record_steps(self) -> None:
        """Here and not in the step, whose listeners are waiting."""
        steps = self._built.result().steps
        sizes, times = metrics.histogram("batch_size"), metrics.histogram("step_seconds")
        for _ in range(len(steps)):
            size, busy_s = steps.popleft()
            sizes.observe(size)
            times.observe(busy_s)

    def read_gauges(self) -> Iterator[Reading]:
        yield "streams", self._num_streams, {}
        yield "rtf", self.admission.cost.rtf(self.admission.demand), {}
        yield "pressure", self.admission.pressure, {}
        yield "queue_depth", self._built.result().queue_depth, {}

    async def start(self, host: str) -> str:
        """Builds the engine, then listens. Returns the address."""
        self._thread.start()
        runner = await asyncio.wrap_future(self._built)
        self.admission = Admission(self._settings, runner.max_streams, time.monotonic)
        self.admission.cost, self.admission.max_streams = runner.cost, runner.num_fitting
        stages_pb2_grpc.add_StageServiceServicer_to_server(self, self._server)
        port = self._server.add_insecure_port(join_address(host, 0))
        await self._server.start()
        self._heartbeat = asyncio.create_task(self._beat())
        return join_address(host, port)

    async def wait_for_links(self, count: int, timeout_s: float) -> None:
        await self._changes.until(lambda: len(self._links) >= count, timeout_s)

    async def drain(self, timeout_s: float) -> None:
        """Takes no new utterance, and waits for the seated ones to finish or move."""
        self.admission.is_draining = True
        self._wake_links()
        await asyncio.sleep(HEARTBEAT_S)  # For seats that routers took before they heard.
        await self._changes.until(
            lambda: not (self.admission.num_seats and self.is_alive), timeout_s - HEARTBEAT_S
        )

    async def stop(self) -> None:
        self._heartbeat.cancel()
        await self._server.stop(None)
        self._inbox.put(None)

    async def Link(
        self, request_iterator: AsyncIterator[pb.LinkRequest], context: Any
    ) -> AsyncIterator[pb.LinkResponse]:
        offered = dict(context.invocation_metadata()).get(TOKEN_HEADER, "")
        if not secrets.compare_digest(offered.encode(), self.token.encode()):
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, "this port serves only routers")
        link = _Link()
        link.wake()  # The first message tells the router that the link is up.
        self._links.add(link)
        self._changes.announce()
        reader = asyncio.create_task(self._read(link, request_iterator))
        try:
            while not reader.done() and self.is_alive:
                outputs = await link.take()
                load = self.admission.report()
                load.streams, load.step_age_s = self._num_streams, self.step_age_s
                load.links = len(self._links)
                load.others_finished, link.others_finished = link.others_finished, 0
                load.others_failed, link.others_failed = link.others_failed, 0
                yield pb.LinkResponse(outputs=outputs, load=load)
        finally:
            reader.cancel()
            self._links.remove(link)

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_S)
            self._awake.tick()
            self._wake_links()

    def _wake_links(self) -> None:
        for link in self._links:
            link.wake()

    async def _read(self, link: _Link, requests: AsyncIterator[pb.LinkRequest]) -> None:
        try:
            async for request in requests:
                room = self._room()
                if commands := [c for c in request.commands if not self._apply_to_seat(link, c)]:
                    self._inbox.put((link, commands, time.monotonic()))
                if self._room() != room:
                    self._wake_links()
        finally:
            self.admission.drop_link(link)
            self._inbox.put((link, None, time.monotonic()))
            self._changes.announce()
            link.wake()

    def _room(self) -> tuple[bool, bool]:
        """What every router should hear of at once, when it changes."""
        return self.admission.is_refusing, self.admission.has_free_slot

    def _apply_to_seat(self, link: _Link, command: pb.Command) -> bool:
        """False if it is for a stream. Here, so that a refusal never waits for a step."""
        match command.WhichOneof("kind"):
            case "reserve":
                answer = self._reserve((link, command.stream), command.reserve)
                # Nobody waits for the answer to a seat that is taken: any message may carry it.
                link.put(answer, math.inf if command.reserve.is_taken else 0)
            case "use":
                self.admission.set_use((link, command.stream), command.use)
            case "release_s":
                self.admission.release((link, command.stream), command.release_s)
                self._changes.announce()
                link.wake()
            case _:
                return False
        return True

    def _reserve(self, key: SeatKey, request: pb.Reserve) -> pb.StreamOutput:
        try:
            self.admission.reserve(key, request)
        except RequestError as error:
            failure = pb.StreamFailure(
                status=error.status, message=error.message, cause=error.cause
            )
            return pb.StreamOutput(stream=key[1], failure=failure)
        return pb.StreamOutput(stream=key[1], finished=True)

    def _deliver(
        self, outputs: list[tuple[Any, pb.StreamOutput]], num_streams: int, cost: Cost, fitting: int
    ) -> None:
        for link, output in outputs:
            link.put(output)
            if output.timing.traceparent:
                self._loop.call_later(TRACE_DELAY_S, self._trace, output.timing, time.monotonic())
            if output.finished or output.failure.status == Status.INTERNAL:
                for other in self._links - {link}:
                    other.others_finished += output.finished
                    other.others_failed += not output.finished
        self._num_streams, self.admission.cost = num_streams, cost
        self.admission.max_streams = fitting

    def _trace(self, timing: pb.StageTiming, ended_at: float) -> None:
        parent = parse_traceparent(timing.traceparent)
        started_at = ended_at - timing.compute_ms / 1000
        queued_at = started_at - timing.queue_ms / 1000
        spans.add("firstword.queue", parent, queued_at, started_at, waits_for=self._stage)
        spans.add(_SPAN_NAMES[self._stage], parent, started_at, ended_at)

    def _run_engine(self, build_runner: Callable[[], StageRunner]) -> None:
        try:
            runner = build_runner()
        except BaseException as error:
            self._built.set_exception(error)
            return
        self._built.set_result(runner)
        try:
            is_busy, num_streams = False, 0
            while self._read_inbox(runner, wait=not is_busy):
                self._step_started_at = self._awake.now()
                is_busy = runner.step()
                self._step_started_at = None
                outputs: list[tuple[Hashable, pb.StreamOutput]]
                outputs, runner.outputs = runner.outputs, []
                if is_busy or outputs or runner.num_streams != num_streams:
                    num_streams = runner.num_streams
                    self._loop.call_soon_threadsafe(
                        self._deliver, outputs, num_streams, runner.cost, runner.num_fitting
                    )
        except Exception as error:
            if self._loop.is_closed():
                return
            report_bug(error, "the engine")
            # Closing the links moves their streams at once; Serve then replaces the replica.
            asyncio.run_coroutine_threadsafe(self._server.stop(None), self._loop)

    def _read_inbox(self, runner: StageRunner, wait: bool) -> bool:
        """False when it is time to stop."""
        # Only what is there now, so that a flood of commands cannot hold up the next step.
        for _ in range(max(self._inbox.qsize(), wait)):
            if (mail := self._inbox.get()) is None:
                return False
            link, commands, received_at = mail
            self._step_started_at = self._awake.now()  # Taking input can hang too.
            if commands is None:
                runner.drop_link(link)
            for command in commands or ():
                runner.apply(link, command, received_at)
        return True
