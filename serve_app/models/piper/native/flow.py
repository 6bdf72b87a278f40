"""The flow as a program: couplings, each of which shifts half the channels by a WaveNet."""

from dataclasses import replace

import numpy as np

from serve_app.models.piper.native.abi import Kind
from serve_app.models.piper.native.program import Conv, Op, Program, require
from serve_app.models.piper.native.weights import Weights
from serve_app.models.piper.net import Net


def flow_program(net: Net, width: int) -> Program:
    """Priors [T, width] to frames [T, width]."""
    program, weights = Program(), Weights(net)
    low, high = program.load(width // 2), program.load(width // 2)
    while weights.convs:
        # The channels are reversed before each coupling. Reversing weights instead costs nothing.
        low = _coupling(program, weights, high, low, slice(None, None, -1))
        high = _coupling(program, weights, low, high, slice(None))
    program.store(low)
    program.store(high)
    return program


def _coupling(program: Program, weights: Weights, given: Op, shifted: Op, order: slice) -> Op:
    first, layers = weights.next_conv(), []
    while weights.convs[0].kernel.shape[2] > 1:
        layers.append((weights.next_conv(), weights.next_conv()))
    last, width = weights.next_conv().outputs(order, -1), len(first.kernel)
    require(layers and last.kernel.shape == (shifted.width, width, 1))
    conditions = np.split(weights.next_condition(2 * width * len(layers)), len(layers), axis=1)
    x = program.float_conv(given, replace(first, kernel=first.kernel[:, order]))
    for index, ((wide, mixing), condition) in enumerate(zip(layers, conditions, strict=True), 1):
        require(len(wide.kernel) == 2 * width)
        gated = program.add(Op(Kind.GATE, width, program.conv(x, wide.plus(condition))))
        shift = _composed(mixing.outputs(slice(-width, None)), last)
        if index < len(layers):
            x = program.float_conv(gated, mixing.outputs(slice(width)), [x])
        else:
            shift = shift.plus(last.biases)
        shifted = program.float_conv(gated, shift, [shifted])
    return shifted


def _composed(skip: Conv, last: Conv) -> Conv:
    """The skips' sum is only ever read by the last layer, which has half as many outputs."""
    matrix = last.kernel[..., 0].astype(np.float64)
    return Conv((matrix @ skip.kernel[..., 0])[..., None], skip.biases @ matrix.T)
