"""Continuous batching: applies the routers' commands to streams, and steps the engine."""

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from firstword.v1 import stages_pb2 as pb
from serve_app.errors import RequestError, Status, report_bug
from serve_app.models.base import Engine, EngineStream, Input, Output, Standing, StreamSpec
from serve_app.stages.load import Cost, CostModel
from serve_app.stages.scheduler import Pace, Scheduler, most_urgent
from serve_app.stages.wire import spec_of
from serve_app.text.chunks import Chunk

StreamKey = tuple[Hashable, int]  # The link, and the stream's number on it.
_STEPS_ALONE = 3
_FAILURES_BEFORE_SELF_TEST = 5


@dataclass(eq=False, slots=True)
class _Stream:
    key: StreamKey
    spec: StreamSpec
    pace: Pace
    num_steps_alone: int
    traceparent: str
    state: EngineStream | None = None  # None until it has input, and room in the engine.
    backlog: list[Input] = field(default_factory=list)
    first_input_at: float | None = None
    ready_at: float | None = None
    compute_s: float = 0.0
    starved_since: float | None = None
    starved_s: float = 0.0


class StageRunner:
    """Has no threads and no transport. Results collect in `outputs`, in deadline order."""

    def __init__(
        self,
        engine: Engine[Any],
        scheduler: Scheduler,
        frame_s: float,
        clock: Callable[[], float],
        costs: CostModel,
        self_test: Callable[[], None],
        cpu_clock: Callable[[], float] | None = None,
        max_step_s: float | None = None,
    ) -> None:
        """`self_test` raises if the engine is broken, and `step` lets that through.

        `cpu_clock` is for an engine that runs on the CPU.
        """
        self._engine = engine
        self._scheduler = scheduler
        self._frame_s = frame_s
        self._clock, self._cpu_clock = clock, cpu_clock or clock
        self._streams: dict[StreamKey, _Stream] = {}
        self._waiting: set[_Stream] = set()
        self._in_engine: set[_Stream] = set()
        self._ready: dict[_Stream, Pace] = {}  # Kept up to date, so that no step asks them all.
        self._was_last_step_alone = False
        self._by_state: dict[EngineStream, _Stream] = {}
        engine.standing_of = self._standing_of
        self._costs, self._max_step_s = costs, max_step_s
        self._self_test = self_test
        self._num_failed_steps = 0
        self.queue_depth = 0  # The streams that the last step left waiting.
        self.max_streams, self.runs_on = engine.max_streams, engine.runs_on
        self.is_short_of_memory = False
        self.steps: deque[tuple[int, float]] = deque(maxlen=10_000)  # Streams and seconds.
        self.outputs: list[tuple[Hashable, pb.StreamOutput]] = []

    @property
    def num_streams(self) -> int:
        return len(self._streams)

    @property
    def cost(self) -> Cost:
        cost, step_s = self._costs.cost, self._engine.max_step_frames * self._frame_s
        return cost._replace(step_streams=step_s / cost.step_s) if cost.step_s else cost

    @property
    def num_fitting(self) -> int:
        return self._engine.num_fitting

    def apply(self, link: Hashable, command: pb.Command, received_at: float) -> None:
        key, kind = (link, command.stream), command.WhichOneof("kind")
        if kind == "open":
            self._open(key, command.open, received_at)
        elif kind == "prepare":
            self._prepare(spec_of(command.prepare))
        elif (stream := self._streams.get(key)) is None:
            return  # It has ended, and the router had not heard yet.
        elif kind == "input":
            self._push(stream, command.input, received_at)
        elif kind == "frame_limit":
            stream.pace.frame_limit = command.frame_limit
        elif kind == "fixed_step_s":
            stream.pace.fixed_step_s = command.fixed_step_s
        elif kind == "heard_s":
            stream.pace.report(command.heard_s, received_at)
        elif kind == "cancel":
            self._remove(stream)

    def drop_link(self, link: Hashable) -> None:
        for stream in [stream for key, stream in self._streams.items() if key[0] is link]:
            self._remove(stream)

    def step(self) -> bool:
        """False if there was nothing to do."""
        self._admit_waiting()
        started, cpu_started = self._clock(), self._cpu_clock()
        if not (plan := self._plan(started)):
            return False
        try:
            results = self._engine.step({stream.state: most for stream, most in plan.items()})
        except Exception as error:
            self._fail_step(list(plan), error)
            return True
        now, counts, num_lead_in_frames = self._clock(), [], 0
        for stream in plan:
            result = results.get(stream.state)
            if isinstance(result, RequestError):
                self._fail(stream, result)
            elif result is None:
                self.queue_depth += 1
            else:
                stream.compute_s += now - started
                counts.append(result.num_frames)
                if stream.pace.num_replayed:
                    num_lead_in_frames += min(stream.pace.num_lead_in_frames, result.num_frames)
                self._emit(stream, result, now)
            if not (stream.state and stream.state.is_ready):
                self._ready.pop(stream, None)
        if counts:
            self._num_failed_steps = 0
            busy_s, cpu_s = now - started, self._cpu_clock() - cpu_started
            self.steps.append((len(counts), busy_s))
            working_share = cpu_s / busy_s if 0 < cpu_s < busy_s else 1
            audio_s, lead_in_s = sum(counts) * self._frame_s, num_lead_in_frames * self._frame_s
            self._costs.record(busy_s, audio_s, len(counts), working_share, lead_in_s)
            if self._max_step_s:  # Steps cost more as their streams grow longer.
                most = self._costs.cost.frames_within(self._max_step_s, self._frame_s)
                self._engine.max_step_frames = most
        return True

    def _plan(self, now: float) -> dict[_Stream, int]:
        runnable = most_urgent(self._ready.items(), len(self._ready))
        batch = self._set_apart(runnable[: self._engine.max_batch])
        self.queue_depth = len(runnable) - len(batch) + len(self._waiting)
        if self._engine.makes_one_frame or not batch:
            return {stream: 1 for stream, _ in batch}
        rtf = self.cost.rtf(self.num_streams)
        return self._scheduler.plan(batch, len(batch), now, rtf, self.is_short_of_memory)

    def _set_apart(self, batch: list[tuple[_Stream, Pace]]) -> list[tuple[_Stream, Pace]]:
        """A stream that must step alone gets at least every other step, as the rest together do."""
        alone = [entry for entry in batch if entry[0].num_steps_alone]
        is_its_turn = len(alone) == len(batch) or not self._was_last_step_alone
        self._was_last_step_alone = bool(alone) and is_its_turn
        if self._was_last_step_alone:
            return alone[:1]
        return [entry for entry in batch if not entry[0].num_steps_alone] if alone else batch

    def _standing_of(self, state: EngineStream) -> Standing:
        if (stream := self._by_state.get(state)) is None:  # The self-test's.
            return Standing(0, is_paused=False)
        is_paused = stream.pace.credit <= 0 or not state.is_ready
        return Standing(stream.pace.deadline - self._clock(), is_paused)

    def _fail_step(self, streams: list[_Stream], error: Exception) -> None:
        # Their state may be half updated, so the routers replay them, each in a batch of its own.
        failure = report_bug(error, "a step")
        if len(streams) > 1:
            failure = RequestError(Status.ABORTED, failure.message)
        for stream in streams:
            self._fail(stream, failure)
        self._num_failed_steps += 1
        if self._num_failed_steps % _FAILURES_BEFORE_SELF_TEST == 0:
            self._self_test()  # A device can fail for good; the slot just freed is room for this.

    def _prepare(self, spec: StreamSpec) -> None:
        try:
            self._engine.prepare(spec)
        except RequestError:
            pass  # Opening the stream will raise it again, for the client.
        except Exception as error:
            report_bug(error, "preparing a stream")

    def _open(self, key: StreamKey, request: pb.OpenStream, now: float) -> None:
        resume, spec = request.resume, spec_of(request)
        pace = Pace(self._frame_s, now, num_frames=resume.done_frames, speed=request.speed or 1)
        pace.fixed_step_s, pace.head_start_s = request.fixed_step_s or None, request.head_start_s
        pace.first_packet_s, pace.max_packet_s = request.first_packet_s, request.max_packet_s
        pace.report(request.heard_s, now)
        if request.HasField("frame_limit"):
            pace.frame_limit = request.frame_limit
        pace.num_replayed = resume.context_frames
        num_steps_alone = _STEPS_ALONE * request.alone
        self._streams[key] = _Stream(key, spec, pace, num_steps_alone, request.traceparent)

    def _admit_waiting(self) -> None:
        while self._waiting and len(self._in_engine) < self.max_streams:
            stream = min(self._waiting, key=lambda waiting: waiting.pace.deadline)
            self._waiting.remove(stream)
            self._in_engine.add(stream)
            self._feed(stream, stream.first_input_at or 0)

    def _push(self, stream: _Stream, message: pb.StreamInput, received_at: float) -> None:
        chunks = [
            Chunk(c.text, c.lookahead, c.ends_sentence, tuple(c.word_ends)) for c in message.chunks
        ]
        stream.backlog.append(Input(chunks, message.frames, message.end))
        if stream.first_input_at is None:
            # Not before: a decoder's slot held while waiting for an LM's could deadlock the two.
            stream.first_input_at = received_at
            self._waiting.add(stream)
            self._admit_waiting()
        elif stream in self._in_engine:
            self._feed(stream, received_at)

    def _feed(self, stream: _Stream, now: float) -> None:
        try:
            state = stream.state = stream.state or self._engine.open(stream.spec)
            self._by_state[state] = stream
            for item in stream.backlog:
                state.push(item)
            is_ready = state.is_ready
        except Exception as error:
            self._fail(stream, error)
            return
        stream.backlog.clear()
        if not is_ready:
            return
        self._ready[stream] = stream.pace
        if stream.ready_at is None:
            stream.ready_at = now
        if stream.starved_since is not None:
            stream.starved_s += max(0, now - stream.starved_since)
            stream.starved_since = None

    def _emit(self, stream: _Stream, result: Output, now: float) -> None:
        if stream.pace.num_replayed and result.num_frames:
            num_dropped = min(stream.pace.num_replayed, result.num_frames)
            stream.pace.num_replayed -= num_dropped
            data = result.data[num_dropped * len(result.data) // result.num_frames :]
            result = replace(result, data=data, num_frames=result.num_frames - num_dropped)
        if result.num_frames and stream.num_steps_alone:
            stream.num_steps_alone -= 1
        # Fields are set only where they differ from the default, since each one costs.
        output = pb.StreamOutput(stream=stream.key[1], data=result.data.tobytes())
        if result.finished:
            output.finished, output.truncated = True, result.truncated
        if stream.starved_s:
            output.starved_s = stream.starved_s
        for word, start, end in result.marks:
            output.marks.add(word=word, start=start, end=end)
        if result.num_frames and not stream.pace.num_frames:
            assert stream.ready_at is not None and stream.first_input_at is not None
            output.timing.input_wait_ms = 1000 * (stream.ready_at - stream.first_input_at)
            output.timing.queue_ms = 1000 * max(0, now - stream.ready_at - stream.compute_s)
            output.timing.compute_ms = 1000 * stream.compute_s
            output.timing.traceparent = stream.traceparent
        stream.pace.advance(result.num_frames, now)
        if result.finished:
            self._remove(stream)
        elif not (stream.state and stream.state.is_ready):
            output.awaits_input = True
            stream.starved_since = now if stream.pace.num_frames else None
        if result.num_frames or result.finished or result.marks:
            self.outputs.append((stream.key[0], output))
            stream.starved_s = 0

    def _fail(self, stream: _Stream, error: Exception) -> None:
        if not isinstance(error, RequestError):
            error = report_bug(error, "a stream")
        failure = pb.StreamFailure(status=error.status, message=error.message)
        self.outputs.append((stream.key[0], pb.StreamOutput(stream=stream.key[1], failure=failure)))
        self._remove(stream)

    def _remove(self, stream: _Stream) -> None:
        del self._streams[stream.key]
        self._waiting.discard(stream)
        self._in_engine.discard(stream)
        self._ready.pop(stream, None)
        try:
            if stream.state is not None:
                del self._by_state[stream.state]
                self._engine.close(stream.state)
        except Exception as error:
            report_bug(error, "closing a stream")
