"""Continuous batching: applies the routers' commands to streams, and steps the engine."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from firstword.v1 import stages_pb2 as pb
from serve_app.errors import RequestError, Status, report_bug
from serve_app.models.base import Engine, EngineStream, Input, Output, StreamSpec
from serve_app.stages.load import LoadMeter
from serve_app.stages.scheduler import Pace, Scheduler
from serve_app.text.chunker import Chunk

StreamKey = tuple[Hashable, int]  # The link, and the stream's number on it.


@dataclass(eq=False, slots=True)
class _Stream:
    key: StreamKey
    spec: StreamSpec
    pace: Pace
    state: EngineStream | None = None  # None while it waits for room in the engine.
    backlog: list[Input] = field(default_factory=list)
    first_input_at: float | None = None
    ready_at: float | None = None
    compute_s: float = 0.0


class StageRunner:
    """Has no threads and no transport. Results collect in `outputs`, in deadline order."""

    def __init__(
        self, engine: Engine[Any], scheduler: Scheduler, frame_s: float, clock: Callable[[], float]
    ) -> None:
        self._engine = engine
        self._scheduler = scheduler
        self._frame_s = frame_s
        self._clock = clock
        self._streams: dict[StreamKey, _Stream] = {}
        self._waiting: set[_Stream] = set()
        self._meter = LoadMeter()
        self.outputs: list[tuple[Hashable, pb.StreamOutput]] = []

    @property
    def load(self) -> pb.ReplicaLoad:
        return pb.ReplicaLoad(streams=len(self._streams), rtf=self._meter.rtf(len(self._streams)))

    def apply(self, link: Hashable, command: pb.Command, received_at: float) -> None:
        key, kind = (link, command.stream), command.WhichOneof("kind")
        if kind == "open":
            self._open(key, command.open, received_at)
        elif (stream := self._streams.get(key)) is None:
            return  # It has ended, and the router had not heard yet.
        elif kind == "input":
            self._push(stream, command.input, received_at)
        elif kind == "frame_limit":
            stream.pace.frame_limit = command.frame_limit
        elif kind == "heard_s":
            stream.pace.report(command.heard_s, received_at)
        else:
            self._remove(stream)

    def drop_link(self, link: Hashable) -> None:
        for stream in [stream for key, stream in self._streams.items() if key[0] is link]:
            self._remove(stream)

    def step(self) -> bool:
        """False if there was nothing to do."""
        self._admit_waiting()
        started = self._clock()
        ready = ((s, s.pace) for s in self._streams.values() if s.state and s.state.is_ready)
        plan = self._scheduler.plan(ready, self._engine.max_batch, started)
        if not plan:
            return False
        try:
            results = self._engine.step({stream.state: most for stream, most in plan.items()})
        except Exception as error:
            results = dict.fromkeys((stream.state for stream in plan), report_bug(error, "a step"))
        now, num_frames = self._clock(), 0
        for stream in plan:
            result = results.get(stream.state)
            if isinstance(result, RequestError):
                self._fail(stream, result)
            elif result is not None:
                stream.compute_s += now - started
                num_frames += result.num_frames
                self._emit(stream, result, now)
        self._meter.record(now - started, num_frames * self._frame_s)
        return True

    def _open(self, key: StreamKey, request: pb.OpenStream, now: float) -> None:
        spec = StreamSpec(
            request.voice,
            request.language,
            request.instruction,
            request.seed,
            request.segment,
            request.temperature if request.HasField("temperature") else None,
        )
        pace = Pace(self._frame_s, deadline=now - request.heard_s)
        if request.HasField("frame_limit"):
            pace.frame_limit = request.frame_limit
        stream = self._streams[key] = _Stream(key, spec, pace)
        self._waiting.add(stream)
        # A listener who has heard one segment is not turned away from the next.
        if len(self._streams) > self._engine.max_streams and spec.segment == 0:
            message = f"the model is serving its limit of {self._engine.max_streams} streams"
            self._fail(stream, RequestError(Status.RESOURCE_EXHAUSTED, message))
        self._admit_waiting()

    def _admit_waiting(self) -> None:
        while self._waiting and len(self._streams) - len(self._waiting) < self._engine.max_streams:
            stream = min(self._waiting, key=lambda waiting: waiting.pace.deadline)
            self._waiting.remove(stream)
            self._feed(stream, self._clock())

    def _push(self, stream: _Stream, message: pb.StreamInput, received_at: float) -> None:
        chunks = [Chunk(c.text, c.lookahead, c.ends_sentence) for c in message.chunks]
        stream.backlog.append(Input(chunks, message.frames, message.end))
        if stream.first_input_at is None:
            stream.first_input_at = received_at
        if stream not in self._waiting:
            self._feed(stream, received_at)

    def _feed(self, stream: _Stream, now: float) -> None:
        try:
            state = stream.state = stream.state or self._engine.open(stream.spec)
            for item in stream.backlog:
                state.push(item)
        except Exception as error:
            self._fail(stream, error)
            return
        stream.backlog.clear()
        if stream.ready_at is None and state.is_ready:
            stream.ready_at = now

    def _emit(self, stream: _Stream, result: Output, now: float) -> None:
        output = pb.StreamOutput(
            stream=stream.key[1],
            data=result.data.tobytes(),
            finished=result.finished,
            truncated=result.truncated,
        )
        if result.num_frames and not stream.pace.num_frames:
            assert stream.ready_at is not None and stream.first_input_at is not None
            output.timing.input_wait_ms = 1000 * (stream.ready_at - stream.first_input_at)
            output.timing.queue_ms = 1000 * max(0, now - stream.ready_at - stream.compute_s)
            output.timing.compute_ms = 1000 * stream.compute_s
        stream.pace.advance(result.num_frames, now)
        if result.num_frames or result.finished:
            self.outputs.append((stream.key[0], output))
        if result.finished:
            self._remove(stream)

    def _fail(self, stream: _Stream, error: Exception) -> None:
        if not isinstance(error, RequestError):
            error = report_bug(error, "a stream")
        failure = pb.StreamFailure(status=error.status, message=error.message)
        self.outputs.append((stream.key[0], pb.StreamOutput(stream=stream.key[1], failure=failure)))
        self._remove(stream)

    def _remove(self, stream: _Stream) -> None:
        del self._streams[stream.key]
        self._waiting.discard(stream)
        if stream.state is not None:
            self._engine.close(stream.state)
