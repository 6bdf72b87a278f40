"""Finds the family that a model's name or path belongs to."""

from pathlib import Path

from serve_app.errors import SetupError
from serve_app.models.base import Family
from serve_app.models.piper import family as piper
from serve_app.models.qwen3 import family as qwen3

FAMILIES: tuple[Family, ...] = (piper, qwen3)


def locate(source: str) -> tuple[Family, Path]:
    for family in FAMILIES:
        if path := family.locate(source):
            return family, path
    if Path(source).expanduser().exists():
        expected = ", or ".join(family.FILES for family in FAMILIES)
        raise SetupError(f"{source} is not a model: expected {expected}")
    examples = " or ".join(family.EXAMPLE for family in FAMILIES)
    raise SetupError(
        f"model {source} not found: it is no file or folder, and no name like {examples}"
    )
