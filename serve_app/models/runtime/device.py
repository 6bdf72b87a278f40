"""Picks an engine's device, holds the engine to its share of it, and moves data to and from it."""

import ctypes
import os
import shutil
import sysconfig
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from serve_app.errors import SetupError
from serve_app.models.base import EngineOptions

_CONTEXT_ALLOWANCE = 0.1  # Of a share: for the CUDA context, which no allocator counts.
_FIRST_DRIVERS = {12: "driver 525 or later", 13: "driver 580 or later"}  # By CUDA's major version.


def claim_device(options: EngineOptions) -> torch.device:
    torch.set_num_threads(options.threads)
    if not options.gpu_share:
        return torch.device("cpu")
    with warnings.catch_warnings(action="ignore"):  # Ours says it in one line.
        if not torch.cuda.is_available():
            raise SetupError(_why_no_gpu())
    torch.cuda.set_per_process_memory_fraction(_memory_fraction(options))
    return torch.device("cuda")


def allowed_bytes(options: EngineOptions) -> int:
    """Of a GPU's memory."""
    return int(torch.cuda.get_device_properties(0).total_memory * _memory_fraction(options))


def has_bfloat16(device: torch.device) -> bool:
    """Torch can emulate it on cards before Ampere, but vLLM refuses them."""
    return device.type != "cuda" or torch.cuda.get_device_capability(device) >= (8, 0)


def check_compiler() -> None:
    """Triton builds its launchers with one. Without, the error comes from deep in a compilation."""
    named = os.environ.get("CC")
    if not any(map(shutil.which, [named] if named else ["gcc", "clang"])):
        cause = f"CC names {named}, which is not there" if named else "install gcc, or set CC"
        raise SetupError(f"a GPU replica needs a C compiler for Triton: {cause}")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise SetupError("a GPU replica needs Python's C headers for Triton: install python3-dev")


def upload(values: NDArray[Any], device: torch.device) -> Tensor:
    """It does not wait for the device, as `torch.tensor(..., device=...)` would."""
    tensor = torch.from_numpy(np.ascontiguousarray(values))
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def download(tensor: Tensor) -> NDArray[Any]:
    """A copy. This is where a step waits for the device."""
    host = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=tensor.is_cuda)
    return host.copy_(tensor).numpy()


def _memory_fraction(options: EngineOptions) -> float:
    return options.gpu_share * (1 - _CONTEXT_ALLOWANCE)


def _why_no_gpu() -> str:
    if not torch.version.cuda:
        return (
            "a GPU was assigned, but this torch cannot use it: install the [gpu] extra, "
            "or set lm.gpu_share and decoder.gpu_share to 0"
        )
    found, needed = _driver_cuda_version(), int(torch.version.cuda.split(".")[0])
    if found is None:
        return "libcuda.so.1 was not found: is the NVIDIA driver installed, and mounted here?"
    if found[0] < needed:
        driver = _FIRST_DRIVERS.get(needed, "a later one")
        return (
            f"the NVIDIA driver is too old: it runs CUDA {found[0]}.{found[1]}, "
            f"and this torch is built for CUDA {needed}, which needs {driver}"
        )
    return "the NVIDIA driver shows this process no GPU: check CUDA_VISIBLE_DEVICES and nvidia-smi"


def _driver_cuda_version() -> tuple[int, int] | None:
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return None
    return version.value // 1000, version.value % 1000 // 10
