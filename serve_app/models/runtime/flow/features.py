"""A reference clip's spectral features. They take samples [N] in [-1, 1], on the CPU."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

# Slaney's mel scale is linear up to a knee, and logarithmic above it.
_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000, 15, math.log(6.4) / 27
_SINC_ZEROS, _SINC_ROLLOFF = 6, 0.99


def mel_filters(sample_rate: int, fft: int, num_mels: int, top_hz: float) -> Tensor:
    """[mels, bins]: triangles of equal area on Slaney's scale, up to a `top_hz` above the knee."""
    top = _KNEE_MEL + math.log(top_hz / _KNEE_HZ) / _LOG_STEP
    mels = torch.linspace(0, top, num_mels + 2, dtype=torch.float64)
    above = _KNEE_HZ * torch.exp((mels - _KNEE_MEL) * _LOG_STEP)
    edges = torch.where(mels < _KNEE_MEL, mels * _KNEE_HZ / _KNEE_MEL, above)
    bins = torch.linspace(0, sample_rate / 2, fft // 2 + 1, dtype=torch.float64)
    return (_triangles(edges, bins) * (2 / (edges[2:] - edges[:-2]))[:, None]).float()


def power_spectrum(samples: Tensor, fft: int, hop: int, padding: int) -> Tensor:
    """[T, bins], under a Hann window, of the samples mirrored at both ends."""
    padded = F.pad(samples[None], (padding, padding), "reflect")[0]
    return torch.fft.rfft(padded.unfold(0, fft, hop) * torch.hann_window(fft)).abs().square()  # type: ignore[no-any-return]


def flow_mel(samples: Tensor, top_hz: float = 8000) -> Tensor:
    """[T, 80] at 50 Hz, from 24 kHz: what the flow continues."""
    magnitudes = (power_spectrum(samples, 1920, 480, padding=720) + 1e-9).sqrt()
    return (magnitudes @ mel_filters(24_000, 1920, 80, top_hz).T).clamp(min=1e-5).log()


def whisper_mel(samples: Tensor) -> Tensor:
    """[T, 128] at 100 Hz, from 16 kHz: what the speech tokenizer reads."""
    power = power_spectrum(samples, 400, 160, padding=200)[:-1]
    levels = (power @ mel_filters(16_000, 400, 128, 8000).T).clamp(min=1e-10).log10()
    return levels.clamp(min=levels.max() - 8) / 4 + 1


def centred_fbank(samples: Tensor) -> Tensor:
    """[T, 80] at 100 Hz, from 16 kHz: Kaldi's filter bank less its mean, which CAM++ reads."""
    frames = samples.unfold(0, 400, 160)
    frames = frames - frames.mean(1, keepdim=True)
    frames = frames - 0.97 * torch.cat([frames[:, :1], frames[:, :-1]], 1)
    window = torch.hann_window(400, periodic=False) ** 0.85
    power: Tensor = torch.fft.rfft(frames * window, 512).abs().square()
    bins = torch.linspace(0, 8000, 257).div(700).log1p()
    edges = torch.linspace(math.log1p(20 / 700), math.log1p(8000 / 700), 82)
    levels = (power @ _triangles(edges, bins).T).clamp(min=torch.finfo(torch.float32).eps).log()
    return levels - levels.mean(0)


def resample(samples: Tensor, from_rate: int, to_rate: int) -> Tensor:
    """With the short Hann-windowed sinc that these models' makers use, which is torchaudio's."""
    common = math.gcd(from_rate, to_rate)
    down, up = from_rate // common, to_rate // common
    cutoff = min(down, up) * _SINC_ROLLOFF
    reach = math.ceil(_SINC_ZEROS * down / cutoff)
    taps = torch.arange(-reach, reach + down, dtype=torch.float64) / down
    phases = torch.arange(up, dtype=torch.float64)[:, None] / up
    zeros = ((taps - phases) * cutoff).clamp(-_SINC_ZEROS, _SINC_ZEROS)
    kernels = zeros.sinc() * torch.cos(zeros * math.pi / (2 * _SINC_ZEROS)) ** 2 * cutoff / down
    windows = F.pad(samples, (reach, reach + down)).unfold(0, len(taps), down)
    return (windows @ kernels.float().T).flatten()[: math.ceil(len(samples) * up / down)]


def _triangles(edges: Tensor, bins: Tensor) -> Tensor:
    low, peak, high = edges[:-2, None], edges[1:-1, None], edges[2:, None]
    return torch.minimum((bins - low) / (peak - low), (high - bins) / (high - peak)).clamp(min=0)
