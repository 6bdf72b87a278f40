"""The parts of a checkpoint's JSON files that we use, under the makers' key names."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from serve_app.errors import SetupError
from serve_app.models.files import read_json, reading
from serve_app.models.runtime.shape import TransformerConfig
from serve_app.models.runtime.text_reader import MERGES, VOCABULARY

CONFIG, WEIGHTS, GENERATION = "config.json", "model.safetensors", "generation_config.json"
CODEC_CONFIG, CODEC_WEIGHTS = f"speech_tokenizer/{CONFIG}", f"speech_tokenizer/{WEIGHTS}"
ALL_FILES = (CONFIG, GENERATION, VOCABULARY, MERGES, CODEC_CONFIG, CODEC_WEIGHTS, WEIGHTS)
FRAME_DTYPE = np.dtype("<i2")
UNPREDICTED = -1  # In a frame, for each codebook past `lm.codebooks`. It adds nothing to a sum.
CODEC_STEP_FRAMES = (1, 2, 4, 8)  # Each has graphs of its own.


@dataclass(frozen=True)
class PredictorConfig(TransformerConfig):
    vocab_size: int


@dataclass(frozen=True)
class TalkerConfig(TransformerConfig):
    vocab_size: int
    num_code_groups: int
    code_predictor_config: PredictorConfig
    codec_pad_id: int
    codec_bos_id: int
    codec_eos_token_id: int
    codec_think_id: int
    codec_nothink_id: int
    codec_think_bos_id: int
    codec_think_eos_id: int
    codec_language_id: dict[str, int]
    spk_id: dict[str, int] | None = None
    spk_is_dialect: dict[str, str | bool] | None = None


@dataclass(frozen=True)
class SpeakerConfig:
    """Published files leave most of these at the makers' defaults."""

    mel_dim: int = 128
    sample_rate: int = 24_000
    enc_dilations: Sequence[int] = (1, 2, 3, 4, 1)
    enc_res2net_scale: int = 8


@dataclass(frozen=True)
class Config:
    talker_config: TalkerConfig
    tts_model_type: str
    tts_model_size: str
    assistant_token_id: int
    im_start_token_id: int
    im_end_token_id: int
    tts_pad_token_id: int
    tts_bos_token_id: int
    tts_eos_token_id: int
    speaker_encoder_config: SpeakerConfig = SpeakerConfig()

    @property
    def clones_voices(self) -> bool:
        return self.tts_model_type == "base"

    @property
    def takes_instruction(self) -> bool:
        is_large_custom = self.tts_model_type == "custom_voice" and self.tts_model_size != "0b6"
        return is_large_custom or self.tts_model_type == "voice_design"


@dataclass(frozen=True)
class DecoderConfig(TransformerConfig):
    num_quantizers: int
    sliding_window: int
    upsample_rates: list[int]
    upsampling_ratios: list[int]

    @property
    def samples_per_frame(self) -> int:
        return math.prod([*self.upsample_rates, *self.upsampling_ratios])


@dataclass(frozen=True)
class EncoderConfig:
    num_hidden_layers: int = 8
    head_dim: int = 64
    norm_eps: float = 1e-5
    rope_theta: float = 10_000.0
    upsampling_ratios: Sequence[int] = (8, 6, 5, 4)


@dataclass(frozen=True)
class CodecConfig:
    decoder_config: DecoderConfig
    output_sample_rate: int
    encoder_config: EncoderConfig = EncoderConfig()


@dataclass(frozen=True)
class Sampling:
    """`do_sample` is not read: greedy decoding gives minutes of silence, so is never a default."""

    temperature: float = 0.9
    top_k: int = 50
    top_p: float = 1.0
    repetition_penalty: float = 1.05
    subtalker_temperature: float = 0.9
    subtalker_top_k: int = 50
    subtalker_top_p: float = 1.0


def load_config(folder: Path) -> Config:
    values = read_json(folder / CONFIG)
    if values.get("model_type") != "qwen3_tts" or "25hz" in str(values.get("tokenizer_type")):
        raise SetupError(f"{folder} is not a Qwen3-TTS 12Hz checkpoint")
    with reading(folder / CONFIG):
        return parse(Config, values)


def load_codec_config(folder: Path) -> CodecConfig:
    with reading(folder / CODEC_CONFIG):
        return parse(CodecConfig, read_json(folder / CODEC_CONFIG))


def load_sampling(folder: Path) -> Sampling:
    if not (folder / GENERATION).exists():
        return Sampling()
    return parse(Sampling, read_json(folder / GENERATION))


T = TypeVar("T")


def parse(kind: type[T], values: dict[str, Any]) -> T:
    """By hand, since this code must run where torch is the only package installed."""
    known = {}
    for field in fields(cast(Any, kind)):
        if (value := values.get(field.name)) is not None:
            is_nested = isinstance(field.type, type) and is_dataclass(field.type)
            known[field.name] = parse(cast(Any, field.type), value) if is_nested else value
    return kind(**known)
