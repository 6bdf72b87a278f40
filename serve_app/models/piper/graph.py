"""Cuts a Piper ONNX file into encoder, flow and vocoder. Names vary, so cuts follow structure."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper

from serve_app.models.files import reading

Floats = NDArray[np.float32]


class Part:
    """A runnable piece of the voice. It is given the speaker only if it depends on one."""

    def __init__(self, model: onnx.ModelProto, threads: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 3
        # Spinning between steps would take the other stage's cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        self._names = [value.name for value in model.graph.input]

    def __call__(self, *inputs: NDArray[Any], speaker: int) -> list[Floats]:
        feed = dict(zip(self._names, (*inputs, np.array([speaker], np.int64)), strict=False))
        return list(self._session.run(None, feed))


class VoiceGraph:
    def __init__(self, path: Path) -> None:
        with reading(path):
            self._model = onnx.load(path, load_external_data=False)
            self._nodes = list(self._model.graph.node)
            self._weights = {tensor.name: tensor for tensor in self._model.graph.initializer}
            self._producers = {name: node for node in self._nodes for name in node.output}
            try:
                self._find_cuts()
            except (ValueError, KeyError, IndexError, StopIteration):
                raise ValueError("it does not have the layout of a Piper voice") from None

    def encoder(self, threads: int) -> Part:
        """(ids [1,N], [N], scales, noise [1,2,N]) to durations [1,1,N], mean and std [1,C,T]."""
        inputs = ["input", "input_lengths", "scales", self._duration_noise]
        return Part(self._extract(inputs, [self._durations, self._mean, self._std]), threads)

    def flow(self, threads: int) -> Part:
        """(prior [1,C,T], mask [1,1,T]) to frames [1,C,T]."""
        return Part(self._extract([self._prior, self._mask], [self._frames]), threads)

    def vocoder(self, threads: int) -> Part:
        """Frames [1,C,T] to samples."""
        return Part(self._extract([self._frames], [self._samples]), threads)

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
        self._samples = self._model.graph.output[0].name

        self.frame_width: int = self._weights[first_conv.input[1]].dims[1]
        self.samples_per_frame = math.prod(_first(node, "strides", 1) for node in upsamplers)
        self.flow_context = self._reach(self._prior, self._frames)
        self.vocoder_context = self._reach(self._frames, self._samples)

    def _of_type(self, op_type: str) -> list[NodeProto]:
        return [node for node in self._nodes if node.op_type == op_type]

    def _consumer(self, producer: NodeProto) -> NodeProto:
        return next(node for node in self._nodes if producer.output[0] in node.input)

    def _reach(self, start: str, end: str) -> int:
        """How many frames to either side of `start` can change a value of `end`."""
        known = {start: (0.0, 1)}  # Reach in frames, and positions per frame.
        for node in self._nodes:
            sources = [known[name] for name in node.input if name in known]
            if not sources or node.op_type == "Shape":
                continue
            reach, rate = max(sources)
            if node.op_type in ("Conv", "ConvTranspose"):
                rate *= _first(node, "strides", 1)
                reach += _first(node, "pads", 0) / rate
            known |= dict.fromkeys(node.output, (reach, rate))
        return math.ceil(known[end][0])

    def _extract(self, inputs: Sequence[str], outputs: Sequence[str]) -> onnx.ModelProto:
        needed, nodes = set(outputs), []
        for node in reversed(self._nodes):
            if any(name in needed and name not in inputs for name in node.output):
                nodes.append(node)
                needed.update(node.input)
        declared = {value.name: value for value in self._model.graph.input}

        def describe(name: str) -> onnx.ValueInfoProto:
            return declared.get(name) or helper.make_tensor_value_info(
                name, TensorProto.FLOAT, None
            )

        graph = helper.make_graph(
            nodes[::-1],
            "part",
            [describe(name) for name in [*inputs, *({"sid"} & needed & set(declared))]],
            [describe(name) for name in outputs],
            [tensor for name, tensor in self._weights.items() if name in needed],
        )
        return helper.make_model(
            graph, opset_imports=self._model.opset_import, ir_version=self._model.ir_version
        )


def _first(node: NodeProto, attribute: str, default: int) -> int:
    return next((int(a.ints[0]) for a in node.attribute if a.name == attribute), default)
