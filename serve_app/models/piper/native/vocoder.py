"""HiFi-GAN as a program. Its layouts differ, so this follows the graph node by node."""

from dataclasses import dataclass, replace

import numpy as np

from serve_app.models.piper.native.abi import Kind
from serve_app.models.piper.native.program import Conv, Op, Program, require
from serve_app.models.piper.native.weights import Weights
from serve_app.models.piper.native.winograd import fits
from serve_app.models.piper.net import Net, attribute

_WINOGRAD_RATE = 32  # Rows a frame. With fewer, its longer look-ahead would delay the first audio.


@dataclass(frozen=True)
class _Value:
    """A tensor, with what the next convolution is still to do to it."""

    op: Op
    slope: float = 1
    gain: float = 1


def vocoder_program(net: Net, width: int) -> Program:
    """Frames [T, width] to samples [T', 1]."""
    program, weights = Program(), Weights(net)
    values = {net.inputs[0]: _Value(program.load(width))}
    *body, last_conv, tanh = (n for n in net.nodes if n.output[0] not in weights.by_speaker)
    rate = 1
    for node in body:
        x = values[node.input[0]]
        match node.op_type:
            case "Conv" | "ConvTranspose":
                conv = weights.conv(node)
                x, rate = _Value(_conv(program, x, conv, rate)), rate * conv.stride
            case "LeakyRelu":
                x = replace(x, slope=x.slope * attribute(node, "alpha", 0.01))
            case "Div":
                x = replace(x, gain=x.gain / net.weights[node.input[1]].item())
            case "Add" if node.input[1] in weights.by_speaker:
                x.op.biases = x.op.biases + weights.by_speaker[node.input[1]]
            case "Add":  # It joins the convolution that has just made one of its terms.
                other, x = sorted([x, values[node.input[1]]], key=lambda v: v.op is program.ops[-1])
                require(x.op is program.ops[-1] and x.op.weights is not None and x.op.phases == 1)
                require(len(x.op.addends) < 2 and other.op.width == x.op.width)
                x.op.addends.append(other.op)
            case kind:
                require(kind == "Identity")
        values[node.output[0]] = x

    # One output channel would waste a block of columns, so the taps take their place.
    require((last_conv.op_type, tanh.op_type) == ("Conv", "Tanh"))
    conv = weights.conv(last_conv)
    num_out, _, taps = conv.kernel.shape
    require(num_out == conv.dilation == 1 and not conv.biases.any())
    by_tap = _conv(
        program, values[last_conv.input[0]], Conv(conv.kernel.T, np.zeros((1, taps))), rate
    )
    program.add(Op(Kind.SAMPLES, 0, by_tap, taps=taps, left=taps // 2))
    program.output_width = 1
    return program


def _conv(program: Program, x: _Value, conv: Conv, rate: int) -> Op:
    conv = replace(conv, kernel=conv.kernel * x.gain)
    if rate >= _WINOGRAD_RATE and conv.stride == 1 and fits(conv.kernel.shape[2], x.op.width):
        return program.winograd_conv(x.op, conv, slope=x.slope)
    return program.conv(x.op, conv, slope=x.slope)
