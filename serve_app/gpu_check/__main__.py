"""Checks a model's Triton kernels and CUDA graphs, times its steps, and loads its engines.

It needs only torch and NumPy. It exits with 1 if a check fails; times are only reported.
"""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

from serve_app.errors import SetupError, first_line
from serve_app.gpu_check.shapes import SHAPES
from serve_app.gpu_check.subject import FAMILIES


def main() -> None:
    arguments = _parse()
    os.environ["PYTHONUNBUFFERED"] = "1"  # The workers print too.
    try:
        from serve_app.gpu_check.run import run

        faults = run(arguments)
    except ModuleNotFoundError as error:
        sys.exit(f"firstword-gpu-check: it needs {error.name}: install the [gpu] extra")
    except SetupError as error:
        sys.exit(f"firstword-gpu-check: {first_line(error)}")
    if faults:
        sys.exit("FAILED: " + "; ".join(faults))


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="firstword-gpu-check", description=__doc__)
    add = parser.add_argument
    known = ", ".join([*SHAPES, "vibevoice", "cosyvoice3", "cosyvoice2", "chatterbox"])
    add(
        "model",
        nargs="?",
        default="1.7B",
        help=f"a Qwen3-TTS folder, or for random weights one of {known}",
    )
    add("--cpu", action="store_true", help="run without a GPU, to try the command out")
    add("--backbone", choices=["torch", "vllm"], default="torch")
    for stage in ("lm", "decoder"):
        add(f"--{stage}-dtype", choices=["auto", "float32", "bfloat16"], default="auto")
    add("--batches", type=_positive(int), nargs="+", default=[1, 8, 32, 64, 128, 256, 500])
    add("--rates", type=_positive(float), nargs="*", default=[1, 20, 100], help="arrivals a second")
    add("--seconds", type=_positive(float), default=20, help="of arrivals at each rate")
    add("--max-step-ms", type=_positive(float), default=10, help="as the setting of that name")
    add("--profile", action="store_true", help="list Qwen3-TTS's costliest kernels")
    arguments = parser.parse_args()
    is_shape = arguments.model in SHAPES or arguments.model.startswith(FAMILIES)
    if not is_shape and not Path(arguments.model).is_dir():
        parser.error(f"{arguments.model} is no folder, and none of {known}")
    return arguments


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def positive(text: str) -> float:
        if not 0 < (value := kind(text)) < float("inf"):
            raise ValueError
        return value

    return positive


if __name__ == "__main__":
    main()
