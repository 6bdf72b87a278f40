"""The check from start to end. Each engine has a process of its own, as in a cluster."""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from serve_app.errors import SetupError
from serve_app.gpu_check import engines, steps
from serve_app.gpu_check.arrivals import SPEECH_S, Stage
from serve_app.gpu_check.hearing import summarize
from serve_app.gpu_check.model import Model
from serve_app.gpu_check.subject import FAMILIES, Shape, Subject
from serve_app.models.base import DEFAULT_GPU_SHARES, EngineOptions
from serve_app.models.runtime.device import claim_device

_LEAD_IN_S = 0.2
_SPAWN = multiprocessing.get_context("spawn")  # CUDA does not outlive a fork.
_stage: Stage | None = None  # A worker process's own.


def run(arguments: argparse.Namespace) -> list[str]:
    """Prints as it goes, and returns what is wrong."""
    started, is_folder = time.monotonic(), Path(source := arguments.model).is_dir()
    model = Shape(source) if source.startswith(FAMILIES) and not is_folder else Model(source)
    options = {
        stage: EngineOptions(
            gpu_share=0 if arguments.cpu else share,
            dtype=getattr(arguments, f"{stage}_dtype"),
            backbone=arguments.backbone,
            max_step_s=arguments.max_step_ms / 1000,
        )
        for stage, share in DEFAULT_GPU_SHARES.items()
    }
    if not (arguments.cpu or torch.version.cuda):
        raise SetupError("this torch is built for the CPU: install one for CUDA, or pass --cpu")
    on_cpu = claim_device(options["lm"]).type == "cpu"
    where = "the CPU" if on_cpu else torch.cuda.get_device_name()
    is_random = isinstance(model, Shape) or model.is_random
    weights = f"RANDOM weights of the {source} shape" if is_random else source
    print(f"Measured on {where}, with torch {torch.__version__} and {weights}\n", flush=True)
    faults, checks = [], []
    if isinstance(model, Shape):
        checks.append(partial(engines.check, model, options, arguments.batches))
    else:
        for stage, check in (("lm", steps.check_lm), ("decoder", steps.check_decoder)):
            checks.append(
                partial(check, model, options[stage], arguments.batches, arguments.profile)
            )
    for job in checks:
        with ProcessPoolExecutor(1, _SPAWN) as worker:  # So that its memory is given back.
            faults += worker.submit(job).result()
    if arguments.rates:
        _put_under_load(model, options, arguments.rates, arguments.seconds)
    print(f"\nIt took {time.monotonic() - started:.0f} s")
    return faults


def _put_under_load(
    model: Subject, options: dict[str, EngineOptions], rates: list[float], seconds: float
) -> None:
    print(f"\nBoth engines, with utterances of {SPEECH_S} s. The router's time is not in these.")
    with ExitStack() as stack:
        workers = {name: stack.enter_context(ProcessPoolExecutor(1, _SPAWN)) for name in options}
        lm, decoder = workers.values()
        for name, pipe in zip(("decoder", "lm"), _SPAWN.Pipe(duplex=False), strict=True):
            workers[name].submit(_load, name, model, options[name], pipe).result()
            print(workers[name].submit(_call, "describe").result(), flush=True)
        for rate in rates:
            gaps = np.random.default_rng(0).exponential(1 / rate, max(1, round(rate * seconds)))
            arrivals = (time.monotonic() + _LEAD_IN_S + gaps.cumsum() - gaps[0]).tolist()
            spoken = lm.submit(_call, "speak", arrivals)
            heard = decoder.submit(_call, "decode", arrivals)
            spoken.result()
            summary = summarize(arrivals, heard.result(), model.card.frame_s)
            print(f"  {rate:g} a second: {summary}", flush=True)
        peaks = (f"{n} {w.submit(_call, 'peak_gib').result():.1f} GiB" for n, w in workers.items())
        print(f"Peak memory: {', '.join(peaks)}")


def _load(*arguments: Any) -> None:
    global _stage
    _stage = Stage(*arguments)


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_stage, method)(*arguments)
