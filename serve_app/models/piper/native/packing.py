"""Puts a program's weights in one block of memory, in the order that the kernels read them."""

import numpy as np
from numpy.typing import NDArray

from serve_app.models.piper.native import winograd
from serve_app.models.piper.native.abi import BLOCK, Array, Kind
from serve_app.models.piper.native.program import Op

Bytes = NDArray[np.uint8]
ALIGNMENT = 64
_TAP_LENGTH = 65_000  # Under the 65,536 of c/quantize.c by more than rounding can add.
_LARGEST = np.iinfo(np.int16).max


def aligned_zeros(size: int) -> Bytes:
    """A vector that straddles two cache lines takes twice as long to load."""
    room = np.zeros(size + ALIGNMENT, np.uint8)
    return room[-room.ctypes.data % ALIGNMENT :][:size]


def round_up(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def quantize(kernel: Array) -> tuple[NDArray[np.int16], Array]:
    """[outputs, inputs, taps] as integers, and the gain that restores each output."""
    # In double precision, so that the order of a sum cannot show in the gain.
    lengths = np.sqrt(np.einsum("oit,oit->ot", kernel, kernel, dtype=np.float64)).max(axis=1)
    gains = np.maximum(lengths / _TAP_LENGTH, np.abs(kernel).max(axis=(1, 2)) / _LARGEST)
    gains = np.maximum(gains, 1e-20).astype(np.float32)
    return np.rint(kernel / gains[:, None, None]).astype(np.int16), gains


def _arranged(kind: Kind, kernel: Array) -> dict[str, Array]:
    """A convolution's output columns go in blocks, which are the last axis but for a pair."""

    def in_blocks(array: Array) -> Array:
        return array.reshape(-1, BLOCK, *array.shape[1:])

    match kind:
        case Kind.FLOAT_CONV:
            return {"weights_at": in_blocks(kernel).transpose(0, 3, 2, 1)}
        case Kind.WINOGRAD_CONV:
            values, points = winograd.transform(kernel)
            return {"weights_at": in_blocks(values).transpose(3, 0, 2, 1), "gains_at": points}
        case Kind.INT_CONV:
            integers, gains = quantize(kernel)
            pairs = in_blocks(integers.reshape(len(kernel), -1, 2, kernel.shape[2]))
            return {"weights_at": pairs.transpose(0, 4, 2, 1, 3), "gains_at": gains}
    return {}


class Constants:
    def __init__(self) -> None:
        self._arrays: dict[int, Array] = {}
        self._size = 0

    def add(self, op: Op) -> dict[str, int]:
        """Returns the fields of its struct that say where they are."""
        arrays = {"weights_at": op.weights, "gains_at": op.gains, "biases_at": op.biases}
        if op.weights is not None:
            arrays |= _arranged(op.kind, op.weights)
        fields = {name: self._place(array) for name, array in arrays.items() if array is not None}
        if op.biases is not None and len(op.biases) > 1:
            fields["speaker_bytes"] = 4 * op.biases.shape[1]
        return fields

    def join(self) -> Bytes:
        joined = aligned_zeros(self._size)
        for start, array in self._arrays.items():
            joined[start : start + array.nbytes] = array.ravel().view(np.uint8)
        return joined

    def _place(self, array: Array) -> int:
        start, kind = self._size, np.int16 if array.dtype == np.int16 else np.float32
        self._arrays[start] = np.ascontiguousarray(array, kind)
        self._size += round_up(self._arrays[start].nbytes)
        return start
