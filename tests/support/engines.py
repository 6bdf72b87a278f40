"""Drives engines directly."""

import numpy as np


def drain(engine, stream, max_frames):
    """Steps a stream until it waits for input, or finishes and is closed. Returns its data."""
    pieces = []
    while stream.is_ready:
        output = engine.step({stream: max_frames})[stream]
        pieces.append(output.data)
        if output.finished:
            engine.close(stream)
            break
    return pieces


def run(engine, spec, inputs, max_frames=10_000):
    stream, pieces = engine.open(spec), []
    for item in inputs:
        stream.push(item)
        pieces += drain(engine, stream, max_frames)
    return np.concatenate(pieces)


def snr_db(signal, reference):
    assert signal.shape == reference.shape
    return 10 * np.log10(np.sum(reference**2) / max(np.sum((signal - reference) ** 2), 1e-30))
