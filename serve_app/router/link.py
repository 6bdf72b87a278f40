"""The router's end of the one gRPC stream that it keeps to a stage replica."""

import asyncio
import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import grpc

from firstword.v1 import stages_pb2 as pb
from firstword.v1 import stages_pb2_grpc
from serve_app.errors import Status
from serve_app.stages.wire import CLIENT_OPTIONS, Outbox

_RECONNECT_S = 0.5

# Called on the link's reader, so it must not wait.
Listener = Callable[[pb.StreamOutput], None]


class Link:
    def __init__(self, address: str, stage: str) -> None:
        self._address = address
        self._stage = stage
        self._numbers = itertools.count(1)
        self._listeners: dict[int, Listener] = {}
        self._outbox = Outbox[pb.Command]()
        self._reported = pb.ReplicaLoad()
        self._num_foreign = 0  # Other routers' streams, at the last report.
        self.is_up = False
        self._task = asyncio.create_task(self._keep_up())

    @property
    def load(self) -> pb.ReplicaLoad:
        return self._reported

    @property
    def expected_streams(self) -> int:
        """Counts our own streams before the replica has, so that a burst is spread out."""
        return self._num_foreign + len(self._listeners)

    def open(self, request: pb.OpenStream, listener: Listener) -> int:
        number = next(self._numbers)
        self._listeners[number] = listener
        self.send(pb.Command(stream=number, open=request))
        return number

    def send(self, command: pb.Command) -> None:
        if command.stream in self._listeners:
            self._outbox.put(command)

    def cancel(self, number: int) -> None:
        self.send(pb.Command(stream=number, cancel=True))
        self._listeners.pop(number, None)

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _keep_up(self) -> None:
        while True:
            async with grpc.aio.insecure_channel(self._address, CLIENT_OPTIONS) as channel:
                call = stages_pb2_grpc.StageServiceStub(channel).Link()
                writer = asyncio.create_task(self._write(call))
                try:
                    with contextlib.suppress(grpc.RpcError):
                        await self._read(call)
                except asyncio.CancelledError:
                    if self._task.cancelling():  # gRPC raises it for a cancelled call too.
                        raise
                finally:
                    writer.cancel()
                    self._go_down()
            await asyncio.sleep(_RECONNECT_S)

    async def _write(self, call: Any) -> None:
        # The reader sees the same failure, and handles it.
        with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
            while True:
                await call.write(pb.LinkRequest(commands=await self._outbox.take()))

    async def _read(self, call: Any) -> None:
        async for response in call:
            self.is_up = True
            for output in response.outputs:
                self._dispatch(output)
            self._reported = response.load
            self._num_foreign = max(0, response.load.streams - len(self._listeners))

    def _dispatch(self, output: pb.StreamOutput) -> None:
        if listener := self._listeners.get(output.stream):
            if output.finished or output.HasField("failure"):
                del self._listeners[output.stream]
            listener(output)

    def _go_down(self) -> None:
        self.is_up = False
        self._reported = pb.ReplicaLoad()
        failure = pb.StreamFailure(
            status=Status.UNAVAILABLE, message=f"the {self._stage} replica was lost"
        )
        for number in list(self._listeners):
            self._dispatch(pb.StreamOutput(stream=number, failure=failure))
        self._outbox = Outbox()
