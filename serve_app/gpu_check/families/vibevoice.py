"""VibeVoice-Realtime with random weights, at its real shape and at a tiny one."""

import math
import zlib
from typing import Any

import numpy as np
import torch
from torch import Tensor

from serve_app.gpu_check.stand_ins import TokenPerWord
from serve_app.models.base import Engine, EngineOptions, ModelCard
from serve_app.models.runtime.shape import TransformerConfig
from serve_app.models.runtime.weights import Weights
from serve_app.models.vibevoice import parts
from serve_app.models.vibevoice.card import card_for
from serve_app.models.vibevoice.config import DECODER_KERNEL, MODEL_TYPE, Config, parse_config
from serve_app.models.vibevoice.decoder_engine import DecoderEngine
from serve_app.models.vibevoice.lm_engine import LmEngine
from serve_app.models.vibevoice.voice import Floats, Voice

Json = dict[str, Any]
Sizes = dict[str, tuple[int, ...]]  # By tensor name.

VOICE = "en-Random_woman"
_VOICE_POSITIONS = 64, 200  # In each stack, as the published voices have.
_LATENT_SIZE, _LEVEL_WAVES, _HEAD_RATIO = 64, 256, 3
_CONSTANTS = {
    parts.LATENT_SCALE: 0.2334,
    parts.LATENT_BIAS: -0.0703,
    f"{parts.STOP}.fc2.bias": -100,  # It never ends by itself, so that steps can be timed.
}


def _config(lm: Json, num_upper: int, num_head_layers: int, filters: int, depths: str) -> Json:
    return {
        "model_type": MODEL_TYPE,
        "tts_backbone_num_hidden_layers": num_upper,
        "decoder_config": lm
        | {"model_type": "qwen2", "num_key_value_heads": 2, "max_position_embeddings": 8192}
        | {"rms_norm_eps": 1e-6, "rope_theta": 1e6},
        "diffusion_head_config": {
            "hidden_size": lm["hidden_size"],
            "head_layers": num_head_layers,
            "head_ffn_ratio": _HEAD_RATIO,
            "rms_norm_eps": 1e-5,
            "ddpm_num_steps": 1000,
        },
        "acoustic_tokenizer_config": {
            "vae_dim": _LATENT_SIZE,
            "encoder_n_filters": filters,
            "decoder_n_filters": filters,
            "encoder_ratios": [8, 5, 5, 4, 2, 2],
            "encoder_depths": depths,
            "decoder_depths": None,
            "layernorm_eps": 1e-5,
        },
    }


def _lm(width: int, inner: int, num_layers: int, num_heads: int, num_tokens: int) -> Json:
    return {
        "hidden_size": width,
        "intermediate_size": inner,
        "num_hidden_layers": num_layers,
        "num_attention_heads": num_heads,
        "vocab_size": num_tokens,
    }


# Each is a config.json.
SHAPES = {
    "vibevoice": _config(_lm(896, 4864, 24, 14, 151_936), 20, 4, 32, "3-3-3-3-3-3-8"),
    "vibevoice-tiny": _config(_lm(64, 96, 3, 4, 50_304), 2, 2, 4, "1-1-1-1-1-1-2"),
}


def card(shape: str) -> ModelCard:
    return card_for(shape, parse_config(SHAPES[shape]), [VOICE])


def load_lm(shape: str, options: EngineOptions) -> Engine[Any]:
    config, weights = parse_config(SHAPES[shape]), _weights(shape, parts.NOT_THE_LMS, options)
    return LmEngine(config, TokenPerWord(), {VOICE: draw_voice(config, VOICE)}, weights, options)


def load_decoder(shape: str, options: EngineOptions) -> Engine[Any]:
    weights = _weights(shape, parts.NOT_THE_DECODERS, options)
    return DecoderEngine(parse_config(SHAPES[shape]).decoder, weights, options)


def _weights(shape: str, left_out: tuple[str, ...], options: EngineOptions) -> Weights:
    sizes = tensor_sizes(shape).items()
    tensors = {name: draw(name, size) for name, size in sizes if not name.startswith(left_out)}
    return Weights(tensors, *parts.placement(options), "random weights")


def draw(name: str, size: tuple[int, ...]) -> Tensor:
    """In bfloat16, as published, and scaled so that every tensor matters."""
    if name in _CONSTANTS:
        return torch.full(size, _CONSTANTS[name], dtype=torch.bfloat16)
    mean, spread = 0.0, 1 / math.sqrt(math.prod(size[1:]))
    if name.endswith("norm.weight"):
        mean, spread = 1, 0.2
    elif name.endswith("gamma"):
        mean, spread = 0.4, 0.1
    elif name.endswith("bias"):
        spread = 0.5 if "self_attn" in name else 0.05
    elif "embed_tokens" in name or name.startswith(parts.INPUT_TYPES):
        spread = 1
    elif "convtr" in name:
        spread = 1 / math.sqrt(2 * size[0])
    elif name.startswith(f"{parts.DECODER}.head"):
        spread *= 0.02  # It keeps the samples clear of full scale.
    return torch.from_numpy(_normal(name, size)).mul_(spread).add_(mean).bfloat16()


def draw_voice(config: Config, name: str) -> Voice:
    def cache(part: str, stack: TransformerConfig, length: int) -> Floats:
        size = stack.num_hidden_layers, 2, length, stack.num_key_value_heads, stack.head_dim
        return _normal(f"{name}.{part}", size)

    return Voice(
        cache("lower", config.lower, _VOICE_POSITIONS[0]),
        cache("upper", config.upper, _VOICE_POSITIONS[1]),
        cache("unguided", config.upper, 1),
        _normal(name, (config.upper.hidden_size,)),
    )


def _normal(name: str, size: tuple[int, ...]) -> Floats:
    return np.random.default_rng(zlib.crc32(name.encode())).standard_normal(size, np.float32)


def tensor_sizes(shape: str) -> Sizes:
    values = SHAPES[shape]
    config, num_tokens = parse_config(values), values["decoder_config"]["vocab_size"]
    width = config.upper.hidden_size
    return {
        **_stack(parts.LOWER, config.lower, num_tokens),
        **_stack(parts.UPPER, config.upper, num_tokens),
        f"{parts.UPPER}.norm.weight": (width,),
        f"{parts.INPUT_TYPES}.weight": (2, width),
        **_with_bias(f"{parts.CONNECTOR}.fc1", width, _LATENT_SIZE),
        f"{parts.CONNECTOR}.norm.weight": (width,),
        **_with_bias(f"{parts.CONNECTOR}.fc2", width, width),
        **_with_bias(f"{parts.STOP}.fc1", width, width),
        **_with_bias(f"{parts.STOP}.fc2", 1, width),
        **_head(width, config.head.num_layers),
        **_decoder(config, values["acoustic_tokenizer_config"]["decoder_n_filters"]),
        parts.LATENT_SCALE: (),
        parts.LATENT_BIAS: (),
    }


def _stack(name: str, config: TransformerConfig, num_tokens: int) -> Sizes:
    width, keys = config.hidden_size, config.num_key_value_heads * config.head_dim
    layer = {
        "input_layernorm.weight": (width,),
        "post_attention_layernorm.weight": (width,),
        **_with_bias("self_attn.q_proj", width, width),
        **_with_bias("self_attn.k_proj", keys, width),
        **_with_bias("self_attn.v_proj", keys, width),
        "self_attn.o_proj.weight": (width, width),
        **_gated("mlp", width, config.intermediate_size),
    }
    sizes: Sizes = {f"{name}.embed_tokens.weight": (num_tokens, width)}
    return sizes | _repeated(f"{name}.layers", layer, config.num_hidden_layers)


def _head(width: int, num_layers: int) -> Sizes:
    layer = _gated("ffn", width, _HEAD_RATIO * width)
    layer |= {"norm.weight": (width,), "adaLN_modulation.1.weight": (3 * width, width)}
    sizes = _repeated("layers", layer, num_layers) | {
        "noisy_images_proj.weight": (width, _LATENT_SIZE),
        "cond_proj.weight": (width, width),
        "t_embedder.mlp.0.weight": (width, _LEVEL_WAVES),
        "t_embedder.mlp.2.weight": (width, width),
        "final_layer.adaLN_modulation.1.weight": (2 * width, width),
        "final_layer.linear.weight": (_LATENT_SIZE, width),
    }
    return {f"{parts.HEAD}.{name}": size for name, size in sizes.items()}


def _decoder(config: Config, filters: int) -> Sizes:
    ratios = config.decoder.ratios
    width = filters * 2 ** len(ratios)
    sizes = _with_bias("upsample_layers.0.0.conv.conv", width, _LATENT_SIZE, DECODER_KERNEL)
    for stage, depth in enumerate(config.decoder.depths):
        if stage:
            width, name = width // 2, f"upsample_layers.{stage}.0.convtr.convtr"
            sizes[f"{name}.weight"] = (2 * width, width, 2 * ratios[stage - 1])
            sizes[f"{name}.bias"] = (width,)
        block = {
            **dict.fromkeys(("gamma", "ffn_gamma", "norm.weight", "ffn_norm.weight"), (width,)),
            **_with_bias("mixer.conv.conv.conv", width, 1, DECODER_KERNEL),
            **_with_bias("ffn.linear1", 4 * width, width),
            **_with_bias("ffn.linear2", width, 4 * width),
        }
        sizes |= _repeated(f"stages.{stage}", block, depth)
    sizes |= _with_bias("head.conv.conv", 1, width, DECODER_KERNEL)
    return {f"{parts.DECODER}.{name}": size for name, size in sizes.items()}


def _repeated(name: str, sizes: Sizes, count: int) -> Sizes:
    return {f"{name}.{index}.{part}": sizes[part] for index in range(count) for part in sizes}


def _gated(name: str, width: int, inner: int) -> Sizes:
    sizes = {"gate": (inner, width), "up": (inner, width), "down": (width, inner)}
    return {f"{name}.{part}_proj.weight": size for part, size in sizes.items()}


def _with_bias(name: str, *size: int) -> Sizes:
    return {f"{name}.weight": size, f"{name}.bias": size[:1]}
