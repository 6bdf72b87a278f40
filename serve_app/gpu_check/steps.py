"""Checks each step's fast forms against its plain one, and times it beside its roofline."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

from serve_app.gpu_check import roofline
from serve_app.gpu_check.model import Model
from serve_app.gpu_check.parts import (
    Begin,
    Part,
    Step,
    codec_part,
    mixed_steps,
    predictor_part,
    talker_part,
)
from serve_app.models.base import EngineOptions
from serve_app.models.qwen3.codec.engine import MAX_BATCH_FRAMES
from serve_app.models.qwen3.codec.precision import FASTER, MIN_DB, choose_precision, fidelity_of
from serve_app.models.qwen3.lm_engine import MAX_POSITIONS, TALKER
from serve_app.models.runtime.backbones.base import Backbone
from serve_app.models.runtime.backbones.build import plan_backbone, start_backbone
from serve_app.models.runtime.backbones.on_torch import TorchBackbone
from serve_app.models.runtime.device import claim_device, has_bfloat16
from serve_app.models.runtime.graphs import Capture, default_capture

_CONTEXT = 200  # A stream's mean positions, for the talker.
_ROOM = 64  # Positions, for the steps that follow.
_CHECKED_BATCHES = (3, 100, 1, 3)  # Part-filled buckets, taking turns in one memory pool.
_JOINING_STREAMS = 40
_GRAPH_TOLERANCE = 1e-3
_BACKBONE_TOLERANCES = {torch.float32: 1e-3, torch.bfloat16: 0.1}  # Of the hidden states' norm.
_NUM_COSTLIEST = 12


@torch.inference_mode()
def check_lm(
    model: Model, options: EngineOptions, batches: Sequence[int], with_profile: bool
) -> list[str]:
    """Prints as it goes, and returns what is wrong."""
    device, config = claim_device(options), model.config.talker_config
    weights = model.lm_weights(device, options.dtype)
    spec = plan_backbone(config, TALKER, MAX_POSITIONS, weights, options)
    # Half of the cache, so that vLLM's weights fit beside ours.
    fitting = max(1, spec.num_cached_positions // 2 // (_CONTEXT + _ROOM))
    most = min(max(batches), fitting, spec.num_slots)
    spec = replace(spec, num_cached_positions=max(most * (_CONTEXT + _ROOM), MAX_POSITIONS))
    backbone: Backbone = TorchBackbone(spec, weights, None)
    num_joining = min(_JOINING_STREAMS, most)
    expected = mixed_steps(backbone, config, weights, num_joining)
    parts = [
        talker_part(backbone, config, weights, most, _CONTEXT),
        predictor_part(config, model.sampling, weights, most),
    ]
    faults = [fault for part in parts for fault in check(part, default_capture(device))]
    if options.backbone != "torch":
        del backbone, parts[0]
        backbone = start_backbone(spec, weights, options)
        parts.insert(0, talker_part(backbone, config, weights, most, _CONTEXT))
    found = mixed_steps(backbone, config, weights, num_joining)
    error, name = ((found - expected).norm(dim=1) / expected.norm(dim=1)).max(), parts[0].name
    print(f"{name}: prompts beside frames differ from eager torch by {error:.2g} of their norm")
    if not error <= _BACKBONE_TOLERANCES[weights.dtype]:
        faults.append(f"{name} differs from eager torch")
    for part in parts:
        time_steps(part, device, batches, with_profile)
    return faults


@torch.inference_mode()
def check_decoder(
    model: Model, options: EngineOptions, batches: Sequence[int], with_profile: bool
) -> list[str]:
    device, config, faults = claim_device(options), model.codec_config, list[str]()
    weights = model.codec_weights(device, options.dtype)
    if device.type == "cuda" and has_bfloat16(device):
        fidelity_db = fidelity_of(config, weights)
        found = ", ".join(f"{tried.name} {fidelity_db(tried):.1f} dB" for tried in FASTER)
        print(f"codec against float32: {found}; auto needs {MIN_DB}")
    precision = choose_precision(config, weights, options.dtype)
    for num_frames in (1, 4):
        most = min(max(batches), MAX_BATCH_FRAMES[device.type] // num_frames)
        part = codec_part(config, precision.apply(weights), precision.name, most, num_frames)
        faults += check(part, default_capture(device))
        time_steps(part, device, batches, with_profile)
    return faults


def check(part: Part, capture: Capture | None) -> Iterator[str]:
    if capture is None:
        print(f"{part.name}: Triton and graphs are NOT CHECKED without a GPU")
        return
    # It compared every call with torch's as it was built, and logged any difference.
    if not (part.kernels and part.kernels.is_fused):
        yield f"{part.name} does not run on its Triton kernels"
    elif not (difference := graph_difference(part, capture)) <= _GRAPH_TOLERANCE:
        yield f"the graphs of {part.name} differ from eager mode by {difference:.2g}"
    else:
        print(f"{part.name}: Triton equals torch, and graphs equal eager mode to {difference:.2g}")


def graph_difference(part: Part, capture: Capture) -> float:
    def results(way: Capture) -> Tensor:
        begin = part.record(way)
        return torch.cat([_two_steps(begin, min(n, part.max_batch)) for n in _CHECKED_BATCHES])

    # Eager mode is padded alike, since a product's rounding depends on its shape.
    expected = results(lambda step, inputs: partial(step, *inputs))
    return float((results(capture) - expected).abs().max())


def time_steps(
    part: Part, device: torch.device, batches: Sequence[int], with_profile: bool
) -> None:
    begin = part.record(default_capture(device) if part.kernels and part.kernels.is_fused else None)
    for batch in sorted({min(batch, part.max_batch) for batch in batches}):
        step = begin(batch)
        took_ms = 1000 * roofline.median_s(step, device)
        least_ms = 1000 * roofline.least_s(part.work(batch), device, part.precision)
        print(
            f"  {part.name:16} {part.precision:8} batch {batch:3}: {took_ms:7.2f} ms, "
            f"roofline {least_ms:6.2f} ms"
        )
        if with_profile:
            _print_profile(step, device)


def _two_steps(begin: Begin, batch: int) -> Tensor:
    """So that the state carried between them counts."""
    step = begin(batch)
    return torch.cat([step().clone(), step()], 1)


def _print_profile(step: Step, device: torch.device) -> None:
    on_gpu = device.type == "cuda"
    with profile(
        activities=[ProfilerActivity.CUDA if on_gpu else ProfilerActivity.CPU]
    ) as recorded:
        step().cpu()
    own_time = "self_device_time_total" if on_gpu else "self_cpu_time_total"
    rows = [(getattr(e, own_time), e.count, e.key) for e in recorded.key_averages()]
    total_us = sum(us for us, _, _ in rows)
    for us, calls, name in sorted(rows, reverse=True)[:_NUM_COSTLIEST]:
        print(f"    {us / max(total_us, 1):4.0%} {us / 1000:8.3f} ms {calls:5} x {name[:100]}")
