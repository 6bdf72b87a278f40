"""Decodes a chunk from a window of tokens around it, and joins it to the chunk before.

The flow attends both ways, so no window equals one pass over the segment. Each is the model's own
computation on less: the reference, some frames before the chunk, the chunk and its look-ahead.
Windows share their noise where they overlap, and are cross-faded, first as mels and then as
samples. The steps have fixed shapes, for CUDA graphs, but have not run on a GPU.
"""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor

from serve_app.models.chatterbox.config import CHUNK_FRAMES, LOOKAHEAD_FRAMES
from serve_app.models.chatterbox.decoder.synthesis import (
    NOISE_PERIOD_MELS,
    Flow,
    Noise,
    Voicing,
    opening_gain,
)
from serve_app.models.chatterbox.voices import FLOW_FRAMES, FLOW_SPEAKER_SIZE, NUM_MELS, FlowVoice
from serve_app.models.runtime.device import upload
from serve_app.models.runtime.flow.conformer import MELS_PER_FRAME
from serve_app.models.runtime.flow.hift import NUM_HARMONICS, SAMPLES_PER_MEL
from serve_app.models.runtime.graphs import BucketedStep, Capture
from serve_app.models.runtime.weights import Weights

CONTEXT_FRAMES = 10
_EDGE_MELS = LOOKAHEAD_FRAMES * MELS_PER_FRAME  # Kept on each side of a seam, for the pitch.
_FADE_MELS = 6  # The rest of the look-ahead lacked the encoder's own three frames.
_MARGIN_MELS = 8  # The vocoder reaches 14, but the last 6 hardly count.
_FADE_SAMPLES = SAMPLES_PER_MEL


def draw_start(rng: np.random.Generator) -> tuple[int, np.ndarray]:
    """Where a segment begins in the noise, and its harmonics' phases."""
    phases = rng.uniform(-math.pi, math.pi, NUM_HARMONICS).astype(np.float32)
    phases[0] = 0
    return int(rng.integers(NOISE_PERIOD_MELS)), phases


class WindowDecoder:
    """It has a row of state for each slot, and a last one for padding."""

    def __init__(self, weights: Weights, num_slots: int) -> None:
        longest = FLOW_FRAMES + CONTEXT_FRAMES + max(CHUNK_FRAMES) + LOOKAHEAD_FRAMES
        self._flow, self._voicing = Flow(weights, longest), Voicing(weights)
        self._device, self._padding_slot = weights.device, num_slots
        self._noise, self._opening = Noise(self._device), opening_gain(self._device)
        self._mel_fade, self._sample_fade = (
            _rise(length, self._device) for length in (_FADE_MELS, _FADE_SAMPLES)
        )

        def rows(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(num_slots + 1, *shape, dtype=dtype, device=self._device)

        self._voices = FlowVoice(
            rows(FLOW_SPEAKER_SIZE),
            rows(FLOW_FRAMES, dtype=torch.long),
            rows(FLOW_FRAMES * MELS_PER_FRAME, NUM_MELS),
        )
        self._origins, self._phases = rows(dtype=torch.long), rows(NUM_HARMONICS)
        # At the seam: the mel on both sides, the fundamental's phase, and the samples beyond it.
        self._edges, self._cycles = rows(2 * _EDGE_MELS, NUM_MELS), rows(dtype=torch.float64)
        self._overhangs = rows(_FADE_SAMPLES)

    def start(self, slot: int, voice: FlowVoice, rng: np.random.Generator) -> None:
        """The first chunk reads no other state."""
        for stored, part in zip(self._voices, voice, strict=True):
            stored[slot] = part
        origin, phases = draw_start(rng)
        self._origins[slot].fill_(origin)
        self._phases[slot] = upload(phases, self._device)

    def bucketed(
        self, is_first: bool, num_frames: int, max_batch: int, capture: Capture | None
    ) -> BucketedStep:
        width = (0 if is_first else CONTEXT_FRAMES) + num_frames + LOOKAHEAD_FRAMES
        padding = torch.tensor([self._padding_slot] + [0] * (1 + width), device=self._device)
        return BucketedStep(partial(self.step, is_first), [padding], max_batch, capture)

    def step(self, is_first: bool, rows: Tensor) -> Tensor:
        """A row is a slot, its window's first frame's position, and the window's tokens."""
        slots, starts, tokens = rows[:, 0], rows[:, 1], rows[:, 2:]
        origins = self._origins[slots][:, None]
        positions = self._mels(0, tokens.shape[1]) + origins + starts[:, None] * MELS_PER_FRAME
        noise = self._noise.for_flow(
            torch.cat([self._mels(-FLOW_FRAMES, 0) + origins, positions], 1)
        )
        mel = self._flow(FlowVoice(*(part[slots] for part in self._voices)), tokens, noise)
        if not is_first:
            seam = CONTEXT_FRAMES * MELS_PER_FRAME
            mel = self._joined(self._edges[slots], mel[:, seam:])
            positions = positions[:, seam - _EDGE_MELS :]
        self._edges[slots] = mel[:, -2 * _EDGE_MELS :]
        return self._voice(is_first, slots, mel, positions)

    def _mels(self, start: int, end: int) -> Tensor:
        return torch.arange(start * MELS_PER_FRAME, end * MELS_PER_FRAME, device=self._device)

    def _joined(self, edges: Tensor, new: Tensor) -> Tensor:
        before, after = edges.chunk(2, 1)
        faded = torch.lerp(after[:, :_FADE_MELS], new[:, :_FADE_MELS], self._mel_fade[:, None])
        return torch.cat([before, faded, new[:, _FADE_MELS:]], 1)

    def _voice(self, is_first: bool, slots: Tensor, mel: Tensor, positions: Tensor) -> Tensor:
        """The chunk's samples. The mel has an edge on each side, but none before the first."""
        start, end = 0 if is_first else _EDGE_MELS, mel.shape[1] - _EDGE_MELS
        pitch = self._voicing.pitch(mel)
        cycles = self._voicing.cycles(pitch)
        if not is_first:
            cycles = cycles + (self._cycles[slots] - cycles[:, start])[:, None]
        self._cycles[slots] = cycles[:, end] % 1
        span = slice(max(0, start - _MARGIN_MELS), end + _MARGIN_MELS)
        noise = self._noise.for_vocoder(positions[:, span])
        samples = self._voicing(
            mel[:, span], pitch[:, span], cycles[:, span], self._phases[slots], noise
        )
        samples = samples[:, (start - span.start) * SAMPLES_PER_MEL :]
        if is_first:
            head = samples[:, : len(self._opening)] * self._opening
        else:
            head = torch.lerp(self._overhangs[slots], samples[:, :_FADE_SAMPLES], self._sample_fade)
        length = (end - start) * SAMPLES_PER_MEL
        self._overhangs[slots] = samples[:, length : length + _FADE_SAMPLES]
        return torch.cat([head, samples[:, head.shape[1] : length]], 1)


def _rise(length: int, device: torch.device) -> Tensor:
    return torch.linspace(0, math.pi / 2, length + 2, device=device)[1:-1].sin().square()
