"""Runs a net on ONNX Runtime."""

from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from serve_app.models.piper.net import Floats, Net


class Part:
    """A runnable piece of the voice. It is given the speaker only if it depends on one."""

    def __init__(self, net: Net, threads: int, optimize: bool = True) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.log_severity_level = 3
        if not optimize:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Spinning between steps would take the other stage's cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        model = net.to_onnx()
        self.session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )
        self._names = [value.name for value in model.graph.input]

    def __call__(self, *inputs: NDArray[Any], speaker: int) -> list[Floats]:
        feed = dict(zip(self._names, (*inputs, np.array([speaker], np.int64)), strict=False))
        return list(self.session.run(None, feed))
