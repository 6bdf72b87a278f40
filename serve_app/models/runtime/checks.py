"""What a torch family checks before any replica starts. It does not import torch."""

import importlib.util
import zipfile
from pathlib import Path

from serve_app.errors import SetupError
from serve_app.models.files import read_json, reading
from serve_app.models.runtime.text_reader import MERGES, VOCABULARY


def check_installed(family: str, *more_modules: str) -> None:
    if not all(map(importlib.util.find_spec, ("torch", "tokenizers", *more_modules))):
        raise SetupError(
            f"{family} needs torch and vLLM: install Firstword with its [gpu] extra for a GPU, "
            "or run `make setup` for the CPU"
        )


def check_archive(path: Path) -> None:
    """A `.pt` file is a zip archive, whose index is at its end. This reads no tensor."""
    with reading(path), zipfile.ZipFile(path) as archive:
        pickles = [name for name in archive.namelist() if name.endswith("/data.pkl")]
        if not pickles:
            raise ValueError("torch did not save it")
        archive.read(pickles[0])  # Which compares its checksum.


def check_vocabulary(folder: Path) -> None:
    read_json(folder / VOCABULARY)
    with reading(folder / MERGES):
        (folder / MERGES).read_text("utf-8")
