"""What both ends of a link share: channel options, a stream's spec, and a batching queue."""

import asyncio
import time
from collections import deque
from typing import Generic, TypeVar

from google.protobuf.message import Message

from firstword.v1 import stages_pb2 as pb
from serve_app.models.base import LeadIn, StreamSpec
from serve_app.timers import Alarm

MESSAGE_BYTES = 256 * 1024  # So that an urgent packet never waits long behind another.
HEARTBEAT_S = 0.2
TOKEN_HEADER = "firstword-link-token"

CLIENT_OPTIONS = (("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1))
SERVER_OPTIONS = (
    ("grpc.so_reuseport", 0),
    # Frees the seats of a router that has vanished.
    ("grpc.keepalive_time_ms", 5000),
    ("grpc.http2.ping_timeout_ms", 10_000),  # keepalive_timeout_ms has no effect.
    ("grpc.http2.max_pings_without_data", 0),
)

Item = TypeVar("Item", bound=Message)


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def describe(spec: StreamSpec) -> pb.OpenStream:
    return pb.OpenStream(
        voice=spec.voice,
        clone=spec.clone,
        language=spec.language,
        instruction=spec.instruction,
        seed=spec.seed,
        segment=spec.segment,
        temperature=spec.temperature,
    )


def spec_of(request: pb.OpenStream) -> StreamSpec:
    lead_in = request.lead_in
    return StreamSpec(
        request.voice,
        request.language,
        request.instruction,
        request.seed,
        request.segment,
        request.temperature if request.HasField("temperature") else None,
        request.resume.done_frames,
        request.resume.frames,
        request.clone,
        LeadIn(lead_in.text, lead_in.frames) if lead_in.frames else None,
    )


class Outbox(Generic[Item]):
    """Putting never waits: each stream's credit is what bounds its length."""

    def __init__(self) -> None:
        self._items: deque[Item] = deque()
        self._wakeup = asyncio.Event()
        self._alarm = Alarm(self.wake)
        self._unhurried: list[Item] = []
        self._unhurried_alarm, self._unhurried_sent_at = Alarm(self._send_unhurried), 0.0

    def put(self, item: Item, send_at: float = 0) -> None:
        """It may wait for company until then."""
        self._items.append(item)
        if send_at <= time.monotonic():
            self.wake()
        else:
            self._alarm.set(send_at)

    def put_unhurried(self, item: Item, spacing_s: float) -> None:
        """These go together, `spacing_s` apart. Others overtake them, and so never wait behind."""
        self._unhurried.append(item)
        if len(self._unhurried) > 1:
            return
        if (send_at := self._unhurried_sent_at + spacing_s) <= time.monotonic():
            self._send_unhurried()
        else:
            self._unhurried_alarm.set(send_at)

    def wake(self) -> None:
        self._wakeup.set()

    async def take(self) -> list[Item]:
        """The items for one message; none after a bare `wake`."""
        await self._wakeup.wait()
        self._alarm.cancel()
        batch: list[Item] = []
        size = 0
        while self._items:
            size += self._items[0].ByteSize()
            if batch and size > MESSAGE_BYTES:
                return batch
            batch.append(self._items.popleft())
        self._wakeup.clear()
        return batch

    def _send_unhurried(self) -> None:
        self._items += self._unhurried
        self._unhurried, self._unhurried_sent_at = [], time.monotonic()
        self.wake()
