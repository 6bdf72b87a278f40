"""A checkpoint's file names, and what we use of its config.json."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from serve_app.errors import SetupError
from serve_app.models.files import read_json, reading
from serve_app.models.runtime.shape import TransformerConfig

CONFIG, WEIGHTS = "config.json", "model.safetensors"
MODEL_TYPE = "vibevoice_streaming"
SAMPLE_RATE = 24_000
FRAME_DTYPE = np.dtype("<f4")  # Unrounded, since a resumed LM reads its frames again.
DECODER_STEP_FRAMES = (1, 2, 3, 6)  # Each has graphs of its own.
DECODER_KERNEL = 7

# The makers' code has other modes too, which no published checkpoint uses.
_ONLY_MODES: dict[str, dict[str, object]] = {
    "decoder_config": {"model_type": "qwen2", "hidden_act": "silu", "rope_scaling": None},
    "diffusion_head_config": {"prediction_type": "v_prediction", "ddpm_beta_schedule": "cosine"},
    "acoustic_tokenizer_config": {"causal": True, "channels": 1, "layernorm": "RMSNorm"},
}


@dataclass(frozen=True)
class HeadConfig:
    num_layers: int
    eps: float
    num_noise_levels: int


@dataclass(frozen=True)
class DecoderConfig:
    latent_size: int
    ratios: tuple[int, ...]
    depths: tuple[int, ...]  # The blocks before the first upsampling, and after each.
    eps: float

    @property
    def samples_per_frame(self) -> int:
        return math.prod(self.ratios)

    @property
    def context_frames(self) -> int:
        """How many frames before its own a sample depends on."""
        tail = reach = DECODER_KERNEL - 1
        for ratio, depth in zip(self.ratios[::-1], self.depths[:0:-1], strict=True):
            reach = math.ceil((reach + depth * tail) / ratio) + 1
        return reach + (self.depths[0] + 1) * tail


@dataclass(frozen=True)
class Config:
    lower: TransformerConfig  # It reads text alone.
    upper: TransformerConfig  # It reads the lower stack's output, and the speech.
    head: HeadConfig
    decoder: DecoderConfig


def load_config(folder: Path) -> Config:
    path = folder / CONFIG
    values = read_json(path)
    if values.get("model_type") != MODEL_TYPE:
        raise SetupError(f"{path} is not VibeVoice-Realtime's; no other VibeVoice is supported")
    with reading(path):
        for part, modes in _ONLY_MODES.items():
            for key, mode in modes.items():
                if values[part].get(key, mode) != mode:
                    raise SetupError(f"{path} sets {part}.{key} to a value that is not supported")
        return parse_config(values)


def parse_config(values: dict[str, Any]) -> Config:
    lm, head = values["decoder_config"], values["diffusion_head_config"]
    own, num_upper = values["acoustic_tokenizer_config"], values["tts_backbone_num_hidden_layers"]
    upper = TransformerConfig(
        hidden_size=lm["hidden_size"],
        intermediate_size=lm["intermediate_size"],
        num_hidden_layers=num_upper,
        num_attention_heads=lm["num_attention_heads"],
        num_key_value_heads=lm["num_key_value_heads"],
        head_dim=lm["hidden_size"] // lm["num_attention_heads"],
        rms_norm_eps=lm["rms_norm_eps"],
        rope_theta=lm["rope_theta"],
    )
    ratios = tuple(own.get("decoder_ratios") or own["encoder_ratios"])
    depths = own.get("decoder_depths")
    depths = depths.split("-") if depths else own["encoder_depths"].split("-")[::-1]
    if len(depths) != len(ratios) + 1:
        raise ValueError("its decoder's depths do not match its ratios")
    return Config(
        replace(upper, num_hidden_layers=lm["num_hidden_layers"] - num_upper),
        upper,
        HeadConfig(head["head_layers"], head["rms_norm_eps"], head["ddpm_num_steps"]),
        DecoderConfig(own["vae_dim"], ratios, tuple(map(int, depths)), own["layernorm_eps"]),
    )
