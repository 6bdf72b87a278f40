"""Times the code predictor and the codec, and checks captured steps against eager ones.

It needs only torch and NumPy. The weights are random, which times the same as real ones.
python -m load_tests.qwen3_steps [--shape 0.6B] [--batches 1 8 64 256]
"""

import argparse
import statistics
import time
from collections.abc import Sequence

import torch

from serve_app.models.qwen3.graphs import BucketedStep, Capture, default_capture
from tests.support.qwen3_random import random_codec, random_predictor
from tests.support.qwen3_shapes import SHAPES

_REPEATS = 7
Case = tuple[BucketedStep, Sequence[torch.Tensor]]


def predictor_case(args: argparse.Namespace, batch: int, capture: Capture | None) -> Case:
    predictor = random_predictor(args.shape, batch, args.device, args.dtype)
    rng = torch.Generator().manual_seed(0)
    hidden = torch.randn(predictor.frame_embedding[:batch].shape, generator=rng)
    return predictor.bucketed(batch, capture), (
        torch.arange(batch),
        hidden.to(predictor.frame_embedding),
        torch.full((batch, 2), 0.9),
        torch.rand(batch, 16, generator=rng),
        torch.zeros(batch, dtype=torch.bool),
    )


def codec_case(args: argparse.Namespace, batch: int, capture: Capture | None) -> Case:
    codec = random_codec(args.shape, batch, args.device, "float32")
    codes = torch.randint(2048, (batch, 1, 16), generator=torch.Generator().manual_seed(0))
    return codec.bucketed(1, batch, capture), (torch.arange(batch), codes)


def measure(case: Case) -> tuple[torch.Tensor, float]:
    """The first result, and the median milliseconds of later steps, with their copy to the host."""
    step, inputs = case
    first, times = step(*inputs), []
    for _ in range(_REPEATS):
        started = time.perf_counter()
        step(*inputs)
        times.append(1000 * (time.perf_counter() - started))
    return first, statistics.median(times)


@torch.inference_mode()
def main() -> None:
    has_gpu = torch.cuda.is_available()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="0.6B")
    parser.add_argument("--device", type=torch.device, default="cuda" if has_gpu else "cpu")
    parser.add_argument("--dtype", default="bfloat16", help="the predictor's; the codec is float32")
    parser.add_argument(
        "--batches", type=int, nargs="+", default=[1, 8, 64, 256][: 2 + 2 * has_gpu]
    )
    args = parser.parse_args()
    print(f"Random weights at the {args.shape} shape on {args.device}; one frame a stream a step")
    has_mismatch = False
    for name, build in (("predictor", predictor_case), ("codec", codec_case)):
        for batch in args.batches:
            expected, eager_ms = measure(build(args, batch, None))
            report = f"{name:9} batch {batch:3}: eager {eager_ms:7.2f} ms"
            if capture := default_capture(args.device):
                result, graphed_ms = measure(build(args, batch, capture))
                difference = float((result - expected).abs().max())
                has_mismatch |= not difference <= 1e-3
                report += f", graphed {graphed_ms:6.2f} ms, largest difference {difference:.2g}"
            print(report)
    if has_mismatch:
        raise SystemExit("a graphed step differs from its eager one")


if __name__ == "__main__":
    main()
