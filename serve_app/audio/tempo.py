"""Changes the speed of a stream and keeps its pitch, with FFmpeg's atempo."""

import contextlib
from fractions import Fraction

import av
import numpy as np

from serve_app.audio.pcm import Samples

_BLOCK = 256  # The filter holds back as much as it is given at a time.
_PUSH_OUT_S = 0.3  # Silence that moves the last words through the filter's window.


class Tempo:
    def __init__(self, sample_rate: int, speed: float) -> None:
        self._rate, self._speed = sample_rate, speed
        self._graph: av.filter.Graph | None = None
        self._rest: Samples = np.zeros(0, np.float32)
        self._num_in = self._num_out = 0

    def push(self, samples: Samples) -> Samples:
        if self._speed == 1 or not len(samples):
            return samples
        graph = self._graph = self._graph or self._build()
        self._num_in += len(samples)
        waiting, pieces = np.concatenate([self._rest, samples]), [samples[:0]]
        blocks = waiting[: len(waiting) // _BLOCK * _BLOCK].reshape(-1, 1, _BLOCK)
        self._rest = waiting[blocks.size :]
        for block in blocks:
            frame = av.AudioFrame.from_ndarray(block, "flt", "mono")
            frame.sample_rate = self._rate
            graph.push(frame)
        with contextlib.suppress(av.BlockingIOError):
            while True:
                pieces.append(graph.pull().to_ndarray()[0])
        stretched = np.concatenate(pieces)
        self._num_out += len(stretched)
        return stretched

    def drain(self) -> Samples:
        """What it still holds, to the exact length, on which word timings count."""
        if self._graph is None:
            return np.zeros(0, np.float32)
        num_owed = max(0, round(self._num_in / self._speed) - self._num_out)
        tail = self.push(np.zeros(round(_PUSH_OUT_S * self._rate), np.float32))[:num_owed]
        self._graph, self._rest, self._num_in, self._num_out = None, tail[:0], 0, 0
        return np.pad(tail, (0, num_owed - len(tail)))

    def _build(self) -> av.filter.Graph:
        graph = av.filter.Graph()
        graph.threads = 1
        source = graph.add_abuffer(
            sample_rate=self._rate, format="flt", layout="mono", time_base=Fraction(1, self._rate)
        )
        # One filter goes no lower than 0.5, and skips samples above 2.
        speeds = [self._speed] if 0.5 <= self._speed <= 2 else [self._speed**0.5] * 2
        filters = [graph.add("atempo", str(speed)) for speed in speeds]
        graph.link_nodes(source, *filters, graph.add("abuffersink"))
        graph.configure()
        return graph
