"""Removes the nodes that change nothing when a batch is one unpadded stream."""

from collections.abc import Collection

from onnx import NodeProto, helper, numpy_helper

from serve_app.models.piper.net import Net, attribute

_NO_END = 2**62
_NEUTRAL = {"Add": 0, "Mul": 1}


def without_no_ops(net: Net, masks: Collection[str]) -> Net:
    """Drops products with `masks`, sums with zeros, and slices of everything."""
    filled = dict.fromkeys(masks, 1.0)
    same: dict[str, str] = {}
    nodes = []
    for node in net.nodes:
        inputs, output = [same.get(name, name) for name in node.input], node.output[0]
        values = [filled.get(name) for name in inputs]
        if node.op_type == "ConstantOfShape":
            fill = attribute(node, "value", None)
            if fill is None or (fill.data_type == fill.FLOAT and not numpy_helper.to_array(fill)):
                filled[output] = 0
        elif node.op_type in ("Neg", "Exp") and values == [0]:
            filled[output] = float(node.op_type == "Exp")
        elif node.op_type in _NEUTRAL and _NEUTRAL[node.op_type] in values:
            same[output] = inputs[1 - values.index(_NEUTRAL[node.op_type])]
        elif node.op_type == "Slice" and _takes_all(net, node):
            same[output] = inputs[0]
        if output in same:
            nodes.append(helper.make_node("Identity", [same[output]], [output]))
        else:
            nodes.append(NodeProto(op_type=node.op_type, input=inputs, output=node.output))
            nodes[-1].attribute.extend(node.attribute)
    return net.with_nodes(nodes)


def _takes_all(net: Net, node: NodeProto) -> bool:
    if not all(name in net.weights for name in node.input[1:]):
        return False
    starts, ends, *rest = (net.weights[name] for name in node.input[1:])
    return bool(
        not starts.any() and (ends > _NO_END).all() and all((s == 1).all() for s in rest[1:])
    )
