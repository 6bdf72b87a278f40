"""The watermark's makers' own code, with stand-ins for the libraries that it only calls through."""

import sys
from functools import cache
from importlib.metadata import distribution
from unittest import mock

import soxr
import torch


def _transform(function, **fixed):
    class Transform(torch.nn.Module):
        def __init__(self, n_fft, hop_length, **_):
            super().__init__()
            self.sizes = n_fft, hop_length
            self.register_buffer("window", torch.zeros(n_fft))  # The checkpoint has it.

        def forward(self, x):
            return function(x, *self.sizes, window=self.window, **fixed)

    return Transform


def _unused_stretch(n_freq, **_):
    module = torch.nn.Module()
    module.register_buffer("phase_advance", torch.zeros(n_freq, 1))
    return module


@cache
def makers_watermarker():
    absent = [
        "torchaudio",
        "torchaudio.transforms",
        "librosa",
        "pkg_resources",
        "scipy",
        "scipy.signal",
    ]
    stand_in = mock.Mock(
        Spectrogram=_transform(torch.stft, return_complex=True),
        InverseSpectrogram=_transform(torch.istft),
        TimeStretch=_unused_stretch,
        resample=lambda x, orig_sr, target_sr, **_: soxr.resample(x, orig_sr, target_sr),
    )
    folder = distribution("resemble-perth").locate_file("perth/perth_net/pretrained")
    sys.modules.update(dict.fromkeys(added := set(absent) - set(sys.modules), stand_in))
    try:
        from perth.perth_net.perth_net_implicit.perth_watermarker import PerthImplicitWatermarker
    finally:
        for name in added:
            del sys.modules[name]
    return PerthImplicitWatermarker(models_dir=folder)


def makers_score(samples, rate):
    with torch.no_grad():
        return float(makers_watermarker().get_watermark(samples, rate, round=False))
