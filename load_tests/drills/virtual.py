"""The real routers, links and stage servers on a virtual clock.

Only the network and the engines are not real: links are queues, and a step takes the time that a
formula gives it.
"""

import asyncio
import contextlib
import random
import selectors
import time
from collections.abc import AsyncIterator, Coroutine
from types import SimpleNamespace
from typing import Any, TypeVar
from unittest import mock

import numpy as np

from serve_app.config import Settings, Stage
from serve_app.models.base import StreamSpec
from serve_app.replicas import link
from serve_app.replicas.placement import Replica
from serve_app.stages.admission import Admission
from serve_app.stages.load import CostModel
from serve_app.stages.runner import StageRunner
from serve_app.stages.scheduler import SCHEDULERS
from serve_app.stages.server import StageServer
from serve_app.stages.wire import TOKEN_HEADER
from tests.support.fakes import CARD, EchoDecoder, EchoLm

_HOP_S = 0.001
_STEP_S, _STEP_S_PER_AUDIO_S = 0.005, 0.12
Result = TypeVar("Result")


def run_virtually(main: Coroutine[Any, Any, Result]) -> Result:
    """Whenever the loop would wait, the clock jumps instead."""
    now = 1000.0

    class Jumper(selectors.SelectSelector):
        def select(self, timeout: float | None = None) -> list[Any]:
            nonlocal now
            assert timeout is not None, "every task is waiting for another"
            now += timeout
            return []

    random.seed(0)
    with (
        mock.patch.object(time, "monotonic", lambda: now),
        mock.patch.object(link, "dial", VirtualStage.dial),
        asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(Jumper())) as runner,
    ):
        return runner.run(main)


class VirtualStage(StageServer):
    by_id: dict[str, "VirtualStage"] = {}  # noqa: RUF012  The network.

    def __init__(self, stage: Stage, settings: Settings) -> None:
        with mock.patch("grpc.aio.server"):
            super().__init__(stage, mock.Mock(), settings.admission)
        name = f"{stage}-{len(self.by_id)}"
        self.by_id[name] = self
        self.replica = Replica(stage, name, CARD.name, "", 0, name, self.token, device=name)
        self.failure_rate, self.is_killed, self.is_frozen = 0.0, False, False
        self._step_s = 0.0
        self._has_mail = asyncio.Event()
        self._runner = StageRunner(
            self._make_engine(stage),
            SCHEDULERS[stage],
            CARD.frame_s,
            lambda: time.monotonic() + self._step_s,
            CostModel([(_STEP_S + _STEP_S_PER_AUDIO_S * 0.2, 0.2, 1)]),
            lambda: None,
        )
        self.admission = Admission(settings.admission, self._runner.max_streams, time.monotonic)
        self.admission.cost = self._runner.cost
        self._tasks = [asyncio.create_task(job()) for job in (self._beat, self._work)]

    @property
    def is_alive(self) -> bool:
        return not self.is_killed

    @property
    def num_streams(self) -> int:
        return self._runner.num_streams

    @property
    def is_empty(self) -> bool:
        return not (self._runner.num_streams or self.admission.num_seats)

    def kill(self) -> None:
        self.is_killed = True
        self._wake_links()

    @classmethod
    @contextlib.asynccontextmanager
    async def dial(cls, replica: Replica) -> AsyncIterator[Any]:
        call = _Call(cls.by_id[replica.id], replica.token)
        try:
            yield call
        finally:
            call.cancel()

    def _make_engine(self, stage: Stage) -> EchoLm:
        engine = (EchoLm if stage == "lm" else EchoDecoder)(max_streams=1024, max_batch=1)
        open_stream, step = engine.open, engine.step

        def open_or_fail(spec: StreamSpec) -> Any:
            if random.random() < self.failure_rate:
                raise RuntimeError("an injected fault")
            return open_stream(spec)

        def timed_step(batch: Any) -> Any:
            results = step(batch)
            audio_s = CARD.frame_s * np.sum([result.num_frames for result in results.values()])
            self._step_s = _STEP_S + _STEP_S_PER_AUDIO_S * float(audio_s)
            return results

        engine.open, engine.step = open_or_fail, timed_step
        return engine

    async def _work(self) -> None:
        runner = self._runner
        while True:
            self._has_mail.clear()
            self._read_inbox(runner, wait=False)
            self._step_started_at = None
            is_busy = runner.step()
            await asyncio.sleep(self._step_s)
            outputs, runner.outputs, self._step_s = runner.outputs, [], 0.0
            self._deliver(outputs, runner.num_streams, runner.cost, runner.num_fitting)
            if not is_busy:
                await self._has_mail.wait()


class _Call:
    """What a link needs of a gRPC call."""

    def __init__(self, server: VirtualStage, token: str) -> None:
        self._server, self._due = server, 0.0
        self._requests, self._responses = asyncio.Queue[Any](), asyncio.Queue[Any]()
        context = SimpleNamespace(invocation_metadata=lambda: [(TOKEN_HEADER, token)])
        self._serving = asyncio.create_task(self._serve(context))

    async def write(self, request: Any) -> None:
        self._carry(self._requests, request)

    def cancel(self) -> None:
        self._carry(self._requests, None)
        self._responses.put_nowait(None)

    async def __aiter__(self) -> AsyncIterator[Any]:
        while response := await self._responses.get():
            yield response

    async def _serve(self, context: Any) -> None:
        async for response in self._server.Link(self._read(), context):
            self._carry(self._responses, response)
        self._carry(self._responses, None)

    async def _read(self) -> AsyncIterator[Any]:
        while True:
            request = await self._requests.get()
            self._server._has_mail.set()
            if request is None:
                return
            yield request

    def _carry(self, queue: asyncio.Queue[Any], message: Any) -> None:
        if not self._server.is_frozen:
            loop = asyncio.get_running_loop()
            # The loop keeps no order among timers that are due at the same time.
            self._due = max(loop.time() + _HOP_S, self._due + 1e-7)
            loop.call_at(self._due, queue.put_nowait, message)
