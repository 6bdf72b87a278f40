"""Finds the family that a model's name or path belongs to."""

from functools import partial
from pathlib import Path

from serve_app.errors import SetupError
from serve_app.models.base import Family
from serve_app.models.chatterbox import family as chatterbox
from serve_app.models.cosyvoice import family as cosyvoice
from serve_app.models.outages import retry_outages
from serve_app.models.piper import family as piper
from serve_app.models.qwen3 import family as qwen3
from serve_app.models.revisions import is_local
from serve_app.models.vibevoice import family as vibevoice

# Qwen3-TTS is last, since it takes any other hub name, or folder with a config.json.
FAMILIES: tuple[Family, ...] = (piper, vibevoice, cosyvoice, chatterbox, qwen3)


def locate(
    source: str, revision: str | None = None, is_patient: bool = False
) -> tuple[Family, Path]:
    """Downloads what is missing. If `is_patient`, it waits for ever for an outage to end."""
    if revision and is_local(source):
        raise SetupError(f"{source} is a file or folder, and only a hub's model has a revision")
    for family in FAMILIES:
        if path := retry_outages(partial(family.locate, source, revision), is_patient):
            return family, path
    if is_local(source):
        expected = ", or ".join(family.FILES for family in FAMILIES)
        raise SetupError(f"{source} is not a model: expected {expected}")
    examples = ", ".join(family.EXAMPLE for family in FAMILIES)
    raise SetupError(
        f"model {source} not found: it is no file or folder, and no name like {examples}"
    )
