"""Chatterbox-Turbo beside `chatterbox-tts`, with random weights, in CPU time on one thread.

python -m load_tests.families.chatterbox [--shape chatterbox-tiny] [--seams]
The makers' `generate` takes one request at a time and returns it whole, so its first audio is its
whole time, and its throughput is the same for any number of streams. Neither side is watermarked.
"""

import argparse
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import torch

from serve_app.gpu_check.families.chatterbox import SHAPES, random_voice
from serve_app.models.base import Engine, EngineOptions, Input, Output, StreamSpec
from serve_app.models.chatterbox import config, family
from serve_app.models.chatterbox.voices import MAX_LM_FRAMES
from serve_app.models.runtime.flow.features import flow_mel
from serve_app.models.runtime.weights import Weights
from serve_app.text.chunks import Chunk
from tests.support.engines import run
from tests.support.families.chatterbox import checkpoint
from tests.support.families.chatterbox_passes import CPU, OnePass, as_frames
from tests.support.reference import run_reference

TEXT = "The first few words come, and the rest follow soon after them."
NUM_STREAMS, NUM_RUNS = 8, 2
OPTIONS = EngineOptions(max_streams=NUM_STREAMS, backbone="torch")


class Timing(NamedTuple):
    first_audio_s: float
    audio_s: float
    lm_s: float
    decoder_s: float


def speak(lm: Engine[Any], decoder: Engine[Any], num_streams: int, only_first: bool) -> Timing:
    """A chunk is decoded as soon as its frames are there."""
    specs = [StreamSpec("default", "en", seed=seed) for seed in range(num_streams)]
    pairs = {lm.open(spec): decoder.open(spec) for spec in specs}
    live = {lm: list(pairs), decoder: list(pairs.values())}
    for stream in pairs:
        stream.push(Input([Chunk(TEXT)], end=True))
    spent, first_audio_s, num_samples = dict.fromkeys(live, 0.0), 0.0, 0
    while live[decoder] and not (only_first and num_samples):
        engine = decoder if any(stream.is_ready for stream in live[decoder]) else lm
        started = time.process_time()
        results = engine.step({stream: 50 for stream in live[engine] if stream.is_ready})
        spent[engine] += time.process_time() - started
        for stream, output in results.items():
            assert isinstance(output, Output)
            if engine is lm:
                pairs[stream].push(Input(frames=output.data.tobytes(), end=output.finished))
            else:
                first_audio_s = first_audio_s or sum(spent.values())
                num_samples += len(output.data)
            if output.finished:
                live[engine].remove(stream)
    for text, frames in pairs.items():
        lm.close(text)
        decoder.close(frames)
    return Timing(first_audio_s, num_samples / config.SAMPLE_RATE, *spent.values())


def compare_speed(folder: Path, shape: str) -> None:
    _, runs = run_reference(
        ("chatterbox.load", {"folder": folder, "shape": asdict(SHAPES[shape])}),
        ("chatterbox.time_speech", {"text": TEXT, "num_runs": NUM_RUNS}),
    )
    their_s, their_audio_s = min(runs, key=lambda run: run[0] / run[1])
    engines = family.load_lm(folder, OPTIONS), family.load_decoder(folder, OPTIONS)
    first = min(speak(*engines, 1, only_first=True) for _ in range(NUM_RUNS))
    many = speak(*engines, NUM_STREAMS, only_first=False)
    ours, theirs = many.audio_s / (many.lm_s + many.decoder_s), their_audio_s / their_s
    print(
        f"first audio: {first.first_audio_s:.2f} s (LM {first.lm_s:.2f}) against {their_s:.2f} s "
        f"for {their_audio_s:.1f} s of speech: {first.first_audio_s / their_s:.2f} of theirs\n"
        f"{NUM_STREAMS} streams: {ours:.3f} audio s a second against {theirs:.3f}: "
        f"{ours / theirs:.2f} times (LM {many.lm_s:.1f} s, decoder {many.decoder_s:.1f} s)"
    )


def compare_seams(folder: Path) -> None:
    """Samples of two passes differ in phase, so their spectra are compared."""
    spec, voice = StreamSpec("default", "en"), random_voice()[1]
    tokens = np.random.default_rng(0).integers(config.NUM_CODES, size=200).tolist()
    tokens += [config.SILENCE] * 3
    decoder = family.load_decoder(folder, OPTIONS)
    ours = run(decoder, spec, [Input(frames=as_frames(tokens), end=True)])
    one_pass = OnePass(Weights.load(folder / config.DECODER_WEIGHTS, CPU, "float32"), 500)
    same = one_pass(spec, voice.trimmed(), tokens)
    seams = np.cumsum([*config.CHUNK_FRAMES, *config.CHUNK_FRAMES[-1:] * 2])
    is_near = np.abs(np.arange(len(tokens))[:, None] + 0.5 - seams).min(1) < 3

    def apart_db(one: Any, other: Any) -> Any:
        difference = flow_mel(torch.from_numpy(one)) - flow_mel(torch.from_numpy(other))
        return difference.abs().view(len(tokens), -1).mean(1).numpy() * 20 / np.log(10)

    apart, reseeded = apart_db(ours, same), one_pass(replace(spec, seed=1), voice.trimmed(), tokens)
    distances = {
        "windows from one pass, within 120 ms of a seam": apart[is_near],
        "windows from one pass, elsewhere": apart[~is_near],
        "windows from one pass with 10 s of reference": apart_db(
            ours, one_pass(spec, voice, tokens)
        ),
        "one pass from another seed's": apart_db(same, reseeded),
    }
    for name, by_frame in distances.items():
        print(f"mean distance of mel spectra, {name}: {by_frame.mean():.2f} dB")
    for name, samples in ("windows", ours), ("one pass", same):
        steps = np.abs(np.diff(samples))
        largest = [steps[at - 240 : at + 720].max() for at in seams * config.SAMPLES_PER_FRAME]
        print(f"largest step between samples at a seam, median, {name}: {median(largest):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="chatterbox")
    parser.add_argument(
        "--seams", action="store_true", help="compare windows with one pass instead"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = checkpoint(Path(scratch), args.shape, MAX_LM_FRAMES)
        compare_seams(folder) if args.seams else compare_speed(folder, args.shape)


if __name__ == "__main__":
    main()
