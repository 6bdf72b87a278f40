"""What the two stages take from a registered clip.

The checkpoint's ONNX models run on the CPU, so both stages find the same tokens on any device.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from serve_app.models.cosyvoice.decoder.files import open_onnx
from serve_app.models.cosyvoice.decoder.shape import (
    MELS_PER_FRAME,
    SAMPLES_PER_FRAME,
    SPEAKER_MODEL,
    tokenizer_model,
)
from serve_app.models.runtime.flow.features import centred_fbank, flow_mel, resample, whisper_mel
from serve_app.models.runtime.flow.hift import SAMPLE_RATE

_ONNX_SAMPLE_RATE = 16_000
_MAX_SAMPLES = 30 * SAMPLE_RATE  # The tokenizer takes no more.
_TOP_HZ = {2: 8000, 3: 12_000}


class Reference(NamedTuple):
    tokens: Tensor  # [T]
    mel: Tensor  # [2 T, 80]
    speaker: Tensor  # [192]


class SpeechTokenizer:
    def __init__(self, folder: Path, version: int) -> None:
        self._session = open_onnx(folder / tokenizer_model(version))

    def __call__(self, samples: Tensor) -> Tensor:
        """A token for each whole frame of the samples, which are at 24 kHz."""
        samples = samples[:_MAX_SAMPLES]
        mel = whisper_mel(resample(samples, SAMPLE_RATE, _ONNX_SAMPLE_RATE))
        values = mel.T[None].contiguous().numpy(), np.array([len(mel)], np.int32)
        names = (given.name for given in self._session.get_inputs())
        tokens = self._session.run(None, dict(zip(names, values, strict=True)))[0]
        return torch.from_numpy(tokens).flatten().long()[: len(samples) // SAMPLES_PER_FRAME]


class ReferenceEncoder:
    """For the decoder."""

    def __init__(self, folder: Path, version: int) -> None:
        self._tokenize, self._top_hz = SpeechTokenizer(folder, version), _TOP_HZ[version]
        self._speaker = open_onnx(folder / SPEAKER_MODEL)

    def __call__(self, samples: Tensor) -> Reference:
        tokens = self._tokenize(samples)
        mel = flow_mel(samples, self._top_hz)[: MELS_PER_FRAME * len(tokens)]
        fbank = centred_fbank(resample(samples, SAMPLE_RATE, _ONNX_SAMPLE_RATE))
        speaker = self._speaker.run(None, {self._speaker.get_inputs()[0].name: fbank[None].numpy()})
        return Reference(tokens, mel, torch.from_numpy(speaker[0]).flatten())
