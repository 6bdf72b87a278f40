"""Restates the encoder in far fewer nodes. As exported, most of them only work out shapes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto

from serve_app.models.piper.net import Builder, Floats, Net, attribute
from serve_app.models.piper.no_ops import without_no_ops
from serve_app.models.piper.ort.attention import Attention
from serve_app.models.piper.ort.part import Part
from serve_app.models.piper.ort.products import as_products
from serve_app.models.piper.ort.spline import inverse_spline

_PROBE_LENGTH = 24
_NORM_OPS = ["ReduceMean", "Sub", "Pow", "ReduceMean", "Add", "Sqrt", "Div", "Mul", "Add"]


@dataclass(frozen=True)
class _Swap:
    """Nodes that should equal those between `inputs` and `output`."""

    inputs: Sequence[str]
    widths: Sequence[int]
    output: str
    write: Callable[[Builder], object]


class Encoder:
    def __init__(self, net: Net, threads: int) -> None:
        self.part = Part(compact(net), threads)

    def __call__(
        self, ids: Sequence[int], noise: Floats, length_scale: float, speaker: int
    ) -> tuple[NDArray[np.int64], Floats, Floats]:
        text = np.array([ids], np.int64), np.array([len(ids)], np.int64)
        scales = np.array([0, length_scale, 1], np.float32)
        durations, mean, std = self.part(*text, scales, noise[None], speaker=speaker)
        return durations[0, 0].astype(np.int64), mean[0].T, std[0].T


def compact(net: Net) -> Net:
    """A block that is not found, or whose stand-in gives another result, stays as exported."""
    producers = {name: node for node in net.nodes for name in node.output}
    masks = [
        node.output[0]
        for node in net.nodes
        if node.op_type == "Cast" and _is_length_mask(node, producers)
    ]
    net = without_no_ops(net, masks)
    swaps: dict[str, _Swap] = {}
    for find in (_attentions, _splines):
        try:
            found = list(find(net))
            # Blocks of a kind come from one class, so the first speaks for them all.
            if found and _is_faithful(net, found[0], masks):
                swaps |= {swap.output: swap for swap in found}
        except Exception:  # ONNX Runtime's errors have no narrower base.
            continue
    out = Builder(net, "compact")
    for index, node in enumerate(net.nodes):
        if node.output[0] in swaps:
            swaps[node.output[0]].write(out)
        elif not _write_norm(out, net.nodes[max(0, index + 1 - len(_NORM_OPS)) : index + 1]):
            out.nodes.append(node)
    return as_products(out.finish(net.inputs, net.outputs))


def _is_length_mask(node: NodeProto, producers: dict[str, NodeProto]) -> bool:
    """Cast(Unsqueeze(Less(positions, Unsqueeze(lengths))))."""
    for op_type in ("Unsqueeze", "Less", "Unsqueeze"):
        source = node.input[1 if node.op_type == "Less" else 0]
        if source not in producers or (node := producers[source]).op_type != op_type:
            return False
    return node.input[0] == "input_lengths"


def _attentions(net: Net) -> Iterator[_Swap]:
    """Each has three convolutions of one tensor before it, and the next convolution after it."""
    convs = [node for node in net.nodes if node.op_type == "Conv"]
    attention = Attention()
    for *three, last in zip(convs, convs[1:], convs[2:], convs[3:], strict=False):
        if len({conv.input[0] for conv in three}) == 1:
            inputs, output = [conv.output[0] for conv in three], last.input[0]
            block = net.between(inputs, [output])
            tables = [net.weights[n.input[0]] for n in block.nodes if n.input[0] in net.weights]
            keys, values = (table[0] for table in tables if table.ndim == 3)
            width = len(net.weights[three[0].input[1]])
            write = partial(attention.write, inputs, output, width, keys, values)
            yield _Swap(inputs, [width] * 3, output, write)


def _splines(net: Net) -> Iterator[_Swap]:
    """Each tests its input against a bound, after the convolution that gives its knots."""
    for index, node in enumerate(net.nodes):
        if node.op_type == "LessOrEqual" and node.input[1] in net.weights:
            x, bound = node.input[0], net.weights[node.input[1]].item()
            conv = next(n for n in reversed(net.nodes[:index]) if n.op_type == "Conv")
            other_half = next(n for n in net.nodes if x in n.output).output[0]
            joins = (n for n in net.nodes[index:] if n.op_type == "Concat")
            output = next(n for n in joins if n.input[0] == other_half).input[1]
            width, hidden, _ = net.weights[conv.input[1]].shape
            write = partial(inverse_spline, x, conv.output[0], output, width, hidden, bound)
            yield _Swap([x, conv.output[0], other_half], [1, width, 1], output, write)


def _is_faithful(net: Net, swap: _Swap, masks: list[str]) -> bool:
    rng = np.random.default_rng(0)
    probes = [3 * rng.standard_normal((1, n, _PROBE_LENGTH), np.float32) for n in swap.widths]
    probes += [np.ones((1, 1, _PROBE_LENGTH), np.float32) for _ in masks]
    out, ends = Builder(net, "probe"), ([*swap.inputs, *masks], [swap.output])
    swap.write(out)
    (old,), (new,) = (
        Part(version, threads=1, optimize=False)(*probes, speaker=0)
        for version in (net.between(*ends), out.finish(*ends))
    )
    return old.shape == new.shape and np.allclose(old, new, atol=1e-3)


def _write_norm(out: Builder, nodes: list[NodeProto]) -> bool:
    if [node.op_type for node in nodes] != _NORM_OPS or attribute(nodes[0], "axes", []) != [-1]:
        return False
    epsilon, gain, bias = (nodes[index].input[1] for index in (4, 7, 8))
    if not {epsilon, gain, bias} <= out.weights.keys():
        return False
    inputs = [nodes[0].input[0], gain, bias]
    out.add("LayerNormalization", inputs, nodes[-1].output[0], epsilon=out.weights[epsilon].item())
    return True
