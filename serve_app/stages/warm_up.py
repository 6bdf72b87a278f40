"""Runs an engine before it takes traffic: no listener pays for set-up, and its cost is known."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from serve_app.errors import RequestError, SetupError
from serve_app.models.base import Engine, EngineOptions, Input, ModelCard, StreamSpec
from serve_app.stages.load import CostModel, Step
from serve_app.stages.scheduler import Pace, Scheduler
from serve_app.text.chunks import Chunk

_AUDIO_S = 3
_MAX_STEPS = 6
_BATCH_STEPS = 3
_BATCH_GROWTH = 4


def tune(
    engine: Engine[Any],
    card: ModelCard,
    scheduler: Scheduler,
    text: Sequence[Chunk],
    options: EngineOptions,
) -> CostModel:
    """Warms the engine up on a sentence, learns its cost, and bounds its steps by that."""
    warm_up(engine, card, scheduler, text)
    # Other replicas are starting on the same cores, and waiting for them is no cost of ours.
    # Waiting for a GPU is, though it may take no CPU time.
    cpu_clock = time.perf_counter if options.gpu_share else time.process_time
    costs = CostModel(_calibrate(engine, card, scheduler, text, cpu_clock))
    engine.max_step_frames = costs.cost.frames_within(options.max_step_s, card.frame_s)
    return costs


def warm_up(
    engine: Engine[Any], card: ModelCard, scheduler: Scheduler, text: Sequence[Chunk]
) -> None:
    """Raises SetupError if the engine cannot speak. It needs one free slot."""
    _time_steps(engine, card, scheduler, text, 1, _BATCH_STEPS)


def _calibrate(
    engine: Engine[Any],
    card: ModelCard,
    scheduler: Scheduler,
    text: Sequence[Chunk],
    cpu_clock: Callable[[], float],
) -> list[Step]:
    """Times larger and larger batches, until one is slower than real time."""
    time_steps = partial(_time_steps, engine, card, scheduler, text, cpu_clock=cpu_clock)
    largest = min(engine.max_batch, engine.num_fitting)
    if largest == 1:
        return time_steps(1, _MAX_STEPS)
    steps: list[Step] = []
    size = 1
    while True:
        # Without the first, which read the streams' prompts.
        steps += time_steps(size, _BATCH_STEPS)[1 - _BATCH_STEPS :]
        busy_s, audio_s, _ = steps[-1]
        if size == largest or (size > 1 and busy_s > audio_s / size):
            return steps
        size = min(size * _BATCH_GROWTH, largest)


def _time_steps(
    engine: Engine[Any],
    card: ModelCard,
    scheduler: Scheduler,
    text: Sequence[Chunk],
    size: int,
    num_steps: int,
    cpu_clock: Callable[[], float] = time.process_time,
) -> list[Step]:
    voice, language = next(iter(card.voices.items()))
    # Each stage reads the part that is meant for it.
    num_frames = max(round(_AUDIO_S / card.frame_s), card.decoder.frames_to_start)
    item = Input(text, bytes(num_frames * card.frame_bytes))
    paces = {engine.open(StreamSpec(voice, language)): Pace(card.frame_s, 0) for _ in range(size)}
    steps: list[Step] = []
    for stream in paces:
        stream.push(item)
        if not stream.is_ready:  # Only if it must have the end, since it may then finish early.
            stream.push(Input(end=True))
    unstepped = set(paces)
    while num_steps:
        # An engine may take only a few new streams a step. The others wait for the last.
        ready = [(s, pace) for s, pace in paces.items() if s.is_ready and s in (unstepped or paces)]
        if not (plan := scheduler.plan(ready, size, 0)):
            break
        wall, cpu = time.perf_counter(), cpu_clock()
        results = engine.step(plan)
        busy_s = min(time.perf_counter() - wall, cpu_clock() - cpu)
        num_frames = 0
        for stream, result in results.items():
            if isinstance(result, RequestError):
                raise SetupError(f"model {card.name} failed its warm-up: {result.message}")
            paces[stream].advance(result.num_frames, 0)
            num_frames += result.num_frames
            if result.finished:
                del paces[stream]
                engine.close(stream)
        unstepped -= results.keys()
        num_steps -= not (unstepped and results)
        steps.append((busy_s, num_frames * card.frame_s, len(results)))
    for stream in paces:
        engine.close(stream)
    return steps
