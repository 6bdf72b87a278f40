"""Calibrated INT8 for Piper's vocoder: its speed, and how near it stays to float32.

Weights are scaled by channel. Activations' ranges come from sentences other than those scored.
"""

import contextlib
import logging
import tempfile
import timeit
from pathlib import Path
from typing import Any

import numpy as np

from load_tests.piper_sentences import SHORT
from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.piper import family
from serve_app.models.piper.graph import VoiceGraph
from serve_app.models.piper.layers import nowhere
from serve_app.models.piper.net import Floats, Net
from serve_app.models.piper.ort import planar
from serve_app.models.piper.ort.part import Part
from serve_app.text.chunker import Chunk
from serve_app.verify.sentences import SENTENCES
from tests.support.downloads import piper_voice
from tests.support.engines import run, snr_db

_PIECE_FRAMES = 64
_LEAST_DB = 40


def pieces_of(texts: tuple[str, ...]) -> list[Floats]:
    lm, pieces = family.load_lm(piper_voice(), EngineOptions()), []
    for text in texts:
        frames = run(lm, StreamSpec("", "en"), [Input([Chunk(text, ends_sentence=True)], end=True)])
        pieces += [frames[None, None, n : n + _PIECE_FRAMES] for n in (0, _PIECE_FRAMES)]
    return pieces


def quantized(net: Net, pieces: list[Floats], convs: list[str], method: str) -> Any:
    from onnxruntime import InferenceSession, SessionOptions, quantization

    class Reader:
        feeds = ({net.inputs[0]: piece} for piece in pieces)

        def get_next(self) -> dict[str, Floats] | None:
            return next(self.feeds, None)

    options = SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(None):
        source, target = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        source.write_bytes(net.to_onnx().SerializeToString())
        quantization.quantize_static(
            source,
            target,
            Reader(),
            quant_format=quantization.QuantFormat.QOperator,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_quantize=convs,
            calibrate_method=quantization.CalibrationMethod[method],
        )
        return InferenceSession(target, options)


def main() -> None:
    logging.disable(logging.WARNING)
    (vocoder,) = VoiceGraph(piper_voice()).vocoder(nowhere)
    net = planar.planar(vocoder.net, {})
    for node in net.nodes:
        node.name = node.output[0]
    convs = [n for n in net.nodes if n.op_type == "Conv"]
    heavy = [n.name for n in convs if min(net.weights[n.input[1]].shape[:2]) > 1]
    calibration, scored = pieces_of(tuple(SENTENCES[:4])), pieces_of(SHORT[:3])

    def speak(session: Any) -> Floats:
        return np.concatenate([session.run(None, {net.inputs[0]: x})[0] for x in scored])

    def seconds(session: Any) -> float:
        return min(timeit.repeat(lambda: speak(session), number=1, repeat=3))

    exact = Part(net, threads=1).session
    print(f"Against float32 (a faster precision needs {_LEAST_DB} dB):")
    for name, chosen, method in (
        ("all but the last convolution, full ranges", heavy, "MinMax"),
        ("the same, ranges cut at 99.999%", heavy, "Percentile"),
        ("only the last stage's blocks, cut", heavy[-6:], "Percentile"),
    ):
        session = quantized(net, calibration, chosen, method)
        speed, closeness = seconds(exact) / seconds(session), snr_db(speak(session), speak(exact))
        print(f"  {name:44}{speed:5.2f} times the speed, {closeness:5.1f} dB")


if __name__ == "__main__":
    main()
