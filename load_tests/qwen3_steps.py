"""Times the code predictor and the codec against their H100 targets, and checks their graphs.

It needs only torch and NumPy. The weights are random, which times the same as real ones.
Its GPU branches have not been run.
python -m load_tests.qwen3_steps [--batches 1 8 64 256] [--profile] [--estimates-only]
"""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile

from load_tests.qwen3_counts import LAUNCH_S, TALKER_POSITIONS, Counts, count, count_talker
from serve_app.models.qwen3.codec import Codec
from serve_app.models.qwen3.predictor import FramePredictor
from serve_app.models.runtime.graphs import BucketedStep, Capture, batch_buckets, default_capture
from serve_app.models.runtime.kernels.choice import should_fuse
from tests.support.qwen3_random import random_codec, random_predictor
from tests.support.qwen3_shapes import SHAPES

TARGETS_MS = {("predictor", 1): 3, ("predictor", 256): 6, ("codec, 1 frame", 1): 2}
_CODEC_FRAMES = {"codec, 1 frame": 1, "codec, 4 frames": 4}
_MAX_CODEC_FRAMES = 256  # In one step, as in the engine.
_TOLERANCE = 1e-3
_REPEATS = {"cpu": 5, "cuda": 50}


@dataclass(frozen=True)
class Case:
    name: str
    model: FramePredictor | Codec
    inputs: Sequence[Tensor]
    bucketed: Callable[[Capture | None], BucketedStep]

    @property
    def batch(self) -> int:
        return len(self.inputs[0])

    def on(self, device: torch.device) -> "Case":
        return replace(self, inputs=[tensor.to(device) for tensor in self.inputs])

    def run_afresh(self, step: Callable[..., Tensor]) -> Tensor:
        """Two steps from empty slots, so that the state carried between them counts."""
        for slot in range(self.batch):
            self.model.reset(slot)
        return torch.cat([step(*self.inputs), step(*self.inputs)], 1)


def make_cases(
    shape: str, device: torch.device, dtypes: tuple[str, str], batches: Sequence[int]
) -> list[Case]:
    rng, cases = torch.Generator().manual_seed(0), []
    predictor = random_predictor(shape, max(batches), device, dtypes[0])
    for batch in batches:
        hidden = torch.randn(batch, predictor.frame_embedding.shape[1], generator=rng)
        inputs = (
            torch.arange(batch),
            hidden.to(predictor.frame_embedding),
            torch.full((batch, 2), 0.9),
            torch.rand(batch, 16, generator=rng),
            torch.zeros(batch, dtype=torch.bool),
        )
        cases.append(Case("predictor", predictor, inputs, partial(predictor.bucketed, batch)))
    codec = random_codec(shape, max(batches), device, dtypes[1])
    for name, frames in _CODEC_FRAMES.items():
        for batch in sorted({min(batch, _MAX_CODEC_FRAMES // frames) for batch in batches}):
            codes = torch.randint(2048, (batch, frames, 16), generator=rng)
            bucketed = partial(codec.bucketed, frames, batch)
            cases.append(Case(name, codec, (torch.arange(batch), codes), bucketed))
    return cases


def print_estimates(shape: str, dtypes: tuple[str, str], batches: Sequence[int]) -> None:
    print(
        "H100 ESTIMATES for one step: the roofline of weights and attention, then with large "
        f"activations and {1e6 * LAUNCH_S} us a launch.\n"
        f"The talker has {TALKER_POSITIONS} positions, and vLLM's own time is left out."
    )

    def row(name: str, batch: int, counts: Counts, launches: str) -> None:
        print(
            f"{name:15} batch {batch:3}: {counts.num_bytes / 1e9:5.2f} GB, "
            f"{counts.flops.total() / 1e9:6.1f} GFLOP, {1000 * counts.roofline_s:5.2f} ms, "
            f"then {1000 * counts.estimate_s:5.2f} ms; launches: {launches}"
        )

    for batch in batches:
        counts = count_talker(shape, batch)
        row("talker", batch, counts, f"{counts.launches.total()} assumed")
    meta = torch.device("meta")
    for case in make_cases(shape, meta, dtypes, batches):
        step = partial(case.model.step, *case.on(meta).inputs)
        case.model.kernels.use(is_fused=False)
        plain = count(step)
        case.model.kernels.use(is_fused=True)
        fused = replace(count(step), num_bytes=plain.num_bytes)  # Fused attention reads as much.
        launches = f"{fused.launches.total()} fused, {plain.launches.total()} plain"
        row(case.name, case.batch, fused, launches)
    print("No step reads a value on the host: all ran on meta tensors.")


def median_ms(step: BucketedStep, case: Case, device: torch.device) -> float:
    """As an engine sees it: with the copies in, and the wait for the result."""
    times = []
    for _ in range(_REPEATS[device.type]):
        started = time.perf_counter()
        step(*case.inputs)
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def check_no_sync(case: Case) -> None:
    torch.cuda.set_sync_debug_mode("error")
    try:
        case.model.step(*case.inputs)
    finally:
        torch.cuda.set_sync_debug_mode("default")


def print_profile(step: BucketedStep, case: Case, device: torch.device) -> None:
    activity = ProfilerActivity.CUDA if device.type == "cuda" else ProfilerActivity.CPU
    with profile(activities=[activity]) as recorded:
        step(*case.inputs)
    own_time = "self_device_time_total" if device.type == "cuda" else "self_cpu_time_total"
    rows = [(getattr(e, own_time), e.count, e.key) for e in recorded.key_averages()]
    total_us = sum(us for us, _, _ in rows)
    for us, calls, name in sorted(rows, reverse=True)[:12]:
        print(f"    {us / max(total_us, 1):4.0%} {us / 1000:8.3f} ms {calls:5} x {name[:100]}")


def measure(case: Case, device: torch.device, with_profile: bool) -> bool:
    """Returns whether the graph, if there is one, agrees with the eager step."""
    step, agrees = case.bucketed(None), True
    expected = case.run_afresh(step)
    report = f"{case.name:15} batch {case.batch:3}: eager {median_ms(step, case, device):7.2f} ms"
    verdict = "not measured"
    if capture := default_capture(device):
        check_no_sync(case.on(device))
        step = case.bucketed(capture)
        difference = float((case.run_afresh(step) - expected).abs().max())
        agrees, graphed_ms = difference <= _TOLERANCE, median_ms(step, case, device)
        report += f", graphed {graphed_ms:6.2f} ms, largest difference {difference:.2g}, no sync"
        report += ", fused" if case.model.kernels.is_fused else ", NOT fused"
        verdict = "met" if graphed_ms <= TARGETS_MS.get((case.name, case.batch), 0) else "MISSED"
    if target := TARGETS_MS.get((case.name, case.batch)):
        report += f" (H100 target {target} ms: {verdict})"
    print(report, flush=True)
    if with_profile:
        print_profile(step, case, device)
    return agrees


def agrees_when_padded(cases: Sequence[Case], capture: Capture) -> bool:
    """As in service: part-filled buckets, and all graphs taking turns in one memory pool."""
    largest = {case.name: case for case in sorted(cases, key=lambda case: case.batch)}.values()
    # Padded alike, since a product's rounding depends on its shape.
    steps = [
        (case, case.bucketed(capture), case.bucketed(lambda step, inputs: partial(step, *inputs)))
        for case in largest
    ]
    for rows in (3, 100, 1, 3):
        for case, graphed, eager in steps:
            part = replace(case, inputs=[tensor[:rows] for tensor in case.inputs])
            if not (part.run_afresh(graphed) - part.run_afresh(eager)).abs().max() <= _TOLERANCE:
                return False
    return True


@torch.inference_mode()
def main() -> None:
    has_gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="0.6B")
    parser.add_argument("--device", type=torch.device, default="cuda" if has_gpu else "cpu")
    parser.add_argument("--dtype", default="bfloat16", help="the predictor's")
    parser.add_argument("--codec-dtype", default="float32", help="float32 is the checkpoints' own")
    parser.add_argument("--batches", type=int, nargs="+")
    parser.add_argument("--profile", action="store_true", help="each step's costliest kernels")
    parser.add_argument("--estimates-only", action="store_true")
    args = parser.parse_args()
    dtypes = args.dtype, args.codec_dtype
    print_estimates(args.shape, dtypes, args.batches or (1, 256))
    if args.estimates_only:
        return
    on_gpu = args.device.type == "cuda"
    where = torch.cuda.get_device_name(args.device) if on_gpu else "the CPU"
    print(f"\nMEASURED on {where}, with random weights at the {args.shape} shape")
    batches = args.batches or (batch_buckets(256) if on_gpu else (1, 8))
    cases = make_cases(args.shape, args.device, dtypes, batches)
    if sum(not measure(case, args.device, args.profile) for case in cases):
        raise SystemExit("a graphed step differs from its eager one")
    if (capture := default_capture(args.device)) and not agrees_when_padded(cases, capture):
        raise SystemExit("a padded batch, or graphs that share memory, give other results")
    if should_fuse(args.device) and not all(case.model.kernels.is_fused for case in cases):
        raise SystemExit("the fused kernels failed their check, so the plain ones were timed")


if __name__ == "__main__":
    main()
