"""A piece of an ONNX graph, in a form that is easy to rewrite."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

Floats = NDArray[np.float32]
SPEAKER = "sid"
_INTEGER_INPUTS = ("input", "input_lengths", SPEAKER)


def attribute(node: NodeProto, name: str, default: Any) -> Any:
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


@dataclass(frozen=True)
class Net:
    nodes: list[NodeProto]
    weights: dict[str, NDArray[Any]]
    inputs: Sequence[str]  # Without the speaker, which any piece may read.
    outputs: Sequence[str]
    opset: int
    shapes: dict[str, list[int | str]] = field(default_factory=dict)  # Where it helps to say.

    def between(self, inputs: Sequence[str], outputs: Sequence[str]) -> "Net":
        """Only what it takes to get from `inputs` to `outputs`."""
        needed, nodes = set(outputs), []
        for node in reversed(self.nodes):
            if any(name in needed and name not in inputs for name in node.output):
                nodes.append(node)
                needed.update(node.input)
        weights = {name: value for name, value in self.weights.items() if name in needed}
        shapes = {name: shape for name, shape in self.shapes.items() if name in needed}
        return Net(nodes[::-1], weights, inputs, outputs, self.opset, shapes)

    def with_nodes(self, nodes: list[NodeProto]) -> "Net":
        return replace(self, nodes=nodes).between(self.inputs, self.outputs)

    def to_onnx(self) -> onnx.ModelProto:
        def describe(name: str) -> onnx.ValueInfoProto:
            kind = onnx.TensorProto.INT64 if name in _INTEGER_INPUTS else onnx.TensorProto.FLOAT
            return helper.make_tensor_value_info(name, kind, self.shapes.get(name))

        reads_speaker = any(SPEAKER in node.input for node in self.nodes)
        speaker = [SPEAKER] * (reads_speaker and SPEAKER not in self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        inputs, outputs = map(describe, [*self.inputs, *speaker]), map(describe, self.outputs)
        model = helper.make_model(
            helper.make_graph(self.nodes, "part", list(inputs), list(outputs)),
            opset_imports=opsets,
            ir_version=helper.find_min_ir_version_for(opsets),
        )
        model.graph.value_info.extend(map(describe, self.shapes))
        for name, value in self.weights.items():
            model.graph.initializer.append(numpy_helper.from_array(value, name))
        return model


class Builder:
    """Writes a net's successor, node by node."""

    def __init__(self, net: Net, prefix: str) -> None:
        self._net, self._prefix = net, prefix
        self.nodes: list[NodeProto] = []
        self.weights, self.shapes = dict(net.weights), dict(net.shapes)

    def add(self, op_type: str, inputs: Iterable[str], name: str = "", **attributes: Any) -> str:
        name = name or f"{self._prefix}/{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, list(inputs), [name], **attributes))
        return name

    def constant(self, value: Any) -> str:
        name = f"{self._prefix}/constant/{len(self.weights)}"
        self.weights[name] = np.asarray(value)
        return name

    def along(self, op_type: str, source: str, axis: int, name: str = "") -> str:
        """Squeeze or Unsqueeze, whose axes became an input in opset 13."""
        if self._net.opset < 13:
            return self.add(op_type, [source], name, axes=[axis])
        return self.add(op_type, [source, self.constant([axis])], name)

    def finish(self, inputs: Sequence[str], outputs: Sequence[str]) -> Net:
        net = replace(self._net, nodes=self.nodes, weights=self.weights, shapes=self.shapes)
        return net.between(inputs, outputs)
