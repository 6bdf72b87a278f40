"""What each stage takes from a clip at 24 kHz. Neither needs a transcript."""

from pathlib import Path

import soxr
import torch
from torch import Tensor

from serve_app.errors import invalid
from serve_app.models.chatterbox.cloning.campplus import CamPlusPlus
from serve_app.models.chatterbox.cloning.loudness import levelled
from serve_app.models.chatterbox.cloning.speech_tokenizer import SpeechTokenizer
from serve_app.models.chatterbox.cloning.voice_encoder import VoiceEncoder
from serve_app.models.chatterbox.config import (
    DECODER_WEIGHTS,
    SAMPLE_RATE,
    SHORTEST_CLIP_S,
    VOICE_ENCODER_WEIGHTS,
)
from serve_app.models.chatterbox.voices import FlowVoice, LmVoice
from serve_app.models.files import reading
from serve_app.models.runtime.flow.features import flow_mel, resample
from serve_app.models.runtime.weights import Weights

_ENCODER_RATE = 16_000
_LM_CLIP_S, _FLOW_CLIP_S = 15, 10


class LmVoiceEncoder:
    def __init__(self, folder: Path) -> None:
        self._tokenizer = SpeechTokenizer(_load(folder / DECODER_WEIGHTS))
        with reading(folder / VOICE_ENCODER_WEIGHTS):
            self._speaker = VoiceEncoder(_load(folder / VOICE_ENCODER_WEIGHTS))

    def __call__(self, clip: Tensor) -> LmVoice:
        # The makers resample in one way for this stage, and in another for the flow.
        slow = torch.from_numpy(soxr.resample(_prepared(clip).numpy(), SAMPLE_RATE, _ENCODER_RATE))
        return LmVoice(self._speaker(slow), self._tokenizer(slow[: _LM_CLIP_S * _ENCODER_RATE]))


class FlowVoiceEncoder:
    def __init__(self, folder: Path) -> None:
        weights = _load(folder / DECODER_WEIGHTS)
        self._tokenizer, self._speaker = SpeechTokenizer(weights), CamPlusPlus(weights)

    def __call__(self, clip: Tensor) -> FlowVoice:
        samples = _prepared(clip)[: _FLOW_CLIP_S * SAMPLE_RATE]
        slow = resample(samples, SAMPLE_RATE, _ENCODER_RATE)
        return FlowVoice(self._speaker(slow), self._tokenizer(slow), flow_mel(samples))


def _load(path: Path) -> Weights:
    return Weights.load(path, torch.device("cpu"), "float32")


def _prepared(clip: Tensor) -> Tensor:
    """A voice may have been registered for a model that takes shorter clips."""
    if len(clip) < SHORTEST_CLIP_S * SAMPLE_RATE:
        raise invalid(f"this model needs a voice whose clip is {SHORTEST_CLIP_S} s or longer")
    return levelled(clip)
