"""The names and shapes of the tensors that `runtime.flow` reads, and random values for them."""

import math
import zlib

import numpy as np
import torch
from torch import Tensor

Shapes = dict[str, tuple[int, ...]]
_HEAD_DIM, _NUM_MELS, _SPECTRUM = 64, 80, 18
_LENGTH, _DIRECTION = (f"parametrizations.weight.original{i}" for i in (0, 1))


def layer(name: str, *shape: int) -> Shapes:
    """A product, a convolution or a norm, with its bias."""
    return {f"{name}.weight": shape, f"{name}.bias": shape[:1]}


def conformer_shapes(name: str, width: int, num_heads: int, num_layers: int) -> Shapes:
    shapes = layer(f"{name}.after_norm", width) | layer(f"{name}.up_layer.conv", width, width, 5)
    for i, taps in (1, 4), (2, 3):
        shapes |= layer(f"{name}.pre_lookahead_layer.conv{i}", width, width, taps)
    for rate, depth in ("", num_layers), ("up_", 4):
        shapes |= layer(f"{name}.{rate}embed.out.0", width, width)
        shapes |= layer(f"{name}.{rate}embed.out.1", width)
        for block in (f"{name}.{rate}encoders.{i}" for i in range(depth)):
            for part in "q", "k", "v", "out":
                shapes |= layer(f"{block}.self_attn.linear_{part}", width, width)
            shapes[f"{block}.self_attn.linear_pos.weight"] = width, width
            for part in "uv":
                shapes[f"{block}.self_attn.pos_bias_{part}"] = num_heads, width // num_heads
            shapes |= layer(f"{block}.feed_forward.w_1", 4 * width, width)
            shapes |= layer(f"{block}.feed_forward.w_2", width, 4 * width)
            shapes |= layer(f"{block}.norm_ff", width) | layer(f"{block}.norm_mha", width)
    return shapes


def unet_shapes(name: str, width: int, num_heads: int, num_middle: int, num_blocks: int) -> Shapes:
    def conv_block(block: str, num_inputs: int) -> Shapes:
        return layer(f"{block}.block.0", width, num_inputs, 3) | layer(f"{block}.block.2", width)

    wide, inner = 4 * width, num_heads * _HEAD_DIM
    shapes = layer(f"{name}.time_mlp.linear_1", wide, 4 * _NUM_MELS)
    shapes |= layer(f"{name}.time_mlp.linear_2", wide, wide)
    ends = {f"{name}.down_blocks.0": 4 * _NUM_MELS, f"{name}.up_blocks.0": 2 * width}
    middle = {f"{name}.mid_blocks.{i}": width for i in range(num_middle)}
    for stage, num_inputs in (ends | middle).items():
        shapes |= conv_block(f"{stage}.0.block1", num_inputs) | conv_block(
            f"{stage}.0.block2", width
        )
        shapes |= layer(f"{stage}.0.mlp.1", width, wide)
        shapes |= layer(f"{stage}.0.res_conv", width, num_inputs, 1)
        for block in (f"{stage}.1.{i}" for i in range(num_blocks)):
            shapes |= layer(f"{block}.norm1", width) | layer(f"{block}.norm3", width)
            shapes |= {f"{block}.attn1.to_{part}.weight": (inner, width) for part in "qkv"}
            shapes |= layer(f"{block}.attn1.to_out.0", width, inner)
            shapes |= layer(f"{block}.ff.net.0.proj", wide, width)
            shapes |= layer(f"{block}.ff.net.2", width, wide)
    for stage in ends:
        shapes |= layer(f"{stage}.2", width, width, 3)
    shapes |= conv_block(f"{name}.final_block", width)
    return shapes | layer(f"{name}.final_proj", _NUM_MELS, width, 1)


def vocoder_shapes(prefix: str, width: int, is_causal: bool = False) -> Shapes:
    def normed(name: str, *shape: int) -> Shapes:
        parts = {_LENGTH: (shape[0], 1, 1), _DIRECTION: shape, "bias": shape[:1]}
        return {f"{name}.{part}": size for part, size in parts.items()}

    def residual(name: str, channels: int, taps: int) -> Shapes:
        shapes: Shapes = {}
        for unit in (f"{half}.{i}" for half in (1, 2) for i in range(3)):
            shapes |= normed(f"{name}.convs{unit}", channels, channels, taps)
            shapes[f"{name}.activations{unit}.alpha"] = (channels,)
        return shapes

    shapes = layer("m_source.l_linear", 1, 9) | layer("f0_predictor.classifier", 1, width)
    shapes |= normed("f0_predictor.condnet.0", width, _NUM_MELS, 4 if is_causal else 3)
    for i in 2, 4, 6, 8:
        shapes |= normed(f"f0_predictor.condnet.{i}", width, width, 3)
    shapes |= normed("conv_pre", width, _NUM_MELS, 5 if is_causal else 7)
    for i, (up_taps, down_taps, source_taps) in enumerate([(16, 30, 7), (11, 6, 7), (7, 1, 11)]):
        channels = width >> i + 1
        sides = (channels, 2 * channels) if is_causal else (2 * channels, channels)
        shapes |= normed(f"ups.{i}", *sides, up_taps) | {f"ups.{i}.bias": (channels,)}
        shapes |= layer(f"source_downs.{i}", channels, _SPECTRUM, down_taps)
        shapes |= residual(f"source_resblocks.{i}", channels, source_taps)
        for j, taps in enumerate((3, 7, 11)):
            shapes |= residual(f"resblocks.{3 * i + j}", channels, taps)
    shapes |= normed("conv_post", _SPECTRUM, width >> 3, 7)
    return {prefix + name: shape for name, shape in shapes.items()}


def draw(name: str, shape: tuple[int, ...]) -> Tensor:
    """The same on any machine. Signals stay near unit size, and pitch near 100 Hz."""
    if name.endswith("num_batches_tracked"):
        return torch.tensor(0)
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    values = torch.from_numpy(rng.standard_normal(shape, np.float32))
    if name.endswith("f0_predictor.classifier.weight"):
        return values * (100 / math.sqrt(shape[1]))
    if name.endswith(_LENGTH):
        return (values / 10).exp() * (0.5 if "resblocks" in name else 1)
    if name.endswith("bias") or name.endswith("running_mean"):
        return values / 10
    if len(shape) == 1:  # A scale, a variance or a frequency.
        return (values / 10).exp()
    is_table = name.rpartition(".")[0].endswith(("emb", "embedding"))
    return values.div_(1 if is_table else math.sqrt(math.prod(shape[1:])))
