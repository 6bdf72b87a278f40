"""Finds the family that a model's name or path belongs to."""

from pathlib import Path

from serve_app.errors import SetupError
from serve_app.models.base import Family
from serve_app.models.chatterbox import family as chatterbox
from serve_app.models.cosyvoice import family as cosyvoice
from serve_app.models.piper import family as piper
from serve_app.models.qwen3 import family as qwen3
from serve_app.models.vibevoice import family as vibevoice

# Qwen3-TTS is last, since it takes any other hub name, or folder with a config.json.
FAMILIES: tuple[Family, ...] = (piper, vibevoice, cosyvoice, chatterbox, qwen3)


def locate(source: str) -> tuple[Family, Path]:
    for family in FAMILIES:
        if path := family.locate(source):
            return family, path
    if Path(source).expanduser().exists():
        expected = ", or ".join(family.FILES for family in FAMILIES)
        raise SetupError(f"{source} is not a model: expected {expected}")
    examples = ", ".join(family.EXAMPLE for family in FAMILIES)
    raise SetupError(
        f"model {source} not found: it is no file or folder, and no name like {examples}"
    )
