"""The arithmetic that Piper's stages need, and how fast one core can do arithmetic."""

import timeit

import numpy as np
from onnx import helper

from serve_app.models.piper.net import Net, attribute
from serve_app.models.piper.ort.part import Part


def flops_per_position(net: Net) -> int:
    """Of the convolutions, for each position of the input. Attention's products are left out."""
    flops, rate = 0, 1
    for node in net.nodes:
        if node.op_type in ("Conv", "ConvTranspose"):
            flops += 2 * net.weights[node.input[1]].size * rate
            rate *= attribute(node, "strides", [1])[0]
    return flops


def matmul_peak(size: int = 512) -> float:
    """FLOP/s of ONNX Runtime's float32 product on one thread, at its best of 200."""
    matrix = np.ones((size, size), np.float32)
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    part = Part(Net([node], {"w": matrix}, ["x"], ["y"], opset=15), threads=1)
    return 2 * size**3 / min(timeit.repeat(lambda: part(matrix, speaker=0), number=1, repeat=200))
