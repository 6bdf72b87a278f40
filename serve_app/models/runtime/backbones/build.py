"""Sizes a backbone to its replica's memory, and starts the one that the settings name."""

from serve_app.errors import SetupError
from serve_app.models.base import EngineOptions
from serve_app.models.runtime.backbones.base import Architecture, Backbone, BackboneSpec
from serve_app.models.runtime.backbones.on_torch import TorchBackbone
from serve_app.models.runtime.backbones.on_vllm import VllmBackbone
from serve_app.models.runtime.device import allowed_bytes
from serve_app.models.runtime.graphs import default_capture
from serve_app.models.runtime.shape import TransformerConfig
from serve_app.models.runtime.weights import Weights

MAX_BATCH = 512
_MIB, _GIB = 2**20, 2**30
_DEFAULT_SLOTS = {"cpu": 64, "cuda": 1024}
_CPU_CACHE_BYTES = 4 * _GIB
# For activations, graphs and attention's buffers, which are largest on the largest cards.
_WORKSPACE_SHARE, _LEAST_WORKSPACE_BYTES = 0.08, 2 * _GIB


def plan_backbone(
    config: TransformerConfig,
    prefix: str,
    max_positions: int,
    weights: Weights,
    options: EngineOptions,
    *,
    architecture: Architecture = "qwen3",
    has_final_norm: bool = True,
    stream_step_positions: int = 1,
) -> BackboneSpec:
    """`stream_step_positions` is the most that a slot takes in a step, after its prompt."""
    num_slots = options.max_streams or _DEFAULT_SLOTS[weights.device.type]
    position_bytes = config.kv_values_per_position * weights.dtype.itemsize
    cache_bytes = _cache_bytes(max_positions * position_bytes, weights, options)
    return BackboneSpec(
        config,
        prefix,
        num_slots,
        max_positions,
        max_step_positions=max_positions + min(num_slots, MAX_BATCH) * stream_step_positions,
        num_cached_positions=min(cache_bytes // position_bytes, num_slots * max_positions),
        architecture=architecture,
        has_final_norm=has_final_norm,
    )


def start_backbone(spec: BackboneSpec, weights: Weights, options: EngineOptions) -> Backbone:
    if options.backbone == "torch":
        return TorchBackbone(spec, weights, default_capture(weights.device))
    return VllmBackbone(spec, weights)


def _cache_bytes(least: int, weights: Weights, options: EngineOptions) -> int:
    """`least` holds the longest segment."""
    asked = int(_MIB * (options.kv_cache_mib or 0))
    if 0 < asked < least:
        raise SetupError(f"lm.kv_cache_mib must be at least {least / _MIB:g} for this model")
    if weights.device.type == "cpu":
        return asked or max(least, _CPU_CACHE_BYTES)
    share = allowed_bytes(options)
    taken = weights.num_bytes + max(_LEAST_WORKSPACE_BYTES, int(_WORKSPACE_SHARE * share))
    if share < (needed := taken + (asked or least)):
        raise SetupError(
            f"lm.gpu_share gives {share / _GIB:.1f} GiB, "
            f"and the model with its KV cache needs {needed / _GIB:.1f}"
        )
    return asked or share - taken
