"""Picks an engine's device, and holds the engine to its share of it."""

import torch

from serve_app.errors import SetupError
from serve_app.models.base import EngineOptions

_CONTEXT_ALLOWANCE = 0.1  # Of a share: for the CUDA context, which no allocator counts.


def memory_fraction(options: EngineOptions) -> float:
    return options.gpu_share * (1 - _CONTEXT_ALLOWANCE)


def claim_device(options: EngineOptions) -> torch.device:
    torch.set_num_threads(options.threads)
    if not options.gpu_share:
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise SetupError(
            "a GPU was assigned, but this torch cannot use it: install the [qwen3] extra, "
            "or set lm.gpu_share and decoder.gpu_share to 0"
        )
    torch.cuda.set_per_process_memory_fraction(memory_fraction(options))
    return torch.device("cuda")
