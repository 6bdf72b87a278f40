"""Tiny random files for CosyVoice's decoder and reference encoder, in the real layout."""

import numpy as np
import onnx
import torch
from onnx import numpy_helper, parser

from serve_app.gpu_check.families.cosyvoice_decoder import flow_tensors, vocoder_tensors

_HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
_TOKENIZER = """
tokenizer (float[1, 128, T] feats, int32[1] feats_length) => (int64[1, N] indices) {
    scores = Conv <strides = [4], pads = [1, 2]> (feats, weights)
    indices = ArgMax <axis = 1, keepdims = 0> (scores)
}"""
_SPEAKER = """
speaker (float[1, T, 80] input) => (float[1, 192] output) {
    sizes = Abs (input)
    means = ReduceMean <axes = [1], keepdims = 0> (sizes)
    output = MatMul (means, weights)
}"""


def write_decoder(folder, version):
    torch.save(flow_tensors(version, is_tiny=True), folder / "flow.pt")
    torch.save(vocoder_tensors(version, is_tiny=True), folder / "hift.pt")
    _write_onnx(folder / f"speech_tokenizer_v{version}.onnx", _TOKENIZER, (256, 128, 4))
    _write_onnx(folder / "campplus.onnx", _SPEAKER, (80, 192))


def _write_onnx(path, graph, shape):
    model = parser.parse_model(_HEADER + graph)
    weights = np.random.default_rng(0).standard_normal(shape, np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "weights"))
    onnx.save(model, path)
