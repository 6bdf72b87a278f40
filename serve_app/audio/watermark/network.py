"""Perth's networks, and the spectrum that they read."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from serve_app.audio.pcm import Samples
from serve_app.errors import SetupError, first_line
from serve_app.torch_archive import read_archive

RATE, WINDOW, HOP = 32_000, 2048, 320  # As it was trained.
NUM_BINS = 128  # The mark is in these, below 2 kHz.
RANGE_DB, _FLOOR_DB = 195, -180  # A level of 0 is the floor, and 1 is this far above it.
REACH = 15  # An output depends on this many frames to each side.
_NUM_LAYERS, _LEAK = 7, 0.01
_WEIGHTS = "perth/perth_net/pretrained/implicit/perth_net_250000.pth.tar"

Frames = NDArray[np.float32]  # [channels, frames]


class Network:
    """Seven convolutions over time. On ONNX Runtime, whose products suit few frames."""

    def __init__(self, name: str) -> None:
        import onnxruntime
        from onnx import TensorProto, helper, numpy_helper

        tensors, nodes, constants, last = _read_weights(), [], [], "levels"
        for index in range(_NUM_LAYERS):
            weight, bias = (f"{name}.{index}.conv.{part}" for part in ("weight", "bias"))
            constants += [numpy_helper.from_array(tensors[key], key) for key in (weight, bias)]
            nodes.append(helper.make_node("Conv", [last, weight, bias], [last := f"sum{index}"]))
            if index < _NUM_LAYERS - 1:
                nodes.append(
                    helper.make_node("LeakyRelu", [last], [last := f"{index}"], alpha=_LEAK)
                )
            # On the left, real frames are given instead, and fewer are computed at each layer.
            margin = tensors[weight].shape[2] // 2
            nodes[2 * index].attribute.append(helper.make_attribute("pads", [0, margin]))
        ends = [
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, None)] for n in ("levels", last)
        ]
        graph = helper.make_graph(nodes, name, ends[0], ends[1], constants)
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def __call__(self, levels: Frames) -> Frames:
        """The first `REACH` frames are only context, and get no output."""
        return np.asarray(self._session.run(None, {"levels": levels[None]})[0][0])


@cache
def hann(size: int) -> Samples:
    return np.hanning(size + 1)[:-1].astype(np.float32)


def spectra_of(samples: Samples, window: int, hop: int) -> NDArray[np.complex64]:
    """[frames, bins]. The first window begins at the first sample."""
    windows = sliding_window_view(samples, window)[::hop] * hann(window)
    return np.asarray(np.fft.rfft(windows), np.complex64)


def levels_of(spectra: NDArray[np.complex64], window: int) -> Frames:
    """As they would be at the rate that it was trained on."""
    magnitudes = np.maximum(np.abs(spectra.T) * (WINDOW / window), 10 ** (_FLOOR_DB / 20))
    return np.ascontiguousarray((20 * np.log10(magnitudes) - _FLOOR_DB) / RANGE_DB, np.float32)


def _read_weights() -> dict[str, Frames]:
    path = Path(str(distribution("resemble-perth").locate_file(_WEIGHTS)))
    try:
        return dict(read_archive(path)["model"])
    except Exception as error:
        raise SetupError(f"cannot read the watermark's {path}: {first_line(error)}") from None
