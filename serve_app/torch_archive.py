"""Reads a file of `torch.save` into NumPy arrays, without torch and without running its code."""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_STORAGES = {"FloatStorage": "<f4", "BFloat16Storage": "<u2", "LongStorage": "<i8"}
Name = tuple[str, str]  # A module, and a class or function of it.


def read_archive(path: Path, stand_ins: Mapping[Name, type] | None = None) -> Any:
    """Bfloat16 comes as float32. Any class but a dict is refused, unless it has a stand-in."""
    with zipfile.ZipFile(path) as archive:
        return _Reader(archive, stand_ins or {}).load()


class _Reader(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile, stand_ins: Mapping[Name, type]) -> None:
        self._archive, self._folder = archive, archive.namelist()[0].partition("/")[0]
        self._allowed: dict[Name, Any] = {
            ("collections", "OrderedDict"): OrderedDict,
            ("torch._utils", "_rebuild_tensor_v2"): _view,
            **{("torch", name): dtype for name, dtype in _STORAGES.items()},
            **stand_ins,
        }
        super().__init__(archive.open(f"{self._folder}/data.pkl"))

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self._allowed:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not allowed")
        return self._allowed[module, name]

    def persistent_load(self, reference: Any) -> NDArray[Any]:
        _, dtype, key, *_ = reference
        if dtype not in _STORAGES.values():
            raise pickle.UnpicklingError("it has an unknown kind of tensor")
        values = np.frombuffer(self._archive.read(f"{self._folder}/data/{key}"), dtype)
        return (values.astype(np.uint32) << 16).view(np.float32) if dtype == "<u2" else values


def _view(
    values: NDArray[Any], offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: object
) -> NDArray[Any]:
    """NumPy refuses a view that reaches outside its buffer."""
    size = values.itemsize
    return np.ndarray(shape, values.dtype, values, offset * size, [size * n for n in strides])
