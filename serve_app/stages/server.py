"""A stage replica's gRPC server. Links live on the event loop, the engine on its own thread."""

import asyncio
import queue
import threading
import time
from collections.abc import AsyncIterator, Callable, Hashable
from concurrent.futures import Future
from typing import Any

import grpc

from firstword.v1 import stages_pb2 as pb
from firstword.v1 import stages_pb2_grpc
from serve_app.errors import report_bug
from serve_app.stages.runner import StageRunner
from serve_app.stages.wire import SERVER_OPTIONS, Outbox, join_address

_Link = Outbox[pb.StreamOutput]
_Mail = tuple[_Link, pb.LinkRequest | None, float]  # No request: the link has closed.


class StageServer(stages_pb2_grpc.StageServiceServicer):
    def __init__(self, build_runner: Callable[[], StageRunner]) -> None:
        self._loop = asyncio.get_running_loop()
        self._inbox: queue.SimpleQueue[_Mail | None] = queue.SimpleQueue()
        self._links: set[_Link] = set()
        self._built: Future[None] = Future()
        self._thread = threading.Thread(
            target=self._run_engine, args=(build_runner,), name="engine", daemon=True
        )
        self._server = grpc.aio.server(options=SERVER_OPTIONS)
        self.load = pb.ReplicaLoad()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    async def start(self, host: str) -> str:
        """Builds the engine, then listens. Returns the address."""
        self._thread.start()
        await asyncio.wrap_future(self._built)
        stages_pb2_grpc.add_StageServiceServicer_to_server(self, self._server)
        port = self._server.add_insecure_port(join_address(host, 0))
        await self._server.start()
        return join_address(host, port)

    async def stop(self) -> None:
        await self._server.stop(None)
        self._inbox.put(None)
        await asyncio.to_thread(self._thread.join)

    async def Link(
        self, request_iterator: AsyncIterator[pb.LinkRequest], context: Any
    ) -> AsyncIterator[pb.LinkResponse]:
        link = _Link()
        link.wake()  # The first message tells the router that the link is up.
        self._links.add(link)
        reader = asyncio.create_task(self._read(link, request_iterator))
        try:
            while not reader.done() and self.is_alive:
                outputs = await link.take()
                yield pb.LinkResponse(outputs=outputs, load=self.load)
        finally:
            reader.cancel()
            self._links.remove(link)

    async def _read(self, link: _Link, requests: AsyncIterator[pb.LinkRequest]) -> None:
        try:
            async for request in requests:
                self._inbox.put((link, request, time.monotonic()))
        finally:
            self._inbox.put((link, None, time.monotonic()))
            link.wake()

    def _deliver(self, outputs: list[tuple[Any, pb.StreamOutput]], load: pb.ReplicaLoad) -> None:
        for link, output in outputs:
            link.put(output)
        if load.streams != self.load.streams:
            for link in self._links:
                link.wake()
        self.load = load

    def _run_engine(self, build_runner: Callable[[], StageRunner]) -> None:
        try:
            runner = build_runner()
        except BaseException as error:
            self._built.set_exception(error)
            return
        self._built.set_result(None)
        try:
            is_busy = False
            while self._read_inbox(runner, wait=not is_busy):
                is_busy = runner.step()
                outputs: list[tuple[Hashable, pb.StreamOutput]]
                outputs, runner.outputs = runner.outputs, []
                self._loop.call_soon_threadsafe(self._deliver, outputs, runner.load)
        except Exception as error:
            report_bug(error, "the engine")
            # Closing the links fails their streams at once; Serve then replaces the replica.
            asyncio.run_coroutine_threadsafe(self._server.stop(None), self._loop)

    def _read_inbox(self, runner: StageRunner, wait: bool) -> bool:
        """False when it is time to stop."""
        # Only what is there now, so that a flood of commands cannot hold up the next step.
        for _ in range(max(self._inbox.qsize(), wait)):
            if (mail := self._inbox.get()) is None:
                return False
            link, request, received_at = mail
            if request is None:
                runner.drop_link(link)
                continue
            for command in request.commands:
                runner.apply(link, command, received_at)
        return True
