"""The three steps that make a frame, each behind the same few calls, for checking and timing."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from serve_app.gpu_check import roofline
from serve_app.gpu_check.roofline import Work
from serve_app.models.qwen3.codec.decoder import Codec
from serve_app.models.qwen3.config import DecoderConfig, Sampling, TalkerConfig
from serve_app.models.qwen3.predictor import FramePredictor
from serve_app.models.runtime.backbones.base import Backbone
from serve_app.models.runtime.backbones.on_torch import TorchBackbone
from serve_app.models.runtime.graphs import Capture
from serve_app.models.runtime.kernels.choice import Kernels
from serve_app.models.runtime.weights import Weights

Step = Callable[[], Tensor]
Begin = Callable[[int], Step]  # Starts that many streams afresh. Each step then advances them all.
_CODEBOOK_SIZE = 2048
_JOINING_PROMPT = 30


@dataclass(frozen=True)
class Part:
    name: str
    max_batch: int
    precision: str
    kernels: Kernels | None  # Ours, if it has any.
    record: Callable[[Capture | None], Begin]
    work: Callable[[int], Work]  # Of a step, by batch.


def talker_part(
    backbone: Backbone, config: TalkerConfig, weights: Weights, max_batch: int, context: int
) -> Part:
    """Each stream begins with a prompt of `context` positions."""
    inputs = _noise(max(context, max_batch) + max_batch, config.hidden_size, weights)

    def begin(batch: int) -> Step:
        for slot in range(max_batch):
            backbone.release(slot)
        for slot in range(batch):
            backbone.step([slot], [context], inputs[slot : slot + context].clone())
        return lambda: backbone.step(range(batch), [1] * batch, inputs[:batch].clone())

    def record(capture: Capture | None) -> Begin:
        if isinstance(backbone, TorchBackbone):
            backbone.use_graphs(capture)
        return begin

    def work(batch: int) -> Work:
        return roofline.talker_work(config, weights.dtype, batch, context)

    kernels = backbone.kernels if isinstance(backbone, TorchBackbone) else None
    name = f"talker on {backbone.name}"
    return Part(name, max_batch, weights.dtype_name, kernels, record, work)


def mixed_steps(backbone: Backbone, config: TalkerConfig, weights: Weights, batch: int) -> Tensor:
    """Streams join one by one, so each step has a prompt beside the others' frames."""
    inputs = _noise(batch + _JOINING_PROMPT, config.hidden_size, weights)
    for slot in range(batch):
        backbone.release(slot)
    hidden = [
        backbone.step(
            range(n + 1), [1] * n + [_JOINING_PROMPT], inputs[: n + _JOINING_PROMPT].clone()
        )
        for n in range(batch)
    ]
    return torch.cat(hidden).float()


def predictor_part(
    config: TalkerConfig, sampling: Sampling, weights: Weights, max_batch: int
) -> Part:
    predictor = FramePredictor(config, sampling, weights, max_batch)
    hidden = _noise(max_batch, config.hidden_size, weights)
    rows = torch.tensor([[slot, False] for slot in range(max_batch)], device=weights.device)

    def record(capture: Capture | None) -> Begin:
        step = predictor.bucketed(max_batch, capture)

        def begin(batch: int) -> Step:
            for slot in range(batch):
                predictor.start(slot, seed=slot, temperature=None)
            return lambda: step(rows[:batch], hidden[:batch])

        return begin

    def work(batch: int) -> Work:
        return roofline.predictor_work(config, weights.dtype, batch)

    return Part("predictor", max_batch, weights.dtype_name, predictor.kernels, record, work)


def codec_part(
    config: DecoderConfig, weights: Weights, precision: str, max_batch: int, num_frames: int
) -> Part:
    codec = Codec(config, weights, max_batch)
    slots = torch.arange(max_batch, device=weights.device)
    shape = (max_batch, num_frames, config.num_quantizers)
    codes = torch.randint(_CODEBOOK_SIZE, shape, generator=_generator()).to(weights.device)

    def record(capture: Capture | None) -> Begin:
        step = codec.bucketed(num_frames, max_batch, capture)

        def begin(batch: int) -> Step:
            for slot in range(batch):
                codec.reset(slot)
            return lambda: step(slots[:batch], codes[:batch])

        return begin

    frame = roofline.codec_frame_work(config, weights)

    def work(batch: int) -> Work:
        return Work(frame.num_bytes, frame.flops * batch * num_frames)

    name = f"codec, {num_frames} frame{'s' * (num_frames > 1)}"
    return Part(name, max_batch, precision, codec.kernels, record, work)


def _noise(num_rows: int, width: int, weights: Weights) -> Tensor:
    return torch.randn(num_rows, width, generator=_generator()).to(weights.device, weights.dtype)


def _generator() -> torch.Generator:
    return torch.Generator().manual_seed(0)
