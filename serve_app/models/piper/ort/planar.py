"""Makes 1-D convolutions 2-D, which ONNX Runtime runs directly on blocks of channels.

It keeps that layout from one convolution to the next only through sums and fused activations,
so divisions and leaky ReLUs are restated as those. Any other node is left as it is.
"""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from onnx import NodeProto

from serve_app.models.piper.net import Builder, Net, attribute

_TO_ROWS, _FROM_ROWS = [0, 2, 3, 1], [0, 3, 1, 2]


def planar(net: Net, widths: Mapping[str, int]) -> Net:
    """The same net, with [1, 1, T, C] for each input and output that was [1, C, T].

    `widths` has the channels of the inputs that should be put in blocks at once.
    """
    return _Rewrite(net).run(widths)


class _Rewrite:
    def __init__(self, net: Net) -> None:
        self._net, self._out = net, Builder(net, "planar")
        self._uses = Counter([*net.outputs, *(name for node in net.nodes for name in node.input)])
        self._planes: dict[str, str] = {}  # Each tensor's twin of shape [1, C, 1, T].
        self._blocked: dict[str, int] = {}  # The channels of those that are in blocks.
        self._fusable: set[str] = set()
        self._lengths = dict.fromkeys(net.inputs, "T")  # Tensors of one length share its name.

    def run(self, widths: Mapping[str, int]) -> Net:
        out = self._out
        inputs = [f"{name}/rows" for name in self._net.inputs]
        for name, rows in zip(self._net.inputs, inputs, strict=True):
            plane = out.add("Transpose", [rows], perm=_FROM_ROWS)
            if name in widths:
                self._blocked[name] = widths[name]
                plane = self._scale(plane, widths[name], 1)
            self._define(name, plane)
        for node in self._net.nodes:
            self._name_length(node)
            if restated := self._restate(node):
                self._define(node.output[0], restated)
            else:
                out.nodes.append(node)
        outputs = [out.add("Transpose", [self._plane(n)], perm=_TO_ROWS) for n in self._net.outputs]
        return out.finish(inputs, outputs)

    def _name_length(self, node: NodeProto) -> None:
        length = self._lengths.get(node.input[0])
        if node.op_type == "Conv" and node.input[1] in self._net.weights:
            span = (self._net.weights[node.input[1]].shape[2] - 1) * attribute(
                node, "dilations", [1]
            )[0]
            is_kept = sum(attribute(node, "pads", ())) == span and attribute(
                node, "strides", [1]
            ) == [1]
        else:
            is_kept = node.op_type in ("LeakyRelu", "Add", "Div")
        self._lengths[node.output[0]] = length if length and is_kept else node.output[0]

    def _define(self, name: str, plane: str) -> None:
        """Both twins exist, and the one that nothing reads is pruned."""
        self._planes[name] = plane
        if name in self._blocked:  # A sum joins its convolution only if the shapes are known equal.
            self._out.shapes[plane] = [1, self._blocked[name], 1, self._lengths[name]]
        self._out.along("Squeeze", plane, 2, name)

    def _plane(self, name: str) -> str:
        if name not in self._planes:
            self._planes[name] = self._out.along("Unsqueeze", name, 2)
        return self._planes[name]

    def _restate(self, node: NodeProto) -> str | None:
        weights, source, output = self._net.weights, node.input[0], node.output[0]
        if node.op_type in ("Conv", "ConvTranspose"):
            if attribute(node, "group", 1) != 1 or not set(node.input[1:]) <= weights.keys():
                return None
            return self._conv(node) if node.op_type == "Conv" else self._upsample(node)
        if source not in self._blocked:
            return None
        plane, width = self._planes[source], self._blocked[source]
        if node.op_type == "LeakyRelu":
            if source not in self._fusable or self._uses[source] > 1:
                plane = self._scale(plane, width, 1)
            return self._out.add("LeakyRelu", [plane], alpha=attribute(node, "alpha", 0.01))
        if node.op_type == "Add" and node.input[1] in self._blocked:
            self._blocked[output] = width
            return self._out.add("Add", [plane, self._planes[node.input[1]]])
        if node.op_type == "Div" and np.size(weights.get(node.input[1], ())) == 1:
            self._blocked[output] = width
            self._fusable.add(output)
            return self._scale(plane, width, 1 / weights[node.input[1]].item())
        return None

    def _conv(self, node: NodeProto) -> str:
        kernel = self._net.weights[node.input[1]]
        left, right = attribute(node, "pads", [0, 0])
        self._blocked[node.output[0]] = len(kernel)
        self._fusable.add(node.output[0])
        return self._out.add(
            "Conv",
            [self._plane(node.input[0]), self._out.constant(kernel[:, :, None]), *node.input[2:]],
            pads=[0, left, 0, right],
            dilations=[1, *attribute(node, "dilations", [1])],
            strides=[1, *attribute(node, "strides", [1])],
        )

    def _upsample(self, node: NodeProto) -> str | None:
        """An ordinary convolution makes the output's phases as channels, which rows interleave."""
        out = self._out
        kernel, *biases = (self._net.weights[name] for name in node.input[1:])
        num_in, num_out, size = kernel.shape
        (stride,), (left, right) = attribute(node, "strides", [1]), attribute(node, "pads", [0, 0])
        if size % stride or not right or any(attribute(node, "output_padding", ())):
            return None
        taps = size // stride
        phases = kernel.reshape(num_in, num_out, taps, stride)[:, :, ::-1].transpose(3, 1, 0, 2)
        inputs = [self._plane(node.input[0]), out.constant(phases.reshape(-1, num_in, 1, taps))]
        inputs += [out.constant(np.tile(bias, stride)) for bias in biases]
        x = out.add("Conv", inputs, pads=[0, taps - 1, 0, taps - 1])
        x = out.add("Transpose", [x], perm=_TO_ROWS)
        x = out.add("Reshape", [x, out.constant([1, 1, -1, num_out])])
        x = out.add("Slice", [x, *(out.constant([n]) for n in (left, -right, 2))])
        return out.add("Transpose", [x], perm=_FROM_ROWS)

    def _scale(self, plane: str, width: int, factor: float) -> str:
        kernel = self._out.constant(np.full((width, 1, 1, 1), factor, np.float32))
        return self._out.add("Conv", [plane, kernel], group=width)
