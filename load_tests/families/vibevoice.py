"""VibeVoice's engines beside the makers' code, with random weights, in CPU time on one thread.

python -m load_tests.families.vibevoice --peer-python PYTHON --peer-checkout FOLDER
The peer is a checkout of microsoft/VibeVoice, and a Python with transformers 4.51.3 and diffusers.
Its `generate` takes one request at a time, so its throughput is the same for any number of streams.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

from serve_app.gpu_check.families.vibevoice import SHAPES, VOICE
from serve_app.models.base import Engine, EngineOptions, Input, Output, StreamSpec
from serve_app.models.vibevoice import family
from serve_app.text.chunks import Chunk
from tests.support.families.vibevoice import checkpoint

TEXT = "The first few words come, and the rest follow soon after them."
NUM_FRAMES, NUM_RUNS, NUM_STREAMS = 12, 3, 8


class Ours:
    def __init__(self, folder: Path, dtype: str) -> None:
        options = EngineOptions(max_streams=NUM_STREAMS, dtype=dtype)
        self._lm, self._decoder = (
            family.load_lm(folder, options),
            family.load_decoder(folder, options),
        )

    def speak(self, num_streams: int) -> tuple[NDArray[Any], list[float], float]:
        """The first stream's samples, when each frame's came, and the LM's share of the time.

        Every frame is decoded as soon as it is made, as the makers' are.
        """
        started, lm_s, times, samples = time.process_time(), 0.0, [], []
        specs = [StreamSpec(VOICE, "en", seed=seed) for seed in range(num_streams)]
        texts, frames = ([e.open(spec) for spec in specs] for e in (self._lm, self._decoder))
        for stream in texts:
            stream.push(Input([Chunk(TEXT)], end=True))
        for _ in range(NUM_FRAMES):
            before = time.process_time()
            latents = _step(self._lm, texts)
            lm_s += time.process_time() - before
            for stream, latent in zip(frames, latents, strict=True):
                stream.push(Input(frames=latent.tobytes()))
            samples.append(_step(self._decoder, frames)[0])
            times.append(time.process_time() - started)
        for text, frame in zip(texts, frames, strict=True):
            self._lm.close(text)
            self._decoder.close(frame)
        return np.concatenate(samples), times, lm_s / times[-1]


def _step(engine: Engine[Any], streams: list[Any]) -> list[NDArray[Any]]:
    results = engine.step(dict.fromkeys(streams, 1))
    outputs = [output for stream in streams if isinstance(output := results[stream], Output)]
    assert [output.num_frames for output in outputs] == [1] * len(streams)
    return [output.data for output in outputs]


def run_peer(args: argparse.Namespace, folder: Path, results: Path) -> Any:
    job = {"folder": folder, "results": results, "voice": VOICE, "dtype": args.dtype, "text": TEXT}
    subprocess.run(
        [args.peer_python, "-P", Path(__file__).with_name("vibevoice_peer.py")],
        input=json.dumps(job | {"num_frames": NUM_FRAMES, "num_runs": 1 + NUM_RUNS}, default=str),
        env=os.environ | {"PYTHONPATH": str(args.peer_checkout)},
        text=True,
        check=True,
    )
    return np.load(results)


def compare(ours: Ours, peer: Any, frame_s: float) -> None:
    """Each side's first run is its warm-up."""
    alone = [ours.speak(1) for _ in range(1 + NUM_RUNS)]
    batched = [ours.speak(NUM_STREAMS) for _ in range(1 + NUM_RUNS)][1:]
    first_s, their_first_s = median(run[1][0] for run in alone[1:]), median(peer["times"][1:, 0])
    speed = NUM_STREAMS * NUM_FRAMES * frame_s / median(run[1][-1] for run in batched)
    their_speed = NUM_FRAMES * frame_s / median(peer["times"][1:, -1])
    errors = np.abs(alone[0][0] - peer["samples"].clip(-1, 1)).reshape(NUM_FRAMES, -1).max(1)
    print("Each frame's largest difference in a sample:", *(f"{error:.0e}" for error in errors))
    print(
        f"First audio: Firstword {1000 * first_s:.0f} ms, the makers' {1000 * their_first_s:.0f}: "
        f"{first_s / their_first_s:.2f} of theirs {_verdict(0.5, first_s <= their_first_s / 2)}"
    )
    print(
        f"Audio seconds a second, {NUM_STREAMS} streams: Firstword {speed:.2f} "
        f"({median(run[2] for run in batched):.0%} in the LM), the makers' {their_speed:.2f}: "
        f"{speed / their_speed:.2f} times {_verdict(3, speed >= 3 * their_speed)}"
    )


def _verdict(target: float, is_met: bool) -> str:
    return f"(target {target}: {'met' if is_met else 'MISSED'})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--peer-checkout", type=Path, required=True)
    parser.add_argument("--shape", choices=SHAPES, default="vibevoice")
    parser.add_argument("--dtype", choices=("float32", "bfloat16"), default="float32")
    parser.add_argument("--folder", type=Path, help="where to keep the 2 GB checkpoint")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch, "model")
        if not folder.exists():
            checkpoint(folder, args.shape, stop_bias=-100)
        peer = run_peer(args, folder, Path(scratch, "peer.npz"))
        print(f"Random weights, shape {args.shape}, {args.dtype}, median of {NUM_RUNS} runs")
        compare(Ours(folder, args.dtype), peer, family.read_card(folder).frame_s)


if __name__ == "__main__":
    main()
