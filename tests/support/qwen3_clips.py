"""Clips to clone from."""

import io

import av
import numpy as np


def voiced(seconds, pitch=140, rate=24_000):
    """A gliding buzz in syllables, as float32. The same sound at any rate."""
    t = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * pitch * (t + 0.03 * np.sin(2 * np.pi * 0.9 * t))
    buzz = sum(np.sin(k * phase) / k for k in range(1, 9))
    return (0.4 * buzz * (0.55 + 0.45 * np.sin(2 * np.pi * pitch / 45 * t))).astype(np.float32)


def to_pcm(samples):
    return np.rint(samples * 32768).astype(np.int16)


def encode(samples, container="wav", codec="pcm_s16le", rate=24_000, layout="mono", **options):
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container, options=options) as output:
        stream = output.add_stream(codec, rate=rate, layout=layout)
        interleaved = np.repeat(samples, stream.layout.nb_channels)[None]
        frame = av.AudioFrame.from_ndarray(interleaved, "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()
