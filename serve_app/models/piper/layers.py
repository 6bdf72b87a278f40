"""Cuts a convolutional net into layers, each of which needs only a little context."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from onnx import NodeProto

from serve_app.models.piper.net import Net, attribute

# What is known to keep a tensor's shape [1, C, T], so that it can be held between layers.
_KNOWN_OPS = {"Conv", "ConvTranspose", "Add", "Sub", "Mul", "Div", "Neg", "Exp", "Identity"}
_KNOWN_OPS |= {"LeakyRelu", "Tanh", "Sigmoid", "Slice", "Split", "Concat"}

Cut = Callable[[NodeProto, NodeProto], bool]  # Whether to cut between two nodes.


@dataclass(frozen=True)
class Layer:
    net: Net
    reach: int  # How many input positions to either side can change an output.
    stride: int  # Output positions for each input position.


def before_wide_convs(_: NodeProto, node: NodeProto) -> bool:
    return node.op_type == "Conv" and any(attribute(node, "pads", ()))


def after_upsamplers(node: NodeProto, _: NodeProto) -> bool:
    return node.op_type == "ConvTranspose"


def nowhere(*_: NodeProto) -> bool:
    return False


def cut_layers(net: Net, cut: Cut) -> list[Layer]:
    """A net with nodes of an unknown kind stays whole, which costs only speed."""
    timed, nodes = set(net.inputs), []
    for node in net.nodes:
        if timed.intersection(node.input):
            timed.update(node.output)
            nodes.append(node)
    if any(node.op_type not in _KNOWN_OPS for node in nodes):
        return [_measure(net)]
    return [_measure(net.between(*ends)) for ends in _ends(net, nodes, timed, cut)]


def _ends(
    net: Net, nodes: list[NodeProto], timed: set[str], cut: Cut
) -> Iterator[tuple[list[str], list[str]]]:
    cuts = [index + 1 for index, pair in enumerate(pairwise(nodes)) if cut(*pair)]
    for start, stop in pairwise([0, *cuts, len(nodes)]):
        made = {name for node in nodes[start:stop] for name in node.output}
        read = {name for node in nodes[start:stop] for name in node.input}
        read_later = {*net.outputs, *(name for node in nodes[stop:] for name in node.input)}
        yield sorted(read & timed - made), sorted(made & read_later)


def _measure(net: Net) -> Layer:
    known = dict.fromkeys(net.inputs, (0, 1))  # Reach in a tensor's own positions, and its stride.
    for node in net.nodes:
        sources = [known[name] for name in node.input if name in known]
        if not sources or node.op_type == "Shape":
            continue
        reach, stride = max(sources)
        if node.op_type in ("Conv", "ConvTranspose"):
            (factor,) = attribute(node, "strides", [1])
            reach, stride = reach * factor + max(attribute(node, "pads", [0])), stride * factor
        known |= dict.fromkeys(node.output, (reach, stride))
    reach, stride = max(known[name] for name in net.outputs)
    return Layer(net, -(-reach // stride), stride)


def context_frames(layers: list[Layer]) -> int:
    """How many frames to either side of a piece its layers read."""
    reach = 0
    for layer in reversed(layers):
        reach = -(-reach // layer.stride) + layer.reach
    return reach
