"""Qwen3-TTS under test: a checkpoint's folder, or a shape with random weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from serve_app.gpu_check import random_weights, shapes
from serve_app.gpu_check.stand_ins import TokenPerWord
from serve_app.models.base import Engine, EngineOptions, ModelCard
from serve_app.models.qwen3 import config as files
from serve_app.models.qwen3.codec.engine import CodecEngine
from serve_app.models.qwen3.config import CodecConfig, Config, DecoderConfig, Sampling, parse
from serve_app.models.qwen3.lm_engine import LmEngine
from serve_app.models.qwen3.voices import voice_languages
from serve_app.models.runtime.device import claim_device
from serve_app.models.runtime.weights import Weights


@dataclass(frozen=True)
class Model:
    source: str  # One of shapes.SHAPES, or a folder.

    @property
    def is_random(self) -> bool:
        return self.source in shapes.SHAPES

    @property
    def config(self) -> Config:
        if self.is_random:
            return parse(Config, shapes.model_config(self.source))
        return files.load_config(Path(self.source))

    @property
    def codec_config(self) -> DecoderConfig:
        if self.is_random:
            return parse(CodecConfig, shapes.codec_config(self.source)).decoder_config
        return files.load_codec_config(Path(self.source)).decoder_config

    @property
    def sampling(self) -> Sampling:
        return Sampling() if self.is_random else files.load_sampling(Path(self.source))

    @property
    def card(self) -> ModelCard:
        talker = self.config.talker_config
        return ModelCard(
            name=self.source,
            sample_rate=shapes.SAMPLE_RATE,
            samples_per_frame=self.codec_config.samples_per_frame,
            frame_bytes=files.FRAME_DTYPE.itemsize * talker.num_code_groups,
            voices=voice_languages(talker),
            languages=(),
        )

    def load(self, stage: str, options: EngineOptions) -> Engine[Any]:
        device = claim_device(options)
        if stage == "decoder":
            return CodecEngine(
                self.codec_config, self.codec_weights(device, options.dtype), options
            )
        weights = self.lm_weights(device, options.dtype)
        return LmEngine(self.config, self.sampling, TokenPerWord(), weights, options)

    def lm_weights(self, device: torch.device, dtype: str) -> Weights:
        if not self.is_random:
            return Weights.load(Path(self.source, files.WEIGHTS), device, dtype)
        sizes = random_weights.lm_tensors(shapes.model_config(self.source)["talker_config"])
        # As published, but for a CPU, where few have fast bfloat16.
        stored = torch.float32 if device.type == "cpu" else torch.bfloat16
        tensors = random_weights.draw_all(sizes, stored)
        tensors["talker.codec_head.weight"][self.config.talker_config.codec_eos_token_id] = 0
        return Weights(tensors, device, dtype, "random weights")

    def codec_weights(self, device: torch.device, dtype: str) -> Weights:
        if not self.is_random:
            return Weights.load(Path(self.source, files.CODEC_WEIGHTS), device, dtype)
        sizes = random_weights.codec_tensors(shapes.codec_config(self.source)["decoder_config"])
        return Weights(random_weights.draw_all(sizes), device, dtype, "random weights")
