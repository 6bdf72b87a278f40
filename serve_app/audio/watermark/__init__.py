"""Resemble AI's Perth watermark: its published weights, run on a stream and without torch."""
