"""Reads a safetensors file's header without torch, so that damage is found before start-up."""

import json
from pathlib import Path
from typing import Any

from serve_app.models.files import reading


def read_header(path: Path) -> dict[str, dict[str, Any]]:
    """Each tensor's `dtype`, `shape` and `data_offsets`, the last counted from the file's start."""
    with reading(path), path.open("rb") as file:
        file_bytes = path.stat().st_size
        data_start = 8 + int.from_bytes(file.read(8), "little")
        if data_start > file_bytes:
            raise ValueError("it is not a safetensors file")
        tensors = dict(json.loads(file.read(data_start - 8)))
        tensors.pop("__metadata__", None)
        for entry in tensors.values():
            entry["data_offsets"] = [data_start + offset for offset in entry["data_offsets"]]
        expected = max(entry["data_offsets"][1] for entry in tensors.values())
        if expected != file_bytes:
            raise ValueError(f"it has {file_bytes} bytes where {expected} are expected")
        return tensors
