"""Pooled buffers for Piper's layers, to be measured: outputs are bound to memory made once."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serve_app.models.piper.net import SPEAKER, Floats
from serve_app.models.piper.ort.carry import Chain
from serve_app.models.piper.ort.part import Part

_MOST_FRAMES = 512


class BoundPart(Part):
    """For one stream at a time. Two sets of buffers take turns, as the last piece is still held."""

    def __init__(self, part: Part, stride: int, rate: int) -> None:
        self.session, self._part = part.session, part
        self._stride, self._most = stride, _MOST_FRAMES * rate
        self._inputs = [value.name for value in self.session.get_inputs()]
        self._outputs = [value.name for value in self.session.get_outputs()]
        self._binding = self.session.io_binding()
        self._pools: list[list[Floats]] = []

    def __call__(self, *inputs: NDArray[Any], speaker: int) -> list[Floats]:
        if not self._pools:
            widths = [output.shape[3] for output in self._part(*inputs, speaker=speaker)]
            for _ in range(2):
                self._pools.append([np.zeros((1, 1, self._most, n), np.float32) for n in widths])
        self._pools.reverse()
        for name, value in zip(self._inputs, inputs, strict=False):
            self._binding.bind_cpu_input(name, value)
        if SPEAKER in self._inputs:
            self._binding.bind_cpu_input(SPEAKER, np.array([speaker], np.int64))
        outputs = [pool[:, :, : inputs[0].shape[2] * self._stride] for pool in self._pools[0]]
        for name, output in zip(self._outputs, outputs, strict=True):
            self._binding.bind_output(name, "cpu", 0, np.float32, output.shape, output.ctypes.data)
        self.session.run_with_iobinding(self._binding)
        return outputs


def pool_buffers(chain: Chain) -> None:
    chain.links = [
        replace(link, part=BoundPart(link.part, link.stride, link.rate)) for link in chain.links
    ]
