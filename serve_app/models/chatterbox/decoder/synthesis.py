"""The decoder's networks, for one pass over any stretch of tokens."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.chatterbox.voices import NUM_MELS, FlowVoice
from serve_app.models.runtime.flow.conformer import LOOKAHEAD_FRAMES, Conformer
from serve_app.models.runtime.flow.context import OnePass
from serve_app.models.runtime.flow.hift import (
    NUM_HARMONICS,
    SAMPLE_RATE,
    SAMPLES_PER_MEL,
    Pitch,
    Vocoder,
)
from serve_app.models.runtime.flow.layers import linear
from serve_app.models.runtime.flow.solver import even_times, solve
from serve_app.models.runtime.flow.unet import UNet
from serve_app.models.runtime.weights import Weights

_TIMES = even_times(2)
NOISE_PERIOD_MELS = 8192  # Longer than any segment.
_HISS_PERIOD_MELS = 256


class Noise:
    """Gaussian tables, read by position. A stream's seed picks where in them it begins."""

    def __init__(self, device: torch.device) -> None:
        rng = np.random.default_rng(0)
        shapes = (NOISE_PERIOD_MELS, NUM_MELS), (_HISS_PERIOD_MELS, SAMPLES_PER_MEL, NUM_HARMONICS)
        self._mel, self._hiss = (
            torch.from_numpy(rng.standard_normal(shape, np.float32)).to(device) for shape in shapes
        )

    def for_flow(self, positions: Tensor) -> Tensor:
        """[B, T] mels to [B, T, 80]."""
        return self._mel[positions % NOISE_PERIOD_MELS]

    def for_vocoder(self, positions: Tensor) -> Tensor:
        """[B, T] mels to [B, 480 T, 9]."""
        return self._hiss[positions % _HISS_PERIOD_MELS].flatten(1, 2)


class Flow:
    def __init__(self, weights: Weights, max_frames: int) -> None:
        self._embedding = weights.take("flow.input_embedding.weight")
        self._speaker = linear(weights, "flow.spk_embed_affine_layer")
        self._encoder = Conformer(weights, "flow.encoder", max_frames)
        self._to_mel = linear(weights, "flow.encoder_proj")
        weights.claim("flow.decoder.estimator.time_embed_mixer.weight")  # Else it needs ten steps.
        self._estimator = UNet(weights, "flow.decoder.estimator", _TIMES)

    def __call__(self, voices: FlowVoice, tokens: Tensor, noise: Tensor) -> Tensor:
        """The mel [B, 2T, 80] that follows each voice's own. `noise` covers both."""
        context, dtype = OnePass(), self._embedding.dtype
        tokens = torch.cat([voices.tokens, tokens], 1)
        is_real = torch.arange(tokens.shape[1] + LOOKAHEAD_FRAMES, device=tokens.device)
        is_real = (is_real < tokens.shape[1])[None]
        embedded = self._embedding[F.pad(tokens, (0, LOOKAHEAD_FRAMES))]
        content = self._to_mel(self._encoder(embedded, context, context, is_real))
        speaker = self._speaker(F.normalize(voices.speaker).to(dtype))[:, None].expand_as(content)
        num_known = voices.mel.shape[1]
        known = F.pad(voices.mel.to(dtype), (0, 0, 0, content.shape[1] - num_known))
        conditions = torch.cat([content, speaker, known], 2)
        mel = solve(lambda x, step: self._estimator(x, step, context), noise, conditions, _TIMES)
        return mel[:, num_known:]


class Voicing:
    """The vocoder, with harmonics whose phase follows the pitch sample by sample."""

    def __init__(self, weights: Weights) -> None:
        self.pitch = Pitch(weights, "mel2wav.", is_causal=False)
        self._vocoder = Vocoder(weights, "mel2wav.", is_causal=False)
        self._harmonics = torch.arange(1, NUM_HARMONICS + 1, device=weights.device)
        self._times = torch.arange(1, SAMPLES_PER_MEL + 1, device=weights.device) / SAMPLE_RATE

    @staticmethod
    def cycles(pitch: Tensor) -> Tensor:
        """The fundamental's, before each mel and after the last: [B, T + 1], in float64."""
        return F.pad((pitch.double() * (SAMPLES_PER_MEL / SAMPLE_RATE)).cumsum(1), (1, 0))

    def __call__(
        self, mel: Tensor, pitch: Tensor, cycles: Tensor, phases: Tensor, noise: Tensor
    ) -> Tensor:
        """`cycles` [B, T] are before each mel. `phases` [B, 9] are the harmonics' first radians."""
        within = (cycles % 1).float()[:, :, None] + pitch[:, :, None] * self._times
        angles = (within.flatten(1)[:, :, None] * self._harmonics % 1) * (2 * math.pi)
        return self._vocoder(mel, self._vocoder.excite(pitch, angles + phases[:, None], noise))


def opening_gain(device: torch.device) -> Tensor:
    """Mutes 20 ms and fades 20 in, since the reference spills into a segment's start."""
    rise = torch.linspace(0, math.pi / 2, SAMPLES_PER_MEL, device=device).sin().square()
    return F.pad(rise, (SAMPLES_PER_MEL, 0))
