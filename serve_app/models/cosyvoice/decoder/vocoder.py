"""Mel to samples, a window at a time. As a graph it has not run on a GPU.

A window is a stream's latest mels. Its margins cover the vocoder's whole reach, or else it ends
where the speech does, so its samples are those of one pass.
"""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from serve_app.errors import SetupError
from serve_app.models.cosyvoice.decoder.shape import (
    CHUNK_FRAMES,
    CHUNK_MELS,
    MELS_PER_FRAME,
    NUM_MELS,
    SAMPLES_PER_MEL,
    VOCODER_LOOKAHEAD,
    num_lead_in_frames,
)
from serve_app.models.runtime.flow.hift import NUM_HARMONICS, SAMPLE_RATE, Pitch, Vocoder
from serve_app.models.runtime.weights import Weights

_MELS_BEHIND, _LATER_STAGES_BEHIND = {2: 16, 3: 30}, {2: 4, 3: 7}
_FIRST_KERNEL = "conv_pre.parametrizations.weight.original1", "conv_pre.weight_v", "conv_pre.weight"
_FIRST_TAPS = {2: 7, 3: 5}
_MEL_S = SAMPLES_PER_MEL / SAMPLE_RATE
_UNSETTLED = -1  # In a pitch's place.
_NOISE_MELS = 512  # It repeats after ten seconds.

Floats = NDArray[np.float32]


def excitation_noise(version: int) -> Floats:
    """[mels, 480, 9], by position. Each version was trained with its own distribution."""
    rng, shape = np.random.default_rng(0), (_NOISE_MELS, SAMPLES_PER_MEL, NUM_HARMONICS)
    return rng.random(shape, np.float32) if version == 3 else rng.standard_normal(shape, np.float32)


class Window:
    """One stream's state."""

    def __init__(self, version: int) -> None:
        self._num_held = VOCODER_LOOKAHEAD[version] * MELS_PER_FRAME
        self._most = window_lengths(version)[-1]
        self.mel: Floats = np.zeros((0, NUM_MELS), np.float32)
        self._pitch: Floats = np.zeros(0, np.float32)  # Of the mels that have become samples.
        self._start, self._turns = 0, 0.0  # The first mel's position, and the phase before it.

    def extend(self, mel: Floats) -> None:
        """By at most a chunk."""
        num_old = max(0, len(self.mel) + len(mel) - self._most)
        self._turns = (self._turns + self._pitch[:num_old].sum(dtype=np.float64) * _MEL_S) % 1
        self._start += num_old
        self.mel, self._pitch = np.concatenate([self.mel[num_old:], mel]), self._pitch[num_old:]

    def inputs(self) -> list[NDArray[np.generic]]:
        """A row of `WindowVocoder.step`'s."""
        pitch = np.full(len(self.mel), _UNSETTLED, np.float32)
        pitch[: len(self._pitch)] = self._pitch
        return [self.mel, pitch, np.array(self._start), np.array(self._turns, np.float64)]

    def take(self, output: Floats, is_last: bool) -> Floats:
        """The new samples that later mels cannot change."""
        start, end = len(self._pitch), len(self.mel) - (0 if is_last else self._num_held)
        self._pitch = output[:end, -1].copy()
        return output[start:end, :-1].reshape(-1)


def window_lengths(version: int) -> list[int]:
    """Only the last window of a very short segment has any other."""
    most = _MELS_BEHIND[version] + _most_new_mels(version)
    first = (CHUNK_FRAMES - num_lead_in_frames(version)) * MELS_PER_FRAME
    return [*range(first, most, CHUNK_MELS), most]


def _most_new_mels(version: int) -> int:
    return CHUNK_MELS + VOCODER_LOOKAHEAD[version] * MELS_PER_FRAME


class WindowVocoder:
    def __init__(self, weights: Weights, version: int) -> None:
        self._is_causal, self._device = version == 3, weights.device
        self.later_stages_mels = _LATER_STAGES_BEHIND[version] + _most_new_mels(version)
        # The two versions' files have the same names in them.
        first = next((name for name in _FIRST_KERNEL if name in weights), _FIRST_KERNEL[0])
        if weights.shape(first)[2] != _FIRST_TAPS[version]:
            raise SetupError(f"model file {weights.origin} is not CosyVoice {version}'s")
        pitch_dtype = torch.float64 if self._is_causal else torch.float32  # As its makers have it.
        self._pitch = Pitch(weights, "", self._is_causal, pitch_dtype)
        self._vocoder = Vocoder(weights, "", self._is_causal)
        self._noise = torch.from_numpy(excitation_noise(version)).to(self._device)
        self._radians = 2 * math.pi * torch.arange(1, NUM_HARMONICS + 1, device=self._device)

    def step(self, mel: Tensor, settled: Tensor, starts: Tensor, turns: Tensor) -> Tensor:
        """[B, T, 481]: each mel's samples, and then its pitch. Samples in a margin are wrong."""
        pitch = torch.where(settled == _UNSETTLED, self._pitch(mel), settled)
        turns = (turns[:, None] + pitch.double().cumsum(1) * _MEL_S)[:, None]
        # Version 3 was trained on a phase that holds still through each mel.
        if self._is_causal:
            turns = turns[..., None].expand(-1, -1, -1, SAMPLES_PER_MEL)
        else:
            turns = F.interpolate(turns, mel.shape[1] * SAMPLES_PER_MEL, mode="linear")
        angles = turns.frac().float().flatten(1)[:, :, None] * self._radians
        positions = starts[:, None] + torch.arange(mel.shape[1], device=self._device)
        noise = self._noise[positions % _NOISE_MELS].flatten(1, 2)
        skip = max(0, mel.shape[1] - self.later_stages_mels)
        samples = self._vocoder(mel, self._vocoder.excite(pitch, angles, noise), skip)
        samples = F.pad(samples, (skip * SAMPLES_PER_MEL, 0))
        return torch.cat([samples.unflatten(1, (-1, SAMPLES_PER_MEL)), pitch[:, :, None]], 2)

    def padding(self, length: int) -> list[Tensor]:
        rows = [
            torch.zeros(length, NUM_MELS),
            torch.zeros(length),
            torch.tensor(0),
            torch.tensor(0, dtype=torch.float64),
        ]
        return [row.to(self._device) for row in rows]
