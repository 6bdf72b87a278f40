"""Chatterbox-Turbo's tensors, and its engines on seeded random weights."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from serve_app.gpu_check.families.flow_shapes import (
    Shapes,
    conformer_shapes,
    draw,
    layer,
    unet_shapes,
    vocoder_shapes,
)
from serve_app.gpu_check.stand_ins import TokenPerWord
from serve_app.models.base import Engine, EngineOptions, ModelCard
from serve_app.models.chatterbox import lm
from serve_app.models.chatterbox.config import NUM_CODES, START, STOP, make_card
from serve_app.models.chatterbox.decoder.engine import DecoderEngine
from serve_app.models.chatterbox.voices import MAX_LM_FRAMES, FlowVoice, LmVoice
from serve_app.models.runtime.device import claim_device
from serve_app.models.runtime.weights import Weights

_TEXT_TOKENS, _POSITIONS = 50_276, 8196
_FLOW_VOICE_FRAMES = 250


@dataclass(frozen=True)
class Shape:
    lm_width: int
    lm_layers: int
    encoder: tuple[int, int, int]  # Width, heads and layers.
    estimator: tuple[int, int, int, int]  # Width, heads, middle stages and blocks in a stage.
    vocoder_width: int
    tokenizer: tuple[int, int]  # Width and layers.
    speaker: tuple[int, int, int]  # CAM++'s image channels, first width and growth.
    lstm_width: int
    num_frames: int  # About how many the random LM draws before it stops.


SHAPES = {
    "chatterbox": Shape(
        1024, 24, (512, 8, 6), (256, 8, 12, 4), 512, (1280, 6), (32, 128, 32), 256, 100
    ),
    "chatterbox-tiny": Shape(128, 2, (32, 2, 2), (16, 2, 1, 1), 16, (128, 2), (2, 8, 2), 16, 55),
}


def lm_shapes(shape: Shape) -> Shapes:
    width = shape.lm_width
    shapes = layer("cond_enc.spkr_enc", width, 256) | layer("speech_head", STOP + 1, width)
    shapes |= {
        f"{name}.weight": (_TEXT_TOKENS, width) for name in ("text_emb", "text_head", "tfmr.wte")
    }
    shapes |= {"speech_emb.weight": (STOP + 1, width), "tfmr.wpe.weight": (_POSITIONS, width)}
    products = {
        "attn.c_attn": (1, 3),
        "attn.c_proj": (1, 1),
        "mlp.c_fc": (1, 4),
        "mlp.c_proj": (4, 1),
    }
    for block in (f"tfmr.h.{i}" for i in range(shape.lm_layers)):
        shapes |= layer(f"{block}.ln_1", width) | layer(f"{block}.ln_2", width)
        for name, (inputs, outputs) in products.items():
            shapes[f"{block}.{name}.weight"] = inputs * width, outputs * width
            shapes[f"{block}.{name}.bias"] = (outputs * width,)
    return shapes | layer("tfmr.ln_f", width)


def decoder_shapes(shape: Shape) -> Shapes:
    width, time_width = shape.encoder[0], 4 * shape.estimator[0]
    shapes = layer("flow.spk_embed_affine_layer", 80, 192) | layer("flow.encoder_proj", 80, width)
    shapes["flow.input_embedding.weight"] = NUM_CODES, width
    shapes["flow.decoder.estimator.time_embed_mixer.weight"] = time_width, 2 * time_width
    shapes |= conformer_shapes("flow.encoder", *shape.encoder)
    shapes |= unet_shapes("flow.decoder.estimator", *shape.estimator)
    return shapes | vocoder_shapes("mel2wav.", shape.vocoder_width)


def cloning_shapes(shape: Shape) -> Shapes:
    """The rest of the decoder's file."""
    parts = {
        "tokenizer": _tokenizer(*shape.tokenizer),
        "speaker_encoder": _campplus(*shape.speaker),
    }
    return {f"{top}.{name}": size for top, part in parts.items() for name, size in part.items()}


def voice_encoder_shapes(shape: Shape) -> Shapes:
    width = shape.lstm_width
    shapes = layer("proj", 256, width) | {"similarity_weight": (1,), "similarity_bias": (1,)}
    for i in range(3):
        for side, inputs in ("ih", width if i else 40), ("hh", width):
            shapes[f"lstm.weight_{side}_l{i}"] = 4 * width, inputs
            shapes[f"lstm.bias_{side}_l{i}"] = (4 * width,)
    return shapes


def random_tensors(shapes: Shapes) -> dict[str, Tensor]:
    return {name: draw(name, size) for name, size in shapes.items()}


def random_lm(shape: Shape) -> dict[str, Tensor]:
    """Without the two tables that inference leaves unused."""
    shapes = lm_shapes(shape)
    del shapes["text_head.weight"], shapes["tfmr.wte.weight"]
    tensors = random_tensors(shapes)
    for name, tensor in tensors.items():
        # A deep stack must not drown its input.
        if ".c_proj." in name:
            tensor *= math.sqrt(2 / shape.lm_layers)
    _steer_to_a_stop(tensors, shape.num_frames)
    return tensors


def random_voice(num_lm_frames: int = MAX_LM_FRAMES) -> tuple[LmVoice, FlowVoice]:
    tokens = torch.arange(MAX_LM_FRAMES) ** 2 % NUM_CODES
    mel = draw("voice_emb.mel", (2 * _FLOW_VOICE_FRAMES, 80))
    lm_speaker, flow_speaker = (draw("voice_emb.speaker", (1, size))[0] for size in (256, 192))
    flow_voice = FlowVoice(flow_speaker, tokens[:_FLOW_VOICE_FRAMES], mel)
    return LmVoice(lm_speaker, tokens[:num_lm_frames]), flow_voice


def card(shape: str) -> ModelCard:
    return make_card(shape, frozenset())


def load_lm(shape: str, options: EngineOptions) -> Engine[Any]:
    weights = Weights(random_lm(SHAPES[shape]), claim_device(options), options.dtype, shape)
    return lm.build(weights, TokenPerWord(), random_voice()[0], options)


def load_decoder(shape: str, options: EngineOptions) -> Engine[Any]:
    tensors = random_tensors(decoder_shapes(SHAPES[shape]))
    weights = Weights(tensors, claim_device(options), options.dtype, shape)
    return DecoderEngine(weights, random_voice()[1].trimmed(), options)


def _steer_to_a_stop(tensors: dict[str, Tensor], num_frames: int) -> None:
    """Lays the tokens along an arc, from the start to the stop, and has each favour those ahead.

    Four channels, which no layer writes, carry a token's angle. The rest pick among near tokens.
    """
    arc, pull = 1.5 * math.pi, 300
    angles = torch.linspace(0, arc, STOP + 1)
    angles[START] = 0

    def on_circle(angles: Tensor) -> Tensor:
        return torch.stack([angles.cos(), angles.sin(), -angles.cos(), -angles.sin()], 1)

    for name, tensor in tensors.items():
        if ".c_proj." in name or name in ("tfmr.wpe.weight", "tfmr.ln_f.bias"):
            tensor[..., :4] = 0
    tensors["tfmr.ln_f.weight"][:4] = 1
    tensors["speech_emb.weight"][:, :4] = on_circle(angles + arc / num_frames)
    tensors["speech_head.weight"] *= 3  # As in speech, a few tokens have most of the chance.
    tensors["speech_head.weight"][:, :4] = pull * on_circle(angles)
    tensors["speech_head.bias"][START:] += torch.tensor([8, 14])


def _tokenizer(width: int, num_layers: int) -> Shapes:
    shapes = layer("encoder.conv1", width, 128, 3) | layer("encoder.conv2", width, width, 3)
    for block in (f"encoder.blocks.{i}" for i in range(num_layers)):
        for part in "query", "value", "out":
            shapes |= layer(f"{block}.attn.{part}", width, width)
        shapes[f"{block}.attn.key.weight"] = width, width
        shapes[f"{block}.attn.fsmn_block.weight"] = width, 1, 31
        shapes |= layer(f"{block}.attn_ln", width) | layer(f"{block}.mlp_ln", width)
        shapes |= layer(f"{block}.mlp.0", 4 * width, width) | layer(
            f"{block}.mlp.2", width, 4 * width
        )
    shapes |= layer("quantizer._codebook.project_down", 8, width)
    return shapes | {"_mel_filters": (128, 201), "window": (400,)}


def _campplus(planes: int, width: int, growth: int) -> Shapes:
    shapes: Shapes = {}

    def norm(name: str, size: int, is_affine: bool = True) -> None:
        shapes.update({f"{name}.running_{part}": (size,) for part in ("mean", "var")})
        shapes.update(
            {f"{name}.num_batches_tracked": ()} | (layer(name, size) if is_affine else {})
        )

    def image(conv: str, its_norm: str, inputs: int = planes, taps: int = 3) -> None:
        shapes[f"head.{conv}.weight"] = planes, inputs, taps, taps
        norm(f"head.{its_norm}", planes)

    image("conv1", "bn1", inputs=1)
    image("conv2", "bn2")
    for stage in "layer1", "layer2":
        image(f"{stage}.0.shortcut.0", f"{stage}.0.shortcut.1", taps=1)
        for block, i in (0, 1), (0, 2), (1, 1), (1, 2):
            image(f"{stage}.{block}.conv{i}", f"{stage}.{block}.bn{i}")
    shapes["xvector.tdnn.linear.weight"] = width, 10 * planes, 5
    norm("xvector.tdnn.nonlinear.batchnorm", width)
    for number, depth in enumerate((12, 24, 16), 1):
        for name in (f"xvector.block{number}.tdnnd{i + 1}" for i in range(depth)):
            norm(f"{name}.nonlinear1.batchnorm", width)
            norm(f"{name}.nonlinear2.batchnorm", 4 * growth)
            shapes[f"{name}.linear1.weight"] = 4 * growth, width, 1
            shapes[f"{name}.cam_layer.linear_local.weight"] = growth, 4 * growth, 3
            shapes |= layer(f"{name}.cam_layer.linear1", 2 * growth, 4 * growth, 1)
            shapes |= layer(f"{name}.cam_layer.linear2", growth, 2 * growth, 1)
            width += growth
        norm(f"xvector.transit{number}.nonlinear.batchnorm", width)
        shapes[f"xvector.transit{number}.linear.weight"] = width // 2, width, 1
        width //= 2
    norm("xvector.out_nonlinear.batchnorm", width)
    norm("xvector.dense.nonlinear.batchnorm", 192, is_affine=False)
    return shapes | {"xvector.dense.linear.weight": (192, 2 * width, 1)}
