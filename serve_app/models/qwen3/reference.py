"""What the talker takes from a clip.

The encoders run on the CPU in float32, so both stages find the same codes on any device.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from serve_app.models.qwen3.codec.encoder import CodecEncoder
from serve_app.models.qwen3.config import CODEC_WEIGHTS, Config, load_codec_config
from serve_app.models.qwen3.speaker_encoder import SpeakerEncoder
from serve_app.models.runtime.weights import Weights


class Reference(NamedTuple):
    """With no transcript there are no tokens and no codes."""

    speaker: Tensor  # [H]
    tokens: Tensor  # [N]
    codes: Tensor  # [T, 16]


class ReferenceEncoder:
    def __init__(
        self, folder: Path, config: Config, tokenize: Callable[[str], list[int]], weights: Weights
    ) -> None:
        self._tokenize, self._num_codes = tokenize, config.talker_config.num_code_groups
        self._speaker = SpeakerEncoder(config.speaker_encoder_config, weights)
        codec_weights = Weights.load(folder / CODEC_WEIGHTS, torch.device("cpu"), "float32")
        self._codec = CodecEncoder(load_codec_config(folder), codec_weights)

    def __call__(self, samples: Tensor, transcript: str) -> Reference:
        tokens = torch.tensor(self._tokenize(transcript), dtype=torch.long)
        codes = self._codec(samples) if transcript else tokens.new_zeros(0, self._num_codes)
        return Reference(self._speaker(samples), tokens, codes)
