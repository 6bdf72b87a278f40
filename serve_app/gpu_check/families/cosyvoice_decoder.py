"""CosyVoice's decoder with random weights: the tensors of `flow.pt` and `hift.pt`, and a voice."""

import math
import zlib

import numpy as np
import torch
from torch import Tensor

from serve_app.gpu_check.families import flow_shapes as shared
from serve_app.gpu_check.families.flow_shapes import Shapes, layer
from serve_app.models.base import EngineOptions
from serve_app.models.cosyvoice.decoder.engine import FlowEngine, flow_dtype
from serve_app.models.cosyvoice.decoder.shape import (
    FLOW_WEIGHTS,
    MELS_PER_FRAME,
    NUM_MELS,
    NUM_TOKENS,
    SPEAKER_WIDTH,
    VOCODER_WEIGHTS,
)
from serve_app.models.runtime.device import claim_device
from serve_app.models.runtime.prompt_cache import Prompt
from serve_app.models.runtime.weights import Weights

_ESTIMATOR = "decoder.estimator"
_VOICE_FRAMES = 125


def load_decoder(version: int, is_tiny: bool, options: EngineOptions) -> FlowEngine:
    device = claim_device(options)
    flow = Weights(
        flow_tensors(version, is_tiny), device, flow_dtype(options, device), FLOW_WEIGHTS
    )
    vocoder = Weights(vocoder_tensors(version, is_tiny), device, "float32", VOCODER_WEIGHTS)
    return FlowEngine(version, flow, vocoder, options, random_reference(_VOICE_FRAMES))


def random_reference(num_frames: int, seed: int = 0) -> Prompt:
    rng = np.random.default_rng(seed)
    tokens = rng.integers(NUM_TOKENS, size=num_frames)
    mel = rng.standard_normal((MELS_PER_FRAME * num_frames, NUM_MELS), np.float32)
    speaker = rng.standard_normal(SPEAKER_WIDTH, np.float32)
    return tuple(map(torch.from_numpy, (tokens, mel, speaker)))


def flow_tensors(version: int, is_tiny: bool) -> dict[str, Tensor]:
    return {name: _draw(name, shape) for name, shape in flow_shapes(version, is_tiny).items()}


def vocoder_tensors(version: int, is_tiny: bool) -> dict[str, Tensor]:
    return {name: _draw(name, shape) for name, shape in vocoder_shapes(version, is_tiny).items()}


def _draw(name: str, shape: tuple[int, ...]) -> Tensor:
    """The same on any machine, and scaled so that every tensor matters."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    noise = torch.from_numpy(rng.standard_normal(shape, np.float32))
    if name.endswith("inv_freq"):
        return 10_000 ** (-torch.arange(shape[0]) / shape[0])
    if name.endswith("original0"):  # A kernel's length. The last keeps clear of the clamp.
        return (1 + 0.1 * noise) * (0.3 if "convs2" in name or "conv_post" in name else 1)
    if name.endswith(".alpha") or (name.endswith(".weight") and len(shape) == 1):
        return 1 + 0.2 * noise
    if name == "f0_predictor.classifier.bias":
        return 20 + noise  # Hertz: so low that some mels are unvoiced, and rounding adds up slowly.
    if len(shape) == 1:
        return 0.1 * noise
    if name == "input_embedding.weight":
        return noise
    gains = {"f0_predictor.classifier": 20, "spk_embed_affine_layer": 10, "m_source.l_linear": 3}
    return noise.mul_(gains.get(name.removesuffix(".weight"), 1) / math.sqrt(math.prod(shape[1:])))


def flow_shapes(version: int, is_tiny: bool) -> Shapes:
    if version == 3:
        width, inner = NUM_MELS, 32 if is_tiny else 1024
        shapes = layer("pre_lookahead_layer.conv1", inner, width, 4)
        shapes |= layer("pre_lookahead_layer.conv2", width, inner, 3)
        shapes |= _dit_shapes(_ESTIMATOR, *((32, 2, 2) if is_tiny else (1024, 16, 22)))
    else:
        width = 32 if is_tiny else 512
        shapes = shared.conformer_shapes("encoder", width, *((2, 1) if is_tiny else (8, 6)))
        shapes |= layer("encoder_proj", NUM_MELS, width)
        shapes |= shared.unet_shapes(_ESTIMATOR, *((32, 1, 1, 1) if is_tiny else (256, 8, 12, 4)))
    shapes["input_embedding.weight"] = NUM_TOKENS, width
    return shapes | layer("spk_embed_affine_layer", NUM_MELS, SPEAKER_WIDTH)


def vocoder_shapes(version: int, is_tiny: bool) -> Shapes:
    return shared.vocoder_shapes("", 16 if is_tiny else 512, is_causal=version == 3)


def _dit_shapes(name: str, width: int, num_heads: int, depth: int) -> Shapes:
    shapes: Shapes = {"rotary_embed.inv_freq": (width // num_heads // 2,)}
    shapes |= layer("time_embed.time_mlp.0", width, 256)
    shapes |= layer("time_embed.time_mlp.2", width, width)
    shapes |= layer("input_embed.proj", width, 4 * NUM_MELS)
    for index in (1, 2):
        shapes |= layer(f"input_embed.conv_pos_embed.conv{index}.0", width, width // 16, 31)
    for block in (f"transformer_blocks.{index}" for index in range(depth)):
        shapes |= layer(f"{block}.attn_norm.linear", 6 * width, width)
        for part in ("to_q", "to_k", "to_v", "to_out.0"):
            shapes |= layer(f"{block}.attn.{part}", width, width)
        shapes |= layer(f"{block}.ff.ff.0.0", 2 * width, width)
        shapes |= layer(f"{block}.ff.ff.2", width, 2 * width)
    shapes |= layer("norm_out.linear", 2 * width, width) | layer("proj_out", NUM_MELS, width)
    return {f"{name}.{part}": shape for part, shape in shapes.items()}
