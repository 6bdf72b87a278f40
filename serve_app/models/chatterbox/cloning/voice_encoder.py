"""A clip to the LM's speaker vector: an LSTM over windows of 1.6 s, averaged."""

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.runtime.flow.features import mel_filters, power_spectrum
from serve_app.models.runtime.weights import Weights

_NUM_LAYERS, _NUM_MELS = 3, 40
_WINDOW, _STRIDE, _MOST_MISSING = 160, 77, 32  # In mels of 10 ms.
_TRIM_BLOCK, _TRIM_HOP, _TRIM_POWER = 2048, 512, 0.01


class VoiceEncoder:
    def __init__(self, weights: Weights) -> None:
        self._out = weights.with_bias("proj")
        width = self._out[0].shape[1]
        self._lstm = torch.nn.LSTM(_NUM_MELS, width, _NUM_LAYERS, batch_first=True, device="meta")
        tensors = {name: weights.take(f"lstm.{name}") for name in self._lstm.state_dict()}
        self._lstm.load_state_dict(tensors, assign=True)
        weights.check_all_used(except_under=("similarity_",))  # Those are for training.

    def __call__(self, samples: Tensor) -> Tensor:
        """[256], from 16 kHz."""
        power = power_spectrum(_without_quiet_ends(samples), 400, 160, padding=200)
        mel = power @ mel_filters(16_000, 400, _NUM_MELS, 8000).T
        padding = max(_MOST_MISSING, _WINDOW - len(mel))
        windows = F.pad(mel, (0, 0, 0, padding)).unfold(0, _WINDOW, _STRIDE).transpose(1, 2)
        vectors = F.linear(self._lstm(windows)[0][:, -1], *self._out).relu()
        return F.normalize(F.normalize(vectors).mean(0), dim=0)


def _without_quiet_ends(samples: Tensor) -> Tensor:
    padded = F.pad(samples, (_TRIM_BLOCK // 2, _TRIM_BLOCK // 2))
    powers = padded.square().unfold(0, _TRIM_BLOCK, _TRIM_HOP).mean(1)
    loud = (powers >= powers.max() * _TRIM_POWER).nonzero()[:, 0].tolist()
    return samples[loud[0] * _TRIM_HOP : (loud[-1] + 1) * _TRIM_HOP]
