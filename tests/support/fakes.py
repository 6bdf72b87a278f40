"""A fake model family whose audio spells its text."""

import asyncio

import numpy as np

from serve_app.models.base import DecoderShape, Engine, Feed, ModelCard, Output, TextMode

HOP = 800
CARD = ModelCard(
    name="echo",
    sample_rate=8000,
    samples_per_frame=HOP,
    frame_bytes=1,
    voices={"plain": "en-US", "other": "de"},
    languages=("en-US", "de"),
    text_mode=TextMode(Feed.WHOLE_IF_THERE),
    decoder=DecoderShape(context_frames=3),
    scripts=("Latin",),
)
POISON = "poison"


class EchoStream:
    def __init__(self, spec):
        self.spec, self.inputs, self.unread, self.has_ended = spec, [], b"", False
        self.num_to_skip = 0

    def push(self, item):
        self.inputs.append(item)
        text = "".join(chunk.text for chunk in item.chunks)
        if POISON in text:
            raise ValueError(f"cannot say {text}")
        self.unread += text.encode() + item.frames
        self.has_ended |= item.end
        skipped = min(self.num_to_skip, len(self.unread))
        self.unread, self.num_to_skip = self.unread[skipped:], self.num_to_skip - skipped

    @property
    def is_ready(self):
        return bool(self.unread) or self.has_ended


class EchoLm(Engine):
    """A frame is one byte of the text. A segment that ends in "Z" counts as truncated."""

    Stream = EchoStream

    def __init__(self, max_streams=16, max_batch=16):
        self.max_streams, self.max_batch = max_streams, max_batch
        self.opened, self.live, self.batches, self.num_frames = [], set(), [], 0
        self.before_step = lambda batch: None  # Where a test puts a delay or a fault.

    def open(self, spec):
        self.opened.append(self.Stream(spec))
        self.opened[-1].num_to_skip = self.num_to_skip(spec)
        self.live.add(self.opened[-1])
        return self.opened[-1]

    def close(self, stream):
        self.live.remove(stream)

    def step(self, batch):
        self.batches.append(list(batch))
        self.before_step(batch)
        results = {}
        for stream, most in batch.items():
            frames, stream.unread = stream.unread[:most], stream.unread[most:]
            self.num_frames += len(frames)
            finished = stream.has_ended and not stream.unread
            data = self.render(np.frombuffer(frames, np.uint8))
            results[stream] = Output(data, len(frames), finished, finished and frames[-1:] == b"Z")
        return results

    def render(self, frames):
        return frames

    def num_to_skip(self, spec):
        return spec.num_done_frames


class EchoDecoder(EchoLm):
    def render(self, frames):
        return np.repeat(frames / np.float32(256), HOP)

    def num_to_skip(self, spec):
        return 0  # The runner drops the context's samples.


class WholeTextStream(EchoStream):
    is_ready = property(lambda self: self.has_ended)


class WholeTextLm(EchoLm):
    """Says nothing until it has all of a segment's text."""

    Stream = WholeTextStream


class BlurredDecoder(EchoDecoder):
    """Each step's samples depend on where the step begins, as a flow-matching decoder's do."""

    SHAPE = DecoderShape(first_frames=3, hop_frames=5, context_frames=5, is_exact=False)

    class Stream(EchoStream):
        position = 0

        @property
        def is_ready(self):
            return self.has_ended or len(self.unread) >= BlurredDecoder.SHAPE.chunk_at(
                self.position
            )

    def open(self, spec):
        stream = super().open(spec)
        stream.position = self.SHAPE.replay_from(spec.num_done_frames)
        return stream

    def step(self, batch):
        results = super().step(batch)
        for stream, output in results.items():
            stream.position += output.num_frames
        return results

    def render(self, frames):
        return super().render(frames) * np.linspace(1, 0.5, HOP * len(frames), dtype=np.float32)


def heard(audio):
    """The text that 16-bit audio from the echo model stands for."""
    levels = np.frombuffer(audio, "<i2")[::HOP] / 32767 * 256
    return np.rint(levels).astype(np.uint8).tobytes().decode()


async def until(condition, timeout_s=10):
    async with asyncio.timeout(timeout_s):
        while not condition():
            await asyncio.sleep(0.005)
