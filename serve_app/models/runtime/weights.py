"""Hands out a checkpoint's tensors by name, and keeps account of them."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from serve_app.errors import SetupError
from serve_app.models.files import reading
from serve_app.models.runtime.device import has_bfloat16


def load_pickled(path: Path) -> Any:
    """Maps a `.pt` file. It may hold tensors and plain containers, and can run no code."""
    with reading(path):
        try:
            return torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        except pickle.UnpicklingError:  # Torch's message advises loading it unrestricted.
            raise ValueError("it holds more than tensors, or is not a pickle") from None


class Weights:
    def __init__(
        self, tensors: Mapping[str, Tensor], device: torch.device, dtype: str, origin: str
    ) -> None:
        """A `dtype` of "auto" is the checkpoint's own if the device has it, and else float32.

        It is never float16, which gives NaNs.
        """
        self._tensors, self.origin = tensors, origin
        self._unused = set(tensors)
        self.device = device
        if dtype == "auto":
            is_bfloat16 = max(tensors.values(), key=Tensor.numel).dtype == torch.bfloat16
            dtype = "bfloat16" if is_bfloat16 and has_bfloat16(device) else "float32"
        elif dtype == "bfloat16" and not has_bfloat16(device):
            raise SetupError("this GPU has no bfloat16: set the stage's dtype to auto or float32")
        self.dtype_name = dtype
        self.dtype: torch.dtype = getattr(torch, dtype)

    @classmethod
    def load(
        cls, path: Path, device: torch.device, dtype: str, without_prefix: str = ""
    ) -> "Weights":
        """Maps the file, so a tensor that nobody takes is never read."""
        from safetensors.torch import load_file  # The GPU check runs with torch alone.

        with reading(path):
            stored = load_pickled(path) if path.suffix == ".pt" else load_file(path)
            tensors = {
                name.removeprefix(without_prefix): value
                for name, value in stored.items()
                if isinstance(value, Tensor)  # Training leaves its epoch and step beside them.
            }
            if not tensors:
                raise ValueError("it has no tensors")
            return cls(tensors, device, dtype, str(path))

    def in_dtype(self, dtype: str, device: torch.device | None = None) -> "Weights":
        """The same tensors, with an account of their own."""
        return Weights(self._tensors, device or self.device, dtype, self.origin)

    @property
    def num_claimed_bytes(self) -> int:
        unused = sum(self._tensors[name].numel() for name in self._unused)
        return self.num_bytes - unused * self.dtype.itemsize

    @property
    def num_bytes(self) -> int:
        return sum(tensor.numel() for tensor in self._tensors.values()) * self.dtype.itemsize

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def shape(self, name: str) -> torch.Size:
        """It does not count as a use."""
        return self._find(name).shape

    def take(self, name: str, dtype: torch.dtype | None = None) -> Tensor:
        return self.claim(name).to(self.device, dtype or self.dtype, copy=True)

    def on_host(self, name: str) -> Tensor:
        return self.claim(name).to(torch.float32, copy=True)

    def claim(self, name: str) -> Tensor:
        """The tensor as stored, for one that something else loads."""
        if not self._find(name).is_floating_point():
            raise SetupError(f"tensor {name} of {self.origin} is quantised, which is not supported")
        self._unused.discard(name)
        return self._tensors[name]

    def with_bias(self, name: str) -> tuple[Tensor, Tensor]:
        return self.take(f"{name}.weight"), self.take(f"{name}.bias")

    def check_all_used(self, except_under: tuple[str, ...]) -> None:
        """A tensor that nothing took means a model that we would run wrongly."""
        if unknown := sorted(name for name in self._unused if not name.startswith(except_under)):
            raise SetupError(
                f"model file {self.origin} does not match its config: "
                f"{len(unknown)} tensors are unknown, such as {unknown[0]}"
            )

    def _find(self, name: str) -> Tensor:
        if name not in self._tensors:
            raise SetupError(f"model file {self.origin} is damaged: it has no tensor {name}")
        return self._tensors[name]
