"""Runs a convolutional network over a growing sequence in pieces that equal one pass."""

import numpy as np

from serve_app.models.piper.graph import Floats


class Window:
    """Holds the frames [T, C] still to do, and enough done ones to be their left context."""

    def __init__(self, width: int, context: int) -> None:
        self._context = context
        self._frames: Floats = np.zeros((0, width), np.float32)
        self._num_done = 0

    @property
    def num_waiting(self) -> int:
        return len(self._frames) - self._num_done

    def append(self, frames: Floats) -> None:
        self._frames = np.concatenate([self._frames, frames])

    def take(self, count: int, beyond: Floats | None = None) -> tuple[Floats, int]:
        """The next `count` frames amid their context as [1, C, T], and the index of the first.

        `beyond` stands in for frames that have not come yet. An end is never padded: the
        network's own padding is not the same as frames of zeros.
        """
        start, stop = self._num_done, self._num_done + count
        known = self._frames if beyond is None else np.concatenate([self._frames, beyond])
        piece = np.ascontiguousarray(known[: stop + self._context].T[None])
        self._frames = self._frames[max(0, stop - self._context) :]
        self._num_done = min(stop, self._context)
        return piece, start
