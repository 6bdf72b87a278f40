"""The duration predictor's inverse rational-quadratic spline, as ONNX nodes."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto

from serve_app.models.piper.net import Builder

_LEAST = 1e-3  # Of a bin's share of the range, and of a slope.


def inverse_spline(
    source: str, knots: str, output: str, width: int, hidden: int, bound: float, out: Builder
) -> None:
    """`source` [1, 1, N] to `output`. `knots` [1, width, N] has bin widths, heights and slopes."""

    def floats(value: ArrayLike) -> str:
        return out.constant(np.asarray(value, np.float32))

    def op(op_type: str, *inputs: str) -> str:
        return out.add(op_type, inputs)

    def part(name: str, start: int, stop: int, axis: int) -> str:
        return op("Slice", name, *(out.constant([n]) for n in (start, stop, axis)))

    add, sub, mul, div = (partial(op, op_type) for op_type in ("Add", "Sub", "Mul", "Div"))
    bins = (width + 1) // 3

    # The table [3, bins + 1, N] has each knot's x, y and slope.
    sizes = op("Reshape", part(knots, 0, 2 * bins, 1), out.constant([2, bins, -1]))
    sizes = out.add("Transpose", [mul(sizes, floats(hidden**-0.5))], perm=[0, 2, 1])
    sizes = out.add("Transpose", [out.add("Softmax", [sizes], axis=2)], perm=[0, 2, 1])
    sums = 2 * bound * np.tri(bins + 1, bins, -1)
    places = op("MatMul", floats(sums * (1 - _LEAST * bins)), sizes)
    places = add(places, floats(_LEAST * sums.sum(1, keepdims=True) - bound))
    slopes = add(op("Softplus", part(knots, 2 * bins, width, 1)), floats(_LEAST))
    slopes = op("Pad", slopes, out.constant([0, 1, 0] * 2), floats(1))
    table = out.add("Concat", [places, slopes], axis=0)

    y = op("Clip", source, floats(-bound), floats(bound))
    passed = op("GreaterOrEqual", y, part(part(places, 1, 2, 0), 1, bins, 1))
    count = op(
        "MatMul", floats(np.ones((3, 1, bins - 1))), out.add("Cast", [passed], to=TensorProto.FLOAT)
    )
    index = out.add("Cast", [count], to=TensorProto.INT64)
    low = out.add("GatherElements", [table, index], axis=1)
    rise = sub(out.add("GatherElements", [table, add(index, out.constant(1))], axis=1), low)
    x0, y0, slope0, dx, dy, dslope = (part(t, n, n + 1, 0) for t in (low, rise) for n in range(3))

    # The share t of the bin solves a t^2 + b t = c.
    mean_slope, above = div(dy, dx), sub(y, y0)
    bend = mul(above, add(dslope, mul(floats(2), sub(slope0, mean_slope))))
    a = add(bend, mul(dy, sub(mean_slope, slope0)))
    b, c = sub(mul(dy, slope0), bend), mul(mean_slope, above)
    root = op("Sqrt", op("Relu", add(mul(b, b), mul(floats(4), mul(a, c)))))
    x = add(x0, mul(dx, div(add(c, c), add(b, root))))
    out.add("Add", [x, sub(source, y)], output)  # Past the bound it is the identity.
