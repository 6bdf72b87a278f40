"""Qwen3-TTS's engines against qwen-tts on the CPU, with random weights at the real shapes.

Both sides run in turn, with the same threads, dtype and batch, and with the default sampling.
python -m load_tests.qwen3_peer [--threads 1] [--dtype float32] [--folder KEPT_CHECKPOINT]
"""

import argparse
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from serve_app.models.base import Engine, EngineOptions, Input, StreamSpec
from serve_app.models.qwen3 import family
from serve_app.models.qwen3.config import FRAME_DTYPE
from serve_app.text.chunks import Chunk
from tests.support.reference import checkpoint_job, run_reference

TEXT = "Good morning to you."
BATCHES = {1: 1, 16: 5}  # Each with its target.
NUM_STEPS = 9
PACKET_FRAMES, CONTEXT_FRAMES = 4, 25


def median_step_s(engine: Engine[Any], num_streams: int, item: Input, frames: int) -> float:
    """Leaves out the first steps, which read the prompts and choose kernels."""
    streams = [engine.open(StreamSpec("ryan", "en", seed=seed)) for seed in range(num_streams)]
    for stream in streams:
        stream.push(item)
        engine.step({stream: frames})
    times = []
    for _ in range(1 + NUM_STEPS):
        started = time.perf_counter()
        results = engine.step(dict.fromkeys(streams, frames))
        times.append(time.perf_counter() - started)
        assert [getattr(results[s], "num_frames", 0) for s in streams] == [frames] * num_streams
    for stream in streams:
        engine.close(stream)
    return median(times[1:])


def report(what: str, ours_s: float, theirs_s: float, target: float) -> None:
    ratio = theirs_s / ours_s
    print(
        f"{what:38} Firstword {1000 * ours_s:6.1f} ms, qwen-tts {1000 * theirs_s:6.1f} ms: "
        f"{ratio:5.2f} times (target {target}: {'met' if ratio >= target else 'MISSED'})",
        flush=True,
    )


def compare(folder: Path, threads: int, dtype: str) -> None:
    common = {"folder": folder, "threads": threads, "num_steps": NUM_STEPS}
    *peer_steps, peer_packets = run_reference(
        *(("time_frames", common | {"dtype": dtype, "texts": [TEXT] * n}) for n in BATCHES),
        ("time_packets", common | {"num_frames": CONTEXT_FRAMES + PACKET_FRAMES}),
    )
    print(f"Random weights at the 0.6B shape, {threads} thread(s), median of {NUM_STEPS} steps")

    decoder = family.load_decoder(folder, EngineOptions(threads, max_streams=1))
    codes = np.random.default_rng(0).integers(2048, size=((3 + NUM_STEPS) * PACKET_FRAMES, 16))
    frames = Input(frames=codes.astype(FRAME_DTYPE).tobytes())
    packet_s = median_step_s(decoder, 1, frames, PACKET_FRAMES)
    report(f"Codec, float32, {PACKET_FRAMES}-frame packet", packet_s, median(peer_packets), 3)

    lm = family.load_lm(folder, EngineOptions(threads, max_streams=max(BATCHES), dtype=dtype))
    for count, theirs in zip(BATCHES, peer_steps, strict=True):
        step_s = median_step_s(lm, count, Input([Chunk(TEXT)], end=True), 1)
        report(f"LM, {dtype}, a step of {count} stream(s)", step_s, median(theirs), BATCHES[count])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--dtype", choices=("bfloat16", "float32"), default="float32")
    parser.add_argument("--folder", type=Path, help="where to keep the 2.5 GB checkpoint")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch, "real")
        if not folder.exists():
            run_reference(checkpoint_job(folder, "0.6B", dtype="bfloat16"))
        compare(folder, args.threads, args.dtype)


if __name__ == "__main__":
    main()
