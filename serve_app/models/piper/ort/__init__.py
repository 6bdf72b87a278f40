"""Runs a voice on ONNX Runtime in float32, with its graphs rewritten for speed."""
