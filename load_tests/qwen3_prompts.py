"""What preparing and caching a cloned voice, and pooling the codec's state, are worth.

On the CPU, with random weights. python -m load_tests.qwen3_prompts [--shape 0.6B] [--clip-s 3]
"""

import argparse
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import torch

from serve_app.gpu_check.shapes import SHAPES
from serve_app.models.base import Engine, EngineOptions, Input, StreamSpec
from serve_app.models.qwen3 import family
from serve_app.text.chunks import Chunk
from serve_app.voices.store import VoiceStore
from tests.support.qwen3_clips import to_pcm, voiced
from tests.support.reference import checkpoint_job, run_reference

INPUT = Input([Chunk("Good morning to you.")], frames=bytes(32), end=True)
ROUNDS = 3
SHORT_LEAD_S = 0.3  # About an LLM's time to its first words.


def first_frame(engine: Engine[Any], spec: StreamSpec) -> tuple[float, bool]:
    """Seconds from the text to the stage's first frame, and whether the prompt was ready."""
    started = time.perf_counter()
    stream = engine.open(spec)
    is_hit = not stream.awaited or stream.awaited.done()
    stream.push(INPUT)
    while not (results := engine.step({stream: 1})):
        pass
    elapsed = time.perf_counter() - started
    assert results[stream].num_frames == 1
    engine.close(stream)
    return elapsed, is_hit


def compare_prompts(stage: str, engine: Engine[Any], new_voice: Callable[[], StreamSpec]) -> None:
    times, hits = defaultdict(list), Counter()

    def measure(name: str, spec: StreamSpec, lead_s: float = 0) -> float:
        if lead_s:
            engine.prepare(spec)
            time.sleep(lead_s)
        elapsed, is_hit = first_frame(engine, spec)
        times[name].append(elapsed)
        hits[name] += is_hit
        return elapsed

    first_frame(engine, new_voice())
    for _ in range(ROUNDS):
        cold_s = measure("cold", spec := new_voice())
        measure(f"prepared {SHORT_LEAD_S} s ahead", new_voice(), SHORT_LEAD_S)
        measure("prepared in good time", new_voice(), 1.2 * cold_s)
        measure("cached", spec)
    for name, seconds in times.items():
        print(f"{stage:8}{name:22} {1000 * median(seconds):7.0f} ms, {hits[name]}/{ROUNDS} hits")


def median_ms(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - started))
    return median(times)


def compare_pooling(decoder: Any) -> None:
    rows, kept = decoder.codec.save(0), []
    pooled = median_ms(lambda: decoder.codec.reset(0), 50)
    fresh = median_ms(lambda: kept.append([torch.zeros_like(row) for row in rows]), 50)
    size = sum(row.nbytes for row in rows) / 1e6
    print(f"A codec stream's {size:.1f} MB: a pooled slot {pooled:.2f} ms, fresh {fresh:.2f} ms")


def bound_prefix_gain(lm: Any) -> None:
    """Only the positions before the text could be cached, so time a prompt without them."""
    stream = lm.open(StreamSpec("default", "en"))
    stream.push(Input([Chunk("One two ")]))
    prompt = lm._prompts.embed_text(torch.tensor(lm._prompts.lay_out(stream).text))

    def prefill(length: int) -> None:
        lm.backbone.step([stream.slot], [length], prompt[-length:].clone())
        lm.backbone.release(stream.slot)

    whole, last = (median_ms(lambda n=n: prefill(n), 7) for n in (len(prompt), 1))
    print(f"The talker on a prompt's {len(prompt)} positions {whole:.0f} ms, on 1 {last:.0f} ms")


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", choices=SHAPES, default="0.6B")
    parser.add_argument("--clip-s", type=float, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, voices = Path(scratch, "base"), Path(scratch, "voices")
        run_reference(checkpoint_job(folder, args.shape, kind="base", dtype="bfloat16"))
        store, numbers = VoiceStore(voices), iter(range(1000))

        def new_voice() -> StreamSpec:
            clip = to_pcm(voiced(args.clip_s, 100 + (number := next(numbers))))
            voice = store.add("", f"v{number}", clip, "This is what the clip says.", "", 1000)
            return StreamSpec(voice.name, "en", clone=voice.id)

        print(f"Random weights at the {args.shape} shape, 1 thread, a clip of {args.clip_s} s")
        options = EngineOptions(max_streams=1, voices_dir=voices)
        decoder = family.load_decoder(folder, options)
        compare_prompts("decoder", decoder, new_voice)
        compare_pooling(decoder)
        lm = family.load_lm(folder, options)
        compare_prompts("lm", lm, new_voice)
        bound_prefix_gain(lm)


if __name__ == "__main__":
    main()
