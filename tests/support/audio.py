"""Decodes what a client receives."""

import io

import av
import numpy as np
import soxr

_DEMUXERS = {"pcm_s16le": "s16le", "pcm_f32le": "f32le", "ogg_opus": "ogg"}


def decode(data, encoding, rate):
    is_raw = encoding.startswith("pcm") or encoding.endswith("law")
    options = {"sample_rate": str(rate)} if is_raw else {}
    with av.open(io.BytesIO(data), "r", _DEMUXERS.get(encoding, encoding), options) as file:
        to_float, own_rate = av.AudioResampler("flt"), file.streams.audio[0].rate
        frames = [part for frame in file.decode(audio=0) for part in to_float.resample(frame)]
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    assert own_rate == (48_000 if encoding == "ogg_opus" else rate)
    return samples if own_rate == rate else soxr.resample(samples, own_rate, rate)


def stated_s(data):
    """The length that a file's own header or last page gives, less its codec's delay."""
    with av.open(io.BytesIO(data)) as file:
        stream = file.streams.audio[0]
        return float(stream.duration * stream.time_base)


def likeness_db(samples, wanted):
    """Signal to noise over all of `wanted`, after a codec's delay."""
    size = len(samples) + len(wanted)
    fit = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(wanted, size).conj(), size)
    part = samples[fit[:2000].argmax() :][: len(wanted)]
    noise = np.pad(part, (0, len(wanted) - len(part))) - wanted
    return 10 * np.log10((wanted**2).sum() / ((noise**2).sum() + 1e-20))
