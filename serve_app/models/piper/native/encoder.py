"""The text encoder and the duration predictor as one program.

It is all in float32. The flow and the vocoder magnify an error in the priors about a hundredfold,
and a duration that is rounded up the other way moves all that follows it by a frame.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto

from serve_app.models.piper.native.abi import BLOCK, Array, Kind
from serve_app.models.piper.native.machine import Machine
from serve_app.models.piper.native.program import Conv, Op, Program, require
from serve_app.models.piper.native.weights import Weights
from serve_app.models.piper.net import Floats, Net

_SPLINE_BOUND = 5


class EncoderProgram(Program):
    """Embeddings and two blocks of noise, to the priors' means, log deviations, and a block."""

    def __init__(self, net: Net) -> None:
        super().__init__()
        self._net, self._weights = net, Weights(net)
        self._norms = deque(_norms(net))
        table = next(n.input[0] for n in net.nodes if n.input[1:] == [net.inputs[0]])
        width = net.weights[table].shape[1]
        self.embeddings: Floats = net.weights[table] * np.float32(width**0.5)
        self.shift, self.scale = _last_affine(net)

        x, low, high = self.load(width), self.load(BLOCK), self.load(BLOCK)
        tables = _position_tables(net)
        for keys, values in zip(tables[::2], tables[1::2], strict=True):
            x = self._transformer_layer(x, keys, values)
        self.store(self._conv(x))
        x = self.float_conv(x, self._weights.next_conv().plus(self._weights.next_condition(width)))
        context = self._conv(self._separable_layers(x))
        while self._weights.convs:
            low, high = high, self._spline(high, low, context)
        self.store(high)
        require(tables and not self._norms)
        del self._net, self._weights

    def _conv(self, x: Op, addends: Sequence[Op] = ()) -> Op:
        return self.float_conv(x, self._weights.next_conv(), addends)

    def _norm(self, x: Op, has_gelu: bool = False, addends: Sequence[Op] = ()) -> Op:
        gains, biases = self._norms.popleft()
        require(gains.shape == biases.shape == (x.width,))
        op = Op(Kind.NORM, x.width, x, list(addends), option=has_gelu)
        op.gains, op.biases = gains, biases[None]
        return self.add(op)

    def _transformer_layer(self, x: Op, near_keys: Array, near_values: Array) -> Op:
        span, depth = near_keys.shape
        three = [self._weights.next_conv().outputs(slice(None), f) for f in (depth**-0.5, 1, 1)]
        both = np.vstack([c.kernel for c in three]), np.hstack([c.biases for c in three])
        attention = Op(Kind.ATTENTION, x.width, self.float_conv(x, Conv(*both)))
        require(span % 2 and depth % BLOCK == x.width % depth == 0 and len(both[0]) == 3 * x.width)
        attention.option, attention.factor = depth, span // 2
        attention.weights = np.stack([near_keys, near_values])
        x = self._norm(self._conv(self.add(attention), [x]))
        hidden = self.winograd_conv(x, self._weights.next_conv())
        hidden.option = True  # A ReLU.
        return self._norm(self.winograd_conv(hidden, self._weights.next_conv(), [x]))

    def _separable_layers(self, x: Op) -> Op:
        while self._weights.convs[0].kernel.shape[2] > 1:
            conv = self._weights.next_conv()
            require(conv.kernel.shape[:2] == (x.width, 1))
            op = Op(Kind.DEPTHWISE, x.width, x, taps=conv.kernel.shape[2], dilation=conv.dilation)
            op.left, op.weights, op.biases = op.taps // 2 * op.dilation, conv.kernel.T, conv.biases
            x = self._norm(self._conv(self._norm(self.add(op), has_gelu=True)), True, [x])
        return x

    def _spline(self, given: Op, moved: Op, context: Op) -> Op:
        x, conv = self._separable_layers(self._conv(given, [context])), self._weights.next_conv()
        bins = (len(conv.kernel) + 1) // 3
        require(bins and len(conv.kernel) == 3 * bins - 1)
        factors = np.where(np.arange(len(conv.kernel)) < 2 * bins, x.width**-0.5, 1)
        scaled = Conv(conv.kernel * factors[:, None, None], conv.biases * factors)
        shape = self.float_conv(x, scaled)
        return self.add(Op(Kind.SPLINE, BLOCK, shape, [moved], option=bins, factor=_SPLINE_BOUND))


@dataclass(frozen=True)
class Encoder:
    machine: Machine
    embeddings: Floats
    shift: float
    scale: float

    def __call__(
        self, ids: Sequence[int], noise: Floats, length_scale: float, speaker: int
    ) -> tuple[NDArray[np.int64], Floats, Floats]:
        lengths, mean, std = self.predict(ids, noise, speaker)
        durations = np.ceil(lengths * length_scale).astype(np.int64)
        return durations, mean.repeat(durations, axis=0), std.repeat(durations, axis=0)

    def predict(
        self, ids: Sequence[int], noise: Floats, speaker: int
    ) -> tuple[Array, Floats, Floats]:
        """For each id: its frames before rounding, and its prior's mean and deviation."""
        rows = np.zeros((len(ids), self.machine.width), np.float32)
        rows[:, : -2 * BLOCK], rows[:, -2 * BLOCK :: BLOCK] = self.embeddings[list(ids)], noise.T
        output = self.machine.run_whole(rows, speaker)
        mean, log_std = np.split(output[:, :-BLOCK], 2, axis=1)
        # In double precision, where NumPy's `exp` differs between CPUs too little to show.
        lengths = np.exp((output[:, -BLOCK].astype(np.float64) - self.shift) * self.scale)
        return lengths, mean, np.exp(log_std, dtype=np.float64).astype(np.float32)


def _norms(net: Net) -> list[tuple[Array, Array]]:
    """Each layer normalisation's gains and biases, whether it is one node or spelled out."""
    vectors = [
        net.weights[name]
        for node in net.nodes
        if node.op_type in ("Mul", "Add", "LayerNormalization")
        for name in node.input[1:]
        if name in net.weights and net.weights[name].ndim == 1 and net.weights[name].size >= BLOCK
    ]
    return list(zip(vectors[::2], vectors[1::2], strict=True))


def _position_tables(net: Net) -> list[Array]:
    names = dict.fromkeys(n.input[0] for n in net.nodes if n.op_type in ("Pad", "Slice"))
    return [net.weights[name][0] for name in names if np.ndim(net.weights.get(name, 0)) == 3]


def _last_affine(net: Net) -> tuple[float, float]:
    """What the log of a duration is shifted and then scaled by."""
    producers = {node.output[0]: node for node in net.nodes}

    def value(name: str) -> float:
        if name in net.weights:
            return float(net.weights[name].flat[0])
        node = producers[name]
        return float({"Exp": np.exp, "Neg": np.negative}[node.op_type](value(node.input[0])))

    def is_shift(node: NodeProto) -> bool:
        return node.op_type == "Sub" and np.shape(net.weights.get(node.input[1], 0)) == (2, 1)

    (shift,) = filter(is_shift, net.nodes)
    (scale,) = (node for node in net.nodes if shift.output[0] in node.input)
    return value(shift.input[1]), value(scale.input[1])
