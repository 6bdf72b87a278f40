"""Makes convolutions matrix products, whose weights ONNX Runtime packs once.

That pays in the encoder. The flow and the vocoder are faster as 2-D convolutions.
"""

from serve_app.models.piper.net import Builder, Net, attribute

_SWAP = [0, 2, 1]  # ONNX Runtime cancels these between one product and the next.
_NO_END = 2**63 - 1


def as_products(net: Net) -> Net:
    out = Builder(net, "products")
    for node in net.nodes:
        if (
            node.op_type != "Conv"
            or node.input[1] not in net.weights
            or attribute(node, "group", 1) != 1
            or attribute(node, "strides", [1]) != [1]
        ):
            out.nodes.append(node)
            continue
        kernel = net.weights[node.input[1]]
        (dilation,), (left, right) = (
            attribute(node, "dilations", [1]),
            attribute(node, "pads", [0, 0]),
        )
        x = out.add("Transpose", node.input[:1], perm=_SWAP)
        if left or right:
            x = out.add("Pad", [x, out.constant([0, left, 0, 0, right, 0])])
        if span := (kernel.shape[2] - 1) * dilation:
            bounds = [(n, n - span or _NO_END, 1) for n in range(0, span + 1, dilation)]
            taps = [out.add("Slice", [x, *(out.constant([n]) for n in ends)]) for ends in bounds]
            x = out.add("Concat", taps, axis=2)
        x = out.add("MatMul", [x, out.constant(kernel.T.reshape(-1, len(kernel)))])
        for bias in node.input[2:]:
            x = out.add("Add", [x, bias])
        out.add("Transpose", [x], node.output[0], perm=_SWAP)
    return out.finish(net.inputs, net.outputs)
