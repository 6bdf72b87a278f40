"""Parts of Qwen3-TTS with random weights made in memory."""

import torch

from serve_app.gpu_check import random_weights
from serve_app.gpu_check.model import Model
from serve_app.gpu_check.shapes import codec_config, model_config
from serve_app.models.qwen3.codec.decoder import Codec
from serve_app.models.qwen3.config import Config, Sampling, parse
from serve_app.models.qwen3.predictor import FramePredictor
from serve_app.models.runtime.backbones.base import BackboneSpec
from serve_app.models.runtime.backbones.on_torch import TorchBackbone
from serve_app.models.runtime.weights import Weights


def random_predictor(shape, num_slots, device="cpu", dtype="float32", num_codes=16):
    config = model_config(shape)
    config["talker_config"]["num_code_groups"] = num_codes
    weights = _weights(random_weights.predictor_tensors(config["talker_config"]), device, dtype)
    return FramePredictor(parse(Config, config).talker_config, Sampling(), weights, num_slots)


def random_codec(shape, num_slots, device="cpu", dtype="float32"):
    sizes = random_weights.codec_tensors(codec_config(shape)["decoder_config"])
    return Codec(Model(shape).codec_config, _weights(sizes, device, dtype), num_slots)


def random_backbone(shape, device="cpu", dtype="float32"):
    return TorchBackbone(*backbone_parts(shape, device, dtype), capture=None)


def backbone_parts(shape, device="cpu", dtype="float32"):
    sizes = random_weights.transformer_tensors("any", model_config(shape)["talker_config"])
    spec = BackboneSpec(Model(shape).config.talker_config, "any", 4, 1280, 1284, 2048)
    return spec, _weights(sizes, device, dtype)


def _weights(sizes, device, dtype):
    if str(device) == "meta":
        tensors = {name: torch.empty(shape, device=device) for name, shape in sizes.items()}
    else:
        tensors = random_weights.draw_all(sizes)
    return Weights(tensors, torch.device(device), dtype, "random weights")
