"""Checks a family's engines from outside: graphs against eager steps, and each step's time."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import Any
from unittest import mock

import numpy as np
import torch
from numpy.typing import NDArray

from serve_app.errors import RequestError, SetupError
from serve_app.gpu_check.stand_ins import TEXT
from serve_app.gpu_check.subject import Subject
from serve_app.models.base import Engine, EngineOptions, Input, ModelCard, StreamSpec

_CHECKED_STREAMS, _TIMED_STEPS = 3, 4  # Three part-fill a graph's bucket.
_LEAST_SAME, _LEAST_DB = 0.9, 40  # Rounding can tip a draw, and the rest then differs.

Made = list[NDArray[Any]]  # By stream.


@torch.inference_mode()
def check(subject: Subject, options: dict[str, EngineOptions], batches: Sequence[int]) -> list[str]:
    """Prints as it goes, and returns what is wrong."""
    card, faults, inputs = subject.card, [], [Input(TEXT, end=True)] * _CHECKED_STREAMS
    shape = card.decoder
    num_frames = shape.frames_to_start + _TIMED_STEPS * shape.hop_frames
    for stage, own in options.items():
        if own.gpu_share:
            faults += compare(subject, stage, own, inputs, num_frames)
        else:
            print(f"{stage}: graphs are NOT CHECKED without a GPU")
        engine = subject.load(stage, own)
        most = min(engine.max_batch, engine.num_fitting)
        for batch in sorted({min(batch, most) for batch in batches}):
            count = _TIMED_STEPS + 1 if stage == "lm" else num_frames
            first_s, *later_s = _advance(engine, card, inputs[:1] * batch, count)[1]
            print(
                f"  {stage} on {engine.runs_on}, batch {batch:3}: first {1000 * first_s:8.2f} ms, "
                f"then {1000 * median(later_s or [np.nan]):8.2f} ms a step",
                flush=True,
            )
        if stage == "lm":
            made, _ = _advance(engine, card, inputs, num_frames)
            inputs = [Input(frames=frames.tobytes(), end=True) for frames in made]
        del engine
    return faults


def compare(
    subject: Subject, stage: str, options: EngineOptions, inputs: Sequence[Input], num_frames: int
) -> list[str]:
    """In float32, so that only a fault makes them differ."""
    options = replace(options, dtype="float32", backbone="torch", max_streams=_CHECKED_STREAMS + 1)

    def results(is_eager: bool) -> NDArray[np.float64]:
        with mock.patch.dict(os.environ, FIRSTWORD_EAGER=str(int(is_eager))):
            made, _ = _advance(subject.load(stage, options), subject.card, inputs, num_frames)
        return np.concatenate(made, axis=None, dtype=np.float64)

    eager, replayed = results(True), results(False)
    if len(eager) != len(replayed):
        is_same, how = False, "their lengths differ"
    elif stage == "lm":
        share = np.isclose(replayed, eager, rtol=0, atol=1e-2).mean()
        is_same, how = share >= _LEAST_SAME, f"{share:.0%} of values are equal"
    else:
        db = 10 * np.log10(np.sum(eager**2) / (np.sum((replayed - eager) ** 2) + 1e-30))
        is_same, how = db >= _LEAST_DB, f"{db:.0f} dB"
    print(f"{stage}: graphs against eager steps: {how}", flush=True)
    return [] if is_same else [f"the graphs of the {stage} differ from eager steps: {how}"]


def _advance(
    engine: Engine[Any], card: ModelCard, inputs: Sequence[Input], num_frames: int
) -> tuple[Made, list[float]]:
    """Also gives the time of each round, in which every stream takes one step."""
    voice = next(iter(card.voices.items()))
    streams = [engine.open(StreamSpec(*voice, seed=seed)) for seed in range(len(inputs))]
    made: dict[Any, Made] = {stream: [] for stream in streams}
    positions, times = dict.fromkeys(streams, 0), []
    for stream, item in zip(streams, inputs, strict=True):
        stream.push(item)
    while positions:
        started = time.perf_counter()
        due = {
            s: 1 if engine.makes_one_frame else card.decoder.chunk_at(at)
            for s, at in positions.items()
        }
        while due:
            for stream, output in engine.step(due).items():
                if isinstance(output, RequestError):
                    raise SetupError(f"a step failed: {output.message}")
                made[stream].append(output.data.copy())
                positions[stream] += output.num_frames
                del due[stream]
                if output.finished or positions[stream] >= num_frames:
                    del positions[stream]
        times.append(time.perf_counter() - started)
    for stream in streams:
        engine.close(stream)
    return [np.concatenate(pieces) for pieces in made.values()], times
