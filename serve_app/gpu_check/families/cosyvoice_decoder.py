"""CosyVoice's decoder with random weights: the tensors of `flow.pt` and `hift.pt`, and a voice."""

import math
import zlib

import numpy as np
import torch
from torch import Tensor

from serve_app.gpu_check.random_weights import Sizes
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

_HEAD_DIM = 64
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
        return 20 + noise  # Hertz, which the mel moves enough to leave some of it unvoiced.
    if len(shape) == 1:
        return 0.1 * noise
    if name == "input_embedding.weight":
        return noise
    gains = {"f0_predictor.classifier": 20, "spk_embed_affine_layer": 10, "m_source.l_linear": 3}
    return noise.mul_(gains.get(name.removesuffix(".weight"), 1) / math.sqrt(math.prod(shape[1:])))


def flow_shapes(version: int, is_tiny: bool) -> Sizes:
    if version == 3:
        width = NUM_MELS
        shapes = _lookahead("pre_lookahead_layer", width, 32 if is_tiny else 1024)
        estimator = _dit(*((32, 2, 2) if is_tiny else (1024, 16, 22)))
    else:
        width = 32 if is_tiny else 512
        shapes = _under("encoder", _conformer(width, *((2, 1, 1) if is_tiny else (8, 6, 4))))
        shapes |= _layer("encoder_proj", NUM_MELS, width)
        estimator = _unet(*((32, 1, 1, 1) if is_tiny else (256, 8, 4, 12)))
    shapes |= {"input_embedding.weight": (NUM_TOKENS, width)}
    shapes |= _layer("spk_embed_affine_layer", NUM_MELS, SPEAKER_WIDTH)
    return shapes | _under("decoder.estimator", estimator)


def _dit(width: int, num_heads: int, depth: int) -> Sizes:
    block = _layer("attn_norm.linear", 6 * width, width)
    for part in ("to_q", "to_k", "to_v", "to_out.0"):
        block |= _layer(f"attn.{part}", width, width)
    block |= _layer("ff.ff.0.0", 2 * width, width) | _layer("ff.ff.2", width, 2 * width)
    shapes: Sizes = {"rotary_embed.inv_freq": (width // num_heads // 2,)}
    shapes |= _layer("time_embed.time_mlp.0", width, 256)
    shapes |= _layer("time_embed.time_mlp.2", width, width)
    shapes |= _layer("input_embed.proj", width, 4 * NUM_MELS)
    for index in (1, 2):
        shapes |= _layer(f"input_embed.conv_pos_embed.conv{index}.0", width, width // 16, 31)
    for index in range(depth):
        shapes |= _under(f"transformer_blocks.{index}", block)
    return (
        shapes | _layer("norm_out.linear", 2 * width, width) | _layer("proj_out", NUM_MELS, width)
    )


def _lookahead(name: str, width: int, inner: int) -> Sizes:
    return _layer(f"{name}.conv1", inner, width, 4) | _layer(f"{name}.conv2", width, inner, 3)


def _conformer(width: int, num_heads: int, num_slow: int, num_fast: int) -> Sizes:
    block: Sizes = {f"self_attn.pos_bias_{part}": (num_heads, width // num_heads) for part in "uv"}
    block["self_attn.linear_pos.weight"] = (width, width)
    for part in ("q", "k", "v", "out"):
        block |= _layer(f"self_attn.linear_{part}", width, width)
    block |= _layer("feed_forward.w_1", 4 * width, width) | _layer("norm_ff", width)
    block |= _layer("feed_forward.w_2", width, 4 * width) | _layer("norm_mha", width)
    shapes = _lookahead("pre_lookahead_layer", width, width) | _layer("after_norm", width)
    shapes |= _layer("up_layer.conv", width, width, 5)
    for rate, depth in (("", num_slow), ("up_", num_fast)):
        shapes |= _layer(f"{rate}embed.out.0", width, width) | _layer(f"{rate}embed.out.1", width)
        for index in range(depth):
            shapes |= _under(f"{rate}encoders.{index}", block)
    return shapes


def _unet(width: int, num_heads: int, num_blocks: int, num_middle: int) -> Sizes:
    def conv_block(name: str, inputs: int) -> Sizes:
        return _layer(f"{name}.block.0", width, inputs, 3) | _layer(f"{name}.block.2", width)

    block: Sizes = {f"attn1.to_{part}.weight": (num_heads * _HEAD_DIM, width) for part in "qkv"}
    block |= _layer("attn1.to_out.0", width, num_heads * _HEAD_DIM)
    block |= _layer("ff.net.0.proj", 4 * width, width) | _layer("ff.net.2", width, 4 * width)
    block |= _layer("norm1", width) | _layer("norm3", width)
    stages = {"down_blocks.0": 4 * NUM_MELS, "up_blocks.0": 2 * width}
    shapes = _layer("time_mlp.linear_1", 4 * width, 4 * NUM_MELS)
    shapes |= _layer("time_mlp.linear_2", 4 * width, 4 * width)
    for name in stages:
        shapes |= _layer(f"{name}.2", width, width, 3)
    for name, inputs in (stages | {f"mid_blocks.{i}": width for i in range(num_middle)}).items():
        shapes |= conv_block(f"{name}.0.block1", inputs) | conv_block(f"{name}.0.block2", width)
        shapes |= _layer(f"{name}.0.mlp.1", width, 4 * width)
        shapes |= _layer(f"{name}.0.res_conv", width, inputs, 1)
        for index in range(num_blocks):
            shapes |= _under(f"{name}.1.{index}", block)
    return shapes | conv_block("final_block", width) | _layer("final_proj", NUM_MELS, width, 1)


def vocoder_shapes(version: int, is_tiny: bool) -> Sizes:
    width, is_causal = 16 if is_tiny else 512, version == 3
    shapes = _layer("m_source.l_linear", 1, 9) | _layer("f0_predictor.classifier", 1, width)
    shapes |= _normed("f0_predictor.condnet.0", width, NUM_MELS, 4 if is_causal else 3)
    for index in range(2, 10, 2):
        shapes |= _normed(f"f0_predictor.condnet.{index}", width, width, 3)
    shapes |= _normed("conv_pre", width, NUM_MELS, 5 if is_causal else 7)
    for index, (up, down, source) in enumerate([(16, 30, 7), (11, 6, 7), (7, 1, 11)]):
        width //= 2
        sides = (width, 2 * width) if is_causal else (2 * width, width)  # Else it is transposed.
        shapes |= _normed(f"ups.{index}", *sides, up) | {f"ups.{index}.bias": (width,)}
        shapes |= _layer(f"source_downs.{index}", width, 18, down)
        shapes |= _residual(f"source_resblocks.{index}", width, source)
        for block, taps in enumerate((3, 7, 11), 3 * index):
            shapes |= _residual(f"resblocks.{block}", width, taps)
    return shapes | _normed("conv_post", 18, width, 7)


def _residual(name: str, width: int, taps: int) -> Sizes:
    shapes: Sizes = {}
    for unit in (f"{half}.{index}" for half in (1, 2) for index in range(3)):
        shapes |= _normed(f"{name}.convs{unit}", width, width, taps)
        shapes[f"{name}.activations{unit}.alpha"] = (width,)
    return shapes


def _normed(name: str, *shape: int) -> Sizes:
    weight = f"{name}.parametrizations.weight.original"
    return {f"{weight}0": (shape[0], 1, 1), f"{weight}1": shape, f"{name}.bias": shape[:1]}


def _layer(name: str, *shape: int) -> Sizes:
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def _under(prefix: str, shapes: Sizes) -> Sizes:
    return {f"{prefix}.{name}": shape for name, shape in shapes.items()}
