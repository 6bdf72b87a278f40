"""Reads the convolutions out of a piece of a voice's graph."""

from collections import deque

import numpy as np
from onnx import NodeProto

from serve_app.models.piper.native.abi import Array
from serve_app.models.piper.native.program import Conv, require
from serve_app.models.piper.net import SPEAKER, Net, attribute


class Weights:
    def __init__(self, net: Net) -> None:
        self._net = net
        self.by_speaker: dict[str, Array] = {}  # [speakers, C], for what only the speaker decides.
        self.convs: deque[Conv] = deque()  # In the graph's order, as is the next.
        self.conditions: deque[Array] = deque()  # What the speaker adds to a layer.
        for node in net.nodes:
            source, output = node.input[0] if node.input else "", node.output[0]
            if node.op_type == "Gather" and node.input[1] == SPEAKER:
                self.by_speaker[output] = net.weights[source].astype(np.float64)
            elif source in self.by_speaker and node.op_type == "Conv":
                conv, speakers = self.conv(node), self.by_speaker[source]
                self.by_speaker[output] = speakers @ conv.kernel[..., 0].T + conv.biases
                self.conditions.append(self.by_speaker[output])
            elif source in self.by_speaker and node.op_type in ("Unsqueeze", "Identity"):
                self.by_speaker[output] = self.by_speaker[source]
            elif node.op_type == "Conv":
                self.convs.append(self.conv(node))

    def conv(self, node: NodeProto) -> Conv:
        kernel, *biases = (self._net.weights[name] for name in node.input[1:])
        (dilation,), (stride,) = attribute(node, "dilations", [1]), attribute(node, "strides", [1])
        size = kernel.shape[2]
        if node.op_type == "ConvTranspose":
            kernel = kernel.transpose(1, 0, 2)
            require(stride > 1 and size % stride == 0 and dilation == 1)
            require(attribute(node, "pads", [0, 0]) == [(size - stride) / 2] * 2)
        else:
            require(stride == 1 and size % 2)
        return Conv(kernel, np.array(biases or [np.zeros(len(kernel))]), dilation, stride)

    def next_conv(self) -> Conv:
        return self.convs.popleft()

    def next_condition(self, width: int) -> Array:
        return self.conditions.popleft() if self.by_speaker else np.zeros((1, width))
