"""The least time that a step could take: its work, over what this device is measured to do."""

import statistics
import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from serve_app.models.qwen3.codec.decoder import Codec
from serve_app.models.qwen3.config import DecoderConfig, TalkerConfig
from serve_app.models.runtime.shape import TransformerConfig
from serve_app.models.runtime.weights import Weights

_COPY_BYTES = 2**28  # Far more than any cache holds.
_PRODUCT_SIZES = {"cpu": 512, "cuda": 4096}
_REPEATS = {"cpu": 3, "cuda": 30}


class Work(NamedTuple):
    num_bytes: int  # Weights, as often as they are read, and cached keys and values.
    flops: int


def median_s(step: Callable[[], object], device: torch.device) -> float:
    """With the wait for the device, as an engine sees it. The first call is not counted."""
    times = []
    for _ in range(1 + _REPEATS[device.type]):
        started = time.perf_counter()
        step()
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def least_s(work: Work, device: torch.device, precision: str) -> float:
    return max(work.num_bytes / bytes_per_s(device), work.flops / flops_per_s(device, precision))


@cache
def bytes_per_s(device: torch.device) -> float:
    source, target = torch.ones(2, _COPY_BYTES, dtype=torch.uint8, device=device)
    return 2 * _COPY_BYTES / median_s(lambda: target.copy_(source), device)


@cache
def flops_per_s(device: torch.device, precision: str) -> float:
    """Whether float32 means TF32 must have been set."""
    size = _PRODUCT_SIZES[device.type]
    dtype = torch.bfloat16 if precision == "bfloat16" else torch.float32
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    return 2 * size**3 / median_s(lambda: matrix @ matrix.T, device)


def talker_work(config: TalkerConfig, dtype: torch.dtype, batch: int, context: int) -> Work:
    num_weights, cached = _num_weights(config), batch * context * config.kv_values_per_position
    return Work((num_weights + cached) * dtype.itemsize, 2 * batch * num_weights)


def predictor_work(config: TalkerConfig, dtype: torch.dtype, batch: int) -> Work:
    own, num_passes = config.code_predictor_config, config.num_code_groups - 1
    read = num_passes * (_num_weights(own) + own.vocab_size * own.hidden_size)
    # The first pass has two positions.
    return Work(read * dtype.itemsize, 2 * batch * (read + _num_weights(own)))


def codec_frame_work(config: DecoderConfig, weights: Weights) -> Work:
    shapes_only = weights.in_dtype(weights.dtype_name, torch.device("meta"))
    codes = torch.zeros(1, 1, config.num_quantizers, dtype=torch.long, device="meta")
    codec = Codec(config, shapes_only, num_slots=1)
    with FlopCounterMode(display=False) as counter:
        codec.step(codes[:, 0, 0], codes)
    return Work(shapes_only.num_claimed_bytes, counter.get_total_flops())


def _num_weights(config: TransformerConfig) -> int:
    heads = config.head_dim * (config.num_attention_heads + config.num_key_value_heads)
    return (
        config.num_hidden_layers * config.hidden_size * (2 * heads + 3 * config.intermediate_size)
    )
