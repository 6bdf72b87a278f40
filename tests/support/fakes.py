"""A fake model family, and the real router and stage servers around it in one process."""

import asyncio
import contextlib
import time
from dataclasses import dataclass, replace

import numpy as np

from serve_app.api.grpc_door import GrpcDoor
from serve_app.api.ports import free_ports
from serve_app.config import Settings
from serve_app.models.base import Engine, ModelCard, Output
from serve_app.router.pool import Replica
from serve_app.router.router import Router
from serve_app.stages.runner import StageRunner
from serve_app.stages.scheduler import SCHEDULERS
from serve_app.stages.server import StageServer
from serve_app.text.chunker import ChunkPolicy

HOP = 800
CARD = ModelCard(
    name="echo",
    sample_rate=8000,
    samples_per_frame=HOP,
    frame_bytes=1,
    voices={"plain": "en-US", "other": "de"},
    languages=("en-US", "de"),
    chunking=ChunkPolicy(),
    scripts=("Latin",),
    prefers_whole_text=True,
)
POISON = "poison"


class EchoStream:
    def __init__(self, spec):
        self.spec, self.inputs, self.unread, self.has_ended = spec, [], b"", False

    def push(self, item):
        self.inputs.append(item)
        text = "".join(chunk.text for chunk in item.chunks)
        if POISON in text:
            raise ValueError(f"cannot say {text}")
        self.unread += text.encode() + item.frames
        self.has_ended |= item.end

    @property
    def is_ready(self):
        return bool(self.unread) or self.has_ended


class EchoLm(Engine):
    """A frame is one byte of the text. A segment that ends in "~" counts as truncated."""

    def __init__(self, max_streams=16, max_batch=16):
        self.max_streams, self.max_batch = max_streams, max_batch
        self.opened, self.live, self.batches, self.num_frames = [], set(), [], 0

    def open(self, spec):
        self.opened.append(EchoStream(spec))
        self.live.add(self.opened[-1])
        return self.opened[-1]

    def close(self, stream):
        self.live.remove(stream)

    def step(self, batch):
        self.batches.append(list(batch))
        results = {}
        for stream, most in batch.items():
            frames, stream.unread = stream.unread[:most], stream.unread[most:]
            self.num_frames += len(frames)
            finished = stream.has_ended and not stream.unread
            data = self.render(np.frombuffer(frames, np.uint8))
            results[stream] = Output(data, len(frames), finished, finished and frames[-1:] == b"~")
        return results

    def render(self, frames):
        return frames


class EchoDecoder(EchoLm):
    def render(self, frames):
        return np.repeat(frames / np.float32(256), HOP)


def heard(audio):
    """The text that 16-bit audio from the echo model stands for."""
    levels = np.frombuffer(audio, "<i2")[::HOP] / 32767 * 256
    return np.rint(levels).astype(np.uint8).tobytes().decode()


async def until(condition, timeout_s=10):
    async with asyncio.timeout(timeout_s):
        while not condition():
            await asyncio.sleep(0.005)


@dataclass
class Rig:
    address: str
    router: Router
    lm: EchoLm
    decoder: EchoDecoder
    servers: dict

    async def until_idle(self):
        await until(lambda: not (self.lm.live or self.decoder.live or self.router.utterances))


@contextlib.asynccontextmanager
async def echo_cluster(max_streams=16, card=None, **settings):
    engines = {"lm": EchoLm(max_streams), "decoder": EchoDecoder(max_streams)}
    router = Router(Settings(**settings), [replace(CARD, **card or {})])
    servers, replicas = {}, []
    for stage, engine in engines.items():
        runner = StageRunner(engine, SCHEDULERS[stage], CARD.frame_s, time.monotonic)
        servers[stage] = StageServer(lambda runner=runner: runner)
        address = await servers[stage].start("127.0.0.1")
        replicas.append(Replica(stage, stage, CARD.name, "127.0.0.1", 0, address))
    await router.pool.update(replicas)
    await until(lambda: router.is_ready)
    door, (port,) = GrpcDoor(router), free_ports(1)
    await door.start("127.0.0.1", port)
    try:
        yield Rig(f"127.0.0.1:{port}", router, engines["lm"], engines["decoder"], servers)
    finally:
        await door.stop(0)
        await router.pool.update([])
        for server in servers.values():
            await server.stop()
