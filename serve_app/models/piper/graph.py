"""Cuts a Piper ONNX file into encoder, flow and vocoder. Names vary, so cuts follow structure."""

import math
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, numpy_helper

from serve_app.models.files import reading
from serve_app.models.piper.layers import (
    Cut,
    Layer,
    after_upsamplers,
    before_wide_convs,
    context_frames,
    cut_layers,
)
from serve_app.models.piper.net import Builder, Net, attribute
from serve_app.models.piper.no_ops import without_no_ops

_ROUNDING_FRAMES = 2  # The kernels' rounding depends on a few more rows than the result does.


class VoiceGraph:
    def __init__(self, path: Path) -> None:
        self.name = path.stem
        with reading(path):
            self._net = _read(onnx.load(path, load_external_data=False))
            self._nodes = self._net.nodes
            self._producers = {name: node for node in self._nodes for name in node.output}
            try:
                self._find_cuts()
            except (ValueError, KeyError, IndexError, StopIteration):
                raise ValueError("it does not have the layout of a Piper voice") from None

    def encoder(self) -> Net:
        """(ids [1,N], [N], scales, noise [1,2,N]) to durations [1,1,N], mean and std [1,C,T]."""
        inputs = ["input", "input_lengths", "scales", self._duration_noise]
        return self._net.between(inputs, [self._durations, self._mean, self._std])

    def flow(self, cut: Cut = before_wide_convs) -> list[Layer]:
        """Priors [1,C,T] to frames [1,C,T]."""
        net = self._net.between([self._prior, self._mask], [self._frames])
        net = without_no_ops(net, [self._mask])
        if any(self._mask in node.input for node in net.nodes):
            net = _with_mask_of_ones(net)
        return cut_layers(net.between([self._prior], [self._frames]), cut)

    def vocoder(self, cut: Cut = after_upsamplers) -> list[Layer]:
        """Frames [1,C,T] to samples [1,1,T]."""
        return cut_layers(self._net.between([self._frames], [self._samples]), cut)

    @property
    def lookahead_frames(self) -> int:
        return context_frames(self.vocoder())

    @property
    def replay_frames(self) -> int:
        """How many frames before a sample a decoder needs, to give the very same sample."""
        return self.lookahead_frames + _ROUNDING_FRAMES

    def _find_cuts(self) -> None:
        (ceil,) = self._of_type("Ceil")
        self._durations = ceil.output[0]

        # prior = mean + noise * std * scale
        duration_noise, prior_noise = self._of_type("RandomNormalLike")
        self._duration_noise = duration_noise.output[0]
        times_std = self._consumer(prior_noise)
        times_scale = self._consumer(times_std)
        plus_mean = self._consumer(times_scale)
        (self._std,) = set(times_std.input) - set(prior_noise.output)
        (self._mean,) = set(plus_mean.input) - set(times_scale.output)
        self._prior = plus_mean.output[0]

        upsamplers = self._of_type("ConvTranspose")
        first_conv = upsamplers[0]
        while first_conv.op_type != "Conv":
            first_conv = self._producers[first_conv.input[0]]
        self._frames = first_conv.input[0]
        # Some exports slice the masked frames to a maximum length that is never set.
        masking = self._producers[self._frames]
        while masking.op_type != "Mul":
            masking = self._producers[masking.input[0]]
        self._mask = masking.input[1]
        self._samples = self._of_type("Tanh")[-1].output[0]

        self.frame_width: int = self._net.weights[first_conv.input[1]].shape[1]
        self.samples_per_frame = math.prod(attribute(n, "strides", [1])[0] for n in upsamplers)

    def _of_type(self, op_type: str) -> list[NodeProto]:
        return [node for node in self._nodes if node.op_type == op_type]

    def _consumer(self, producer: NodeProto) -> NodeProto:
        return next(node for node in self._nodes if producer.output[0] in node.input)


def _read(model: onnx.ModelProto) -> Net:
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    nodes = []
    for node in model.graph.node:
        if node.op_type == "Constant":
            weights[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
        elif node.op_type == "Identity" and node.input[0] in weights:  # Equal weights are shared.
            weights[node.output[0]] = weights[node.input[0]]
        else:
            # A copy, so that the file's tensors can be freed.
            nodes.append(NodeProto.FromString(node.SerializeToString()))
    (opset,) = (entry.version for entry in model.opset_import if not entry.domain)
    return Net(nodes, weights, [], [value.name for value in model.graph.output], opset)


def _with_mask_of_ones(net: Net) -> Net:
    prior, mask = net.inputs
    out = Builder(net, "mask")
    row = out.add("Slice", [prior, *(out.constant([n]) for n in (0, 1, 1))])
    one = numpy_helper.from_array(np.ones(1, np.float32))
    out.add("ConstantOfShape", [out.add("Shape", [row])], mask, value=one)
    out.nodes += net.nodes
    return out.finish([prior], net.outputs)
