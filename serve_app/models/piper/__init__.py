"""Piper voices, on our own kernels or on ONNX Runtime."""

import os

# Merely importing ONNX Runtime, as `piper` does, makes it call its makers unless this is set.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
