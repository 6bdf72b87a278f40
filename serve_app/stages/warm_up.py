"""Runs an engine before it takes traffic: no listener pays for set-up, and its cost is known."""

import time
from typing import Any

from serve_app.errors import RequestError, SetupError
from serve_app.models.base import Engine, Input, ModelCard, StreamSpec
from serve_app.stages.load import Step
from serve_app.stages.scheduler import Pace, Scheduler
from serve_app.text.chunker import Chunk, Chunker

_TEXT = "The first few words come at once, and the rest follow."
_AUDIO_S = 3
_MAX_STEPS = 6
_BATCH_STEPS = 3
_BATCH_GROWTH = 4


def warm_up(engine: Engine[Any], card: ModelCard, scheduler: Scheduler) -> None:
    """Raises SetupError if the engine cannot speak. It needs one free slot."""
    _time_steps(engine, card, scheduler, 1, _BATCH_STEPS)


def calibrate(engine: Engine[Any], card: ModelCard, scheduler: Scheduler) -> list[Step]:
    """Times larger and larger batches, until one is slower than real time."""
    largest = min(engine.max_batch, engine.max_streams)
    if largest == 1:
        return _time_steps(engine, card, scheduler, 1, _MAX_STEPS)
    steps: list[Step] = []
    size = 1
    while True:
        # Without the first, which reads every stream's prompt at once.
        steps += _time_steps(engine, card, scheduler, size, _BATCH_STEPS)[1:]
        busy_s, audio_s, _ = steps[-1]
        if size == largest or (size > 1 and busy_s > audio_s / size):
            return steps
        size = min(size * _BATCH_GROWTH, largest)


def _time_steps(
    engine: Engine[Any], card: ModelCard, scheduler: Scheduler, size: int, num_steps: int
) -> list[Step]:
    voice, language = next(iter(card.voices.items()))
    chunker = Chunker(card.chunking, segment_s=30)
    chunks = [item for item in chunker.push(_TEXT) + chunker.flush() if isinstance(item, Chunk)]
    # Each stage reads the part that is meant for it. With no end, no stream can finish.
    item = Input(chunks, bytes(round(_AUDIO_S / card.frame_s) * card.frame_bytes))
    paces = {engine.open(StreamSpec(voice, language)): Pace(card.frame_s, 0) for _ in range(size)}
    steps: list[Step] = []
    for stream in paces:
        stream.push(item)
    for _ in range(num_steps):
        if not (plan := scheduler.plan((p for p in paces.items() if p[0].is_ready), size, 0)):
            break
        wall, cpu = time.perf_counter(), time.process_time()
        results = engine.step(plan)
        # Other replicas are starting on the same cores, and waiting for them is no cost of ours.
        busy_s = min(time.perf_counter() - wall, time.process_time() - cpu)
        num_frames = 0
        for stream, result in results.items():
            if isinstance(result, RequestError):
                raise SetupError(f"model {card.name} failed its warm-up: {result.message}")
            paces[stream].advance(result.num_frames, 0)
            num_frames += result.num_frames
        steps.append((busy_s, num_frames * card.frame_s, len(results)))
    for stream in paces:
        engine.close(stream)
    return steps
