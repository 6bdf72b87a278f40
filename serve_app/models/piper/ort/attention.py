"""The encoder's attention, with its window of relative positions, as ONNX nodes."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from serve_app.models.piper.net import Builder, Floats


class Attention:
    def __init__(self) -> None:
        self._indices = WeakKeyDictionary[Builder, tuple[str, str]]()  # The layers share them.

    def write(
        self,
        inputs: Sequence[str],
        output: str,
        width: int,
        near_keys: Floats,
        near_values: Floats,
        out: Builder,
    ) -> None:
        """Queries, keys and values [1, C, N] to [1, C, N]. The tables have a row an offset."""
        add, constant = out.add, out.constant
        span, depth = near_keys.shape
        heads, reach = width // depth, span // 2
        if out not in self._indices:
            self._indices[out] = _indices(out, inputs[0], heads, reach)
        offsets, neighbours = self._indices[out]
        q, k, v = (add("Reshape", [name, constant([heads, depth, -1])]) for name in inputs)
        q = add("Transpose", [add("Mul", [q, constant(np.float32(depth**-0.5))])], perm=[0, 2, 1])
        # Offsets past the window, on either side, read a zero.
        near = add("MatMul", [q, constant(np.pad(near_keys, [(1, 1), (0, 0)]).T)])
        scores = add("Add", [add("MatMul", [q, k]), add("GatherElements", [near, offsets], axis=2)])
        shares = add("Softmax", [scores], axis=2)
        padded = add("Pad", [shares, constant([0, 0, reach] * 2)])
        band = add("GatherElements", [padded, neighbours], axis=2)
        far = add("MatMul", [shares, add("Transpose", [v], perm=[0, 2, 1])])
        mixed = add("Add", [far, add("MatMul", [band, constant(near_values)])])
        add(
            "Reshape", [add("Transpose", [mixed], perm=[0, 2, 1]), constant([1, width, -1])], output
        )


def _indices(out: Builder, source: str, heads: int, reach: int) -> tuple[str, str]:
    """Each pair's offset [H, N, N], and each position's neighbours in a padded row [H, N, span]."""
    add, constant = out.add, out.constant
    length = add("Gather", [add("Shape", [source]), constant(2)])
    columns = add("Range", [constant(0), length, constant(1)])
    rows = add("Add", [out.along("Unsqueeze", columns, 1), constant(np.zeros((heads, 1, 1), int))])
    offsets = add("Sub", [add("Add", [columns, constant(reach + 1)]), rows])
    return (
        add("Clip", [offsets, constant(0), constant(2 * reach + 2)]),
        add("Add", [rows, constant(np.arange(2 * reach + 1))]),
    )
