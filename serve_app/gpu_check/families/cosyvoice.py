"""CosyVoice 3 and 2 with random weights. The decoder's tensors are in cosyvoice_decoder.py."""

import math
import zlib
from typing import Any

import numpy as np
import torch
from torch import Tensor

from serve_app.gpu_check.families import cosyvoice_decoder
from serve_app.gpu_check.stand_ins import TokenPerWord
from serve_app.models.base import Engine, EngineOptions, ModelCard, StreamSpec
from serve_app.models.cosyvoice.config import VERSIONS, Version
from serve_app.models.cosyvoice.decoder.shape import NUM_TOKENS
from serve_app.models.cosyvoice.family import card_of
from serve_app.models.cosyvoice.lm.engine import QWEN, build_lm
from serve_app.models.runtime.device import claim_device
from serve_app.models.runtime.lm.token_stream import TokenStream
from serve_app.models.runtime.shape import TransformerConfig
from serve_app.models.runtime.weights import Weights

SHAPES = ("cosyvoice3", "cosyvoice2", "cosyvoice3-tiny", "cosyvoice2-tiny")
_REAL = TransformerConfig(896, 4864, 24, 14, 2, 64, 1e-6, 1e6)
_TINY = TransformerConfig(128, 96, 2, 2, 1, 64, 1e-6, 1e6)
_ADDED_TOKENS = 293  # Rows of the text's table after its vocabulary.
_CLIP_TOKENS, _CLIP_FRAMES = 18, 125  # 5 s.
_LOGIT_SPREAD = 4  # So that a few tokens hold most of the chance, as in a trained model.


def version_of(shape: str) -> Version:
    return VERSIONS[int(shape.removeprefix("cosyvoice")[0])]


def is_tiny(shape: str) -> bool:
    return shape.endswith("-tiny")


def qwen_config(shape: str) -> TransformerConfig:
    return _TINY if is_tiny(shape) else _REAL


def num_text_tokens(shape: str) -> int:
    return 50_257 if is_tiny(shape) else 151_643  # GPT-2's vocabulary, or Qwen's.


def lm_shapes(shape: str) -> dict[str, tuple[int, ...]]:
    version, config = version_of(shape), qwen_config(shape)
    width, inner = config.hidden_size, config.intermediate_size
    keys = config.num_key_value_heads * config.head_dim
    text, speech = (num_text_tokens(shape) + _ADDED_TOKENS, width), version.num_speech_rows
    layer: dict[str, tuple[int, ...]] = {
        "input_layernorm.weight": (width,),
        "post_attention_layernorm.weight": (width,),
        "self_attn.o_proj.weight": (width, width),
        "mlp.gate_proj.weight": (inner, width),
        "mlp.up_proj.weight": (inner, width),
        "mlp.down_proj.weight": (width, inner),
    }
    for part, size in {"q": width, "k": keys, "v": keys}.items():
        layer[f"self_attn.{part}_proj.weight"] = size, width
        layer[f"self_attn.{part}_proj.bias"] = (size,)
    shapes: dict[str, tuple[int, ...]] = {
        f"{QWEN}.embed_tokens.weight": text,
        f"{QWEN}.norm.weight": (width,),
        "llm.model.lm_head.weight": text,
        "speech_embedding.weight": (speech, width),
        "llm_decoder.weight": (speech, width),
    }
    if version.number == 2:
        shapes |= {"llm_embedding.weight": (2, width), "llm_decoder.bias": (speech,)}
    for index in range(config.num_hidden_layers):
        shapes |= {f"{QWEN}.layers.{index}.{name}": size for name, size in layer.items()}
    return shapes


def lm_tensors(shape: str) -> dict[str, Tensor]:
    tensors = {n: _draw(n, size) for n, size in lm_shapes(shape).items() if "lm_head" not in n}
    return tensors | {"llm.model.lm_head.weight": tensors[f"{QWEN}.embed_tokens.weight"]}


def card(shape: str) -> ModelCard:
    return card_of(version_of(shape), shape)


def load_lm(shape: str, options: EngineOptions) -> Engine[Any]:
    weights = Weights(lm_tensors(shape), claim_device(options), options.dtype, "random weights")
    version, config = version_of(shape), qwen_config(shape)
    engine = build_lm(version, config, TokenPerWord(), num_text_tokens(shape), weights, options)
    rng, new_stream = np.random.default_rng(0), engine.new_stream
    voice = tuple(
        torch.from_numpy(rng.integers(NUM_TOKENS, size=n)) for n in (_CLIP_TOKENS, _CLIP_FRAMES)
    )

    def with_voice(spec: StreamSpec) -> TokenStream:
        stream = new_stream(spec)
        stream.voice = voice
        return stream

    engine.new_stream = with_voice
    return engine


def load_decoder(shape: str, options: EngineOptions) -> Engine[Any]:
    return cosyvoice_decoder.load_decoder(version_of(shape).number, is_tiny(shape), options)


def _draw(name: str, size: tuple[int, ...]) -> Tensor:
    """Evenly distributed with a variance of 1, which is quick to draw, and then scaled."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    noise = torch.from_numpy(rng.random(size, np.float32)).sub_(0.5).mul_(math.sqrt(12))
    if name.endswith("norm.weight"):
        return 1 + 0.2 * noise
    if name.endswith("bias"):
        return 0.3 * noise
    if "embed" in name:
        return noise
    return noise.mul_((_LOGIT_SPREAD if "llm_decoder" in name else 1) / math.sqrt(size[1]))
