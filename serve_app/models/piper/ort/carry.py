"""Runs a convolutional net over a growing sequence in pieces that equal one pass.

Each layer's latest outputs are carried from piece to piece, so only a layer's own small context is
computed twice. An end is never padded: a layer's own padding is not the same as frames of zeros.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from serve_app.models.piper.layers import Layer, context_frames
from serve_app.models.piper.net import Floats, attribute
from serve_app.models.piper.ort.part import Part
from serve_app.models.piper.ort.planar import planar


@dataclass(frozen=True)
class _Link:
    part: Part
    sources: list[tuple[int, int]]  # For each input, the level that has it and its index there.
    reach: int
    stride: int
    rate: int  # Output positions a frame.
    lag: int  # How many output positions before a frame it can change.
    margin: int  # How many output positions before a piece the layers above read.


class Chain:
    """A net's layers, ready to run. Level 0 is the input, and level n the nth layer's outputs."""

    def __init__(self, layers: list[Layer], width: int, threads: int) -> None:
        self.width, self.context = width, context_frames(layers)
        self.links: list[_Link] = []
        places = {layers[0].net.inputs[0]: (0, 0)}
        widths: dict[str, int] = {}
        rate, lag = 1, 0
        for level, layer in enumerate(layers, 1):
            net = layer.net
            rate, lag = rate * layer.stride, (lag + layer.reach) * layer.stride
            part, sources = Part(planar(net, widths), threads), [places[n] for n in net.inputs]
            margin = context_frames(layers[level:])
            self.links.append(_Link(part, sources, layer.reach, layer.stride, rate, lag, margin))
            places |= {name: (level, index) for index, name in enumerate(net.outputs)}
            for node in net.nodes:
                if node.op_type == "ConvTranspose" and node.input[1] in net.weights:
                    groups = attribute(node, "group", 1)
                    widths[node.output[0]] = net.weights[node.input[1]].shape[1] * groups

    def start(self, speaker: int, origin: int = 0) -> "Carry":
        return Carry(self, speaker)


@dataclass(slots=True)
class _Held:
    """Tensors [T, C] for the positions from `start` on."""

    start: int
    tensors: Sequence[Floats]

    @property
    def stop(self) -> int:
        return self.start + (len(self.tensors[0]) if self.tensors else 0)

    def rows(self, start: int, stop: int) -> list[Floats]:
        return [t[max(0, start - self.start) : max(0, stop - self.start)] for t in self.tensors]


class Carry:
    """One stream's way through a chain."""

    def __init__(self, chain: Chain, speaker: int) -> None:
        self._chain, self._speaker = chain, speaker
        self._input = _Held(0, [np.zeros((0, chain.width), np.float32)])
        self._levels = [self._input, *(_Held(0, []) for _ in chain.links)]
        self._num_frames = self._num_done = 0

    @property
    def num_waiting(self) -> int:
        return self._num_frames - self._num_done

    def append(self, frames: Floats, beyond: Floats | None = None) -> None:
        for link, held in zip(self._chain.links, self._levels[1:], strict=True):
            held.tensors = held.rows(0, self._num_frames * link.rate - link.lag)
        added = [frames] if beyond is None else [frames, beyond]
        self._input.tensors = [np.concatenate(self._input.rows(0, self._num_frames) + added)]
        self._num_frames += len(frames)

    def skip(self, count: int) -> None:
        self._num_done += count
        self._drop_before(self._input, self._num_done - self._chain.context)

    def take(self, count: int) -> Floats:
        links = self._chain.links
        start, stop = self._num_done * links[-1].rate, (self._num_done + count) * links[-1].rate
        (output,) = self._read(len(links), start, stop)
        self.skip(count)
        for link, held in zip(links, self._levels[1:], strict=True):
            self._drop_before(held, self._num_done * link.rate - link.margin)
        return output

    def _read(self, level: int, start: int, stop: int) -> list[Floats]:
        held = self._levels[level]
        if level:
            link = self._chain.links[level - 1]
            stop = min(stop, self._input.stop * link.rate)
            if not held.tensors or not held.start <= start < held.stop:
                held.start, held.tensors = start, self._compute(link, start, stop)
            elif held.stop < stop:
                pairs = zip(held.tensors, self._compute(link, held.stop, stop), strict=True)
                held.tensors = [np.concatenate(pair) for pair in pairs]
        return held.rows(start, stop)

    def _compute(self, link: _Link, start: int, stop: int) -> list[Floats]:
        first = max(0, start // link.stride - link.reach)
        last = -(-stop // link.stride) + link.reach
        # The highest level first: it has those below it make all that they will be asked for.
        levels = sorted({level for level, _ in link.sources}, reverse=True)
        read = {level: self._read(level, first, last) for level in levels}
        inputs = [read[level][index][None, None] for level, index in link.sources]
        shift = first * link.stride
        outputs = link.part(*inputs, speaker=self._speaker)
        return [output[0, 0, start - shift : stop - shift] for output in outputs]

    @staticmethod
    def _drop_before(held: _Held, start: int) -> None:
        if start > held.start:
            # A view would keep the whole piece alive for as long as the stream waits.
            held.start, held.tensors = start, [t.copy() for t in held.rows(start, held.stop)]
