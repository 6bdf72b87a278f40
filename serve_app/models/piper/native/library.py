"""Chooses and loads the compiled kernels that this CPU can run."""

import ctypes
import importlib.metadata
import os
import platform
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from serve_app.errors import SetupError
from serve_app.models.piper.native import build
from serve_app.models.piper.native.abi import StepStruct
from serve_app.models.piper.native.build import INSTRUCTION_SETS, PROBE, library_name

VARIABLE = "PIPER_KERNELS"
ONNX_RUNTIME = "onnxruntime"


def _find_folder() -> Path:
    """Ray's workers import from the current folder first, which may be an unbuilt checkout."""
    beside = Path(__file__).with_name("lib")
    inside = Path(*__name__.split(".")).with_name("lib")
    installed = (d.locate_file(inside) for d in importlib.metadata.distributions(name="firstword"))
    return next((f for f in (beside, *(Path(str(p)) for p in installed)) if f.exists()), beside)


FOLDER = _find_folder()


class NoKernels(Exception):
    """Says why ONNX Runtime has to do the work."""


@dataclass(frozen=True)
class Kernels:
    name: str
    run_step: Callable[[StepStruct, list[NDArray[Any]]], None]  # The arrays are in C's order.


def built() -> bool:
    """Libraries from other source would misread the structs."""
    stamp = FOLDER / build.FINGERPRINT
    return stamp.exists() and stamp.read_text() == build.fingerprint()


def available() -> list[str]:
    """The fastest first. Raises NoKernels if there is none."""
    if platform.machine() not in build.BY_MACHINE:
        raise NoKernels(f"it has no kernels for {platform.machine()} on {platform.system()}")
    if not built():
        raise NoKernels(
            "its kernels were not built, or are out of date; with a C compiler at hand, install "
            "Firstword again with --force-reinstall --no-deps --no-cache-dir"
        )
    probe = _open(PROBE)
    if names := [name for name in INSTRUCTION_SETS if probe.supports(name.encode())]:
        return names
    raise NoKernels("its kernels need AVX2 or NEON, which this CPU lacks")


def choose() -> Kernels | None:
    """None if the operator has asked for ONNX Runtime. Raises NoKernels if there is no choice."""
    wanted = os.environ.get(VARIABLE) or "auto"
    if wanted == ONNX_RUNTIME:
        return None
    if wanted == "auto":
        return load(available()[0])
    try:
        names = available()
    except NoKernels:
        names = []
    if wanted not in names:
        choices = ", ".join(["auto", *names, ONNX_RUNTIME])
        raise SetupError(f"{VARIABLE} is {wanted!r}, but here it can only be one of {choices}")
    return load(wanted)


def load(name: str) -> Kernels:
    function = _open(name).run_step  # ctypes releases the GIL for the call.
    function.argtypes, function.restype = [ctypes.c_void_p] * 7, None

    def run_step(step: StepStruct, arrays: list[NDArray[Any]]) -> None:
        function(ctypes.byref(step), *(array.ctypes.data for array in arrays))

    return Kernels(name, run_step)


def _open(name: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(FOLDER / library_name(name)))
    except OSError as error:
        raise NoKernels(f"its kernels do not load: {error}") from None
