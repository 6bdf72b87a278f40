"""Fetches and checks the configured models before any replica starts."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from serve_app.config import CanarySettings, ModelSettings
from serve_app.errors import SetupError
from serve_app.models.base import Family, ModelCard
from serve_app.models.registry import locate


@dataclass(frozen=True)
class Model:
    """One version."""

    settings: ModelSettings
    card: ModelCard
    family: Family
    path: Path
    source: str = ""  # For a replica, which may be in another folder or on another machine.
    canary: CanarySettings | None = None  # Set if this is the canary.


def open_models(configured: Iterable[ModelSettings]) -> list[Model]:
    """A canary comes right after its stable version."""
    models: list[Model] = []
    for settings in configured:
        stable = _open(settings, settings, settings.name)
        name = stable.card.name
        if name in [model.card.name for model in models]:
            raise SetupError(f"two models are named {name}; give one a `name` in the config")
        models.append(stable)
        if settings.canary:
            models.append(replace(_open(settings, settings.canary, name), canary=settings.canary))
            if models[-1].card.version == stable.card.version:
                raise SetupError(f"model {name} and its canary need different `version` labels")
    return models


def canaries_of(models: Iterable[Model]) -> dict[str, CanarySettings]:
    return {model.card.id: model.canary for model in models if model.canary}


def _open(settings: ModelSettings, own: ModelSettings | CanarySettings, name: str | None) -> Model:
    family, path = locate(own.source)
    card = family.read_card(path)
    family.check(path)
    source = str(path) if Path(own.source).expanduser().exists() else own.source
    name, voices = name or card.name, card.voices
    if list(voices) == [card.name]:  # Named after its file, which the next version's is not.
        voices = {name: voices[card.name]}
    version = own.version or hashlib.sha256(source.encode()).hexdigest()[:8]
    card = replace(card, name=name, version=version, voices=voices)
    return Model(settings, card, family, path, source)
