"""The host's time in an LM step: ours, against vLLM's own in the same run.

On a GPU the model's arithmetic is graph replays, so what they hold is left out. Ours is all else
in the stage's step: choosing the batch, the engine, our plug-ins inside vLLM, and
making each stream's message.
"""

import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from firstword.v1 import stages_pb2 as pb
from serve_app.models.base import EngineOptions
from serve_app.models.qwen3 import family
from serve_app.models.qwen3.lm_engine import LmEngine
from serve_app.models.qwen3.predictor import FramePredictor
from serve_app.stages.load import CostModel
from serve_app.stages.runner import StageRunner
from serve_app.stages.scheduler import SCHEDULERS
from tests.support.reference import checkpoint_job, run_reference

BATCHES = (1, 64, 256, 500)
_NUM_STEPS = 40
_TARGET = 0.5
spent_s: Counter[str] = Counter()


def clock_calls(owner: Any, method: str, name: str) -> None:
    inner = getattr(owner, method)

    def timed(*arguments: Any, **keywords: Any) -> Any:
        started = time.perf_counter()
        result = inner(*arguments, **keywords)
        spent_s[name] += time.perf_counter() - started
        return result

    setattr(owner, method, timed)


def host_ms(engine: Any, batch: int) -> tuple[float, float]:
    """Ours and vLLM's, in the median step of streams that each read a token of live text."""
    runner = StageRunner(engine, SCHEDULERS["lm"], 0.08, time.monotonic, CostModel(), lambda: None)
    clock_calls(runner, "step", "all")
    text = pb.StreamInput(chunks=[pb.TextChunk(text="word " * 10 * _NUM_STEPS)])
    for number in range(batch):
        spec = pb.OpenStream(voice="ryan", language="en", seed=number)
        runner.apply("link", pb.Command(stream=number, open=spec), 0)
        runner.apply("link", pb.Command(stream=number, input=text), 0)
    ours, theirs = [], []
    while len(ours) < _NUM_STEPS:
        spent_s.clear()
        runner.outputs = []
        runner.step()
        if len(runner.outputs) == batch:
            plugins_s = spent_s["gate"] - spent_s["scheduler"] + spent_s["logits"]
            ours.append(spent_s["all"] - spent_s["vllm"] - spent_s["our graphs"] + plugins_s)
            theirs.append(spent_s["vllm"] - spent_s["talker"] - plugins_s)
    runner.drop_link("link")
    return 1000 * statistics.median(ours), 1000 * statistics.median(theirs)


def main() -> None:
    clock_calls(FramePredictor, "step", "our graphs")
    clock_calls(LmEngine, "next_inputs", "our graphs")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "tiny")
        run_reference(checkpoint_job(folder, "tiny"))
        engine: Any = family.load_lm(folder, EngineOptions(max_streams=max(BATCHES)))
        backbone = engine.backbone
        clock_calls(backbone._engine, "step", "vllm")
        clock_calls(backbone._model, "forward", "talker")
        clock_calls(backbone._model, "compute_logits", "logits")
        clock_calls(backbone._scheduler, "schedule", "gate")
        clock_calls(type(backbone._scheduler).__base__, "schedule", "scheduler")
        print(f"Host time of a step, on the CPU with random weights. Target: at most {_TARGET}.")
        for batch in BATCHES:
            ours, theirs = host_ms(engine, batch)
            times = f"ours {ours:5.2f} ms, vLLM's {theirs:5.2f} ms"
            print(f"batch {batch:3}: {times}, ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
