"""The files that the decoder and the reference encoder read. This loads no torch."""

import os
from pathlib import Path
from typing import Any

from serve_app.models.cosyvoice.decoder.shape import (
    FLOW_WEIGHTS,
    SPEAKER_MODEL,
    VOCODER_WEIGHTS,
    tokenizer_model,
)
from serve_app.models.files import reading
from serve_app.models.runtime.checks import check_archive


def file_names(version: int) -> list[str]:
    return [FLOW_WEIGHTS, VOCODER_WEIGHTS, SPEAKER_MODEL, tokenizer_model(version)]


def check_files(folder: Path, version: int) -> None:
    import onnx

    for name in (FLOW_WEIGHTS, VOCODER_WEIGHTS):
        check_archive(folder / name)
    for name, num_inputs in ((SPEAKER_MODEL, 1), (tokenizer_model(version), 2)):
        with reading(folder / name):
            graph = onnx.load(folder / name, load_external_data=False).graph
            inputs = {given.name for given in graph.input} - {t.name for t in graph.initializer}
            if len(inputs) != num_inputs:
                raise ValueError(f"it takes {len(inputs)} inputs, and should take {num_inputs}")


def open_onnx(path: Path) -> Any:
    """A session on one thread, since it runs beside an engine's steps."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read on import.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    with reading(path):
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
