"""A net as a list of the kernels' ops, with its weights still in floating point."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from serve_app.models.piper.native import winograd
from serve_app.models.piper.native.abi import BLOCK, Array, Kind


@dataclass(frozen=True)
class Conv:
    """It keeps the sequence's length, or multiplies it by `stride`."""

    kernel: Array  # [outputs, inputs, taps]
    biases: Array  # [1 or speakers, outputs]
    dilation: int = 1
    stride: int = 1

    def outputs(self, columns: slice, factor: float = 1) -> "Conv":
        kernel, biases = self.kernel[columns], self.biases[:, columns]
        return replace(self, kernel=factor * kernel, biases=factor * biases)

    def plus(self, biases: Array) -> "Conv":
        return replace(self, biases=self.biases + biases)


@dataclass(eq=False)
class Op:
    """Also the tensor that it makes. c/program.h explains the fields."""

    kind: Kind
    width: int
    source: "Op | None" = None
    addends: list["Op"] = field(default_factory=list)
    taps: int = 1
    dilation: int = 1
    left: int = 0
    phases: int = 1
    shift: int = 0
    option: int = 0
    factor: float = 0
    weights: Array | None = None
    gains: Array | None = None
    biases: Array | None = None


def in_blocks(width: int) -> int:
    return -(-width // BLOCK) * BLOCK


def require(condition: object) -> None:
    """For what the kernels take for granted about a voice."""
    if not condition:
        raise ValueError("it has a shape that the kernels were not written for")


class Program:
    def __init__(self) -> None:
        self.ops: list[Op] = []
        self.input_width = self.output_width = 0
        self._quantized: dict[tuple[Op, float], Op] = {}

    def add(self, op: Op) -> Op:
        require(op.width % BLOCK == 0 and all(other.width == op.width for other in op.addends))
        self.ops.append(op)
        return op

    def load(self, width: int) -> Op:
        """The input's next columns."""
        column, self.input_width = self.input_width, self.input_width + width
        return self.add(Op(Kind.LOAD, width, option=column))

    def store(self, source: Op) -> None:
        """As the output's next columns."""
        column, self.output_width = self.output_width, self.output_width + source.width
        self.add(Op(Kind.STORE, 0, source, option=column))

    def conv(self, source: Op, conv: Conv, addends: Sequence[Op] = (), slope: float = 1) -> Op:
        """In 16-bit integers. `slope` is that of a leaky ReLU before it."""
        require(0 <= slope <= 1)
        if (source, slope) not in self._quantized:
            quantized = self.add(Op(Kind.QUANTIZE, source.width, source, factor=slope))
            self._quantized[source, slope] = quantized
        return self.add(_conv_op(Kind.INT_CONV, self._quantized[source, slope], conv, addends))

    def float_conv(self, source: Op, conv: Conv, addends: Sequence[Op] = ()) -> Op:
        return self.add(_conv_op(Kind.FLOAT_CONV, source, conv, addends))

    def winograd_conv(
        self, source: Op, conv: Conv, addends: Sequence[Op] = (), slope: float = 1
    ) -> Op:
        """In float32 with fewer products. It looks three taps further to each side."""
        require(0 <= slope <= 1 and conv.stride == 1)
        require(winograd.fits(conv.kernel.shape[2], source.width))
        op = _conv_op(Kind.WINOGRAD_CONV, source, conv, addends)
        op.factor = slope
        return self.add(op)


def _conv_op(kind: Kind, source: Op, conv: Conv, addends: Sequence[Op]) -> Op:
    """Channels are filled up to whole blocks with zeros."""
    num_out, num_in, size = conv.kernel.shape
    require(in_blocks(num_in) == source.width)
    width, stride = in_blocks(num_out), conv.stride
    kernel, biases = conv.kernel, np.pad(conv.biases, [(0, 0), (0, width - num_out)])
    if (num_out, num_in) != (width, source.width):
        kernel = np.pad(kernel, [(0, width - num_out), (0, source.width - num_in), (0, 0)])
    op = Op(kind, width, source, list(addends))
    if stride == 1:
        op.taps, op.dilation, op.left = size, conv.dilation, size // 2 * conv.dilation
        op.weights, op.biases = kernel, biases
    else:  # An ordinary convolution makes each phase of the output as columns of its own.
        op.taps, op.phases, op.shift = size // stride, stride, (size - stride) // 2
        op.left, op.biases = op.taps - 1, np.tile(biases, stride)
        phases = kernel.reshape(width, source.width, op.taps, stride)[:, :, ::-1]
        op.weights = phases.transpose(3, 0, 1, 2).reshape(-1, source.width, op.taps)
    return op
