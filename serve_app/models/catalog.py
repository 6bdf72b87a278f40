"""Fetches and checks the configured models before any replica starts."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from serve_app.config import CanarySettings, ModelSettings
from serve_app.errors import SetupError
from serve_app.models.base import Family, ModelCard
from serve_app.models.registry import locate
from serve_app.models.revisions import MAIN, commit_of, is_local, pin


@dataclass(frozen=True)
class Model:
    """One version."""

    settings: ModelSettings
    card: ModelCard
    family: Family
    path: Path
    # For a replica, which may be in another folder or on another machine. A hub's name is pinned
    # to its commit, so that all load the same weights, and those with others can be told apart.
    source: str = ""
    canary: CanarySettings | None = None  # Set if this is the canary.


def open_models(configured: Iterable[ModelSettings], is_patient: bool = False) -> list[Model]:
    """A canary comes right after its stable version. `is_patient` is as for `locate`."""
    models: list[Model] = []
    for settings in configured:
        stable = _open(settings, settings, settings.name, is_patient)
        name = stable.card.name
        if name in [model.card.name for model in models]:
            raise SetupError(f"two models are named {name}; give one a `name` in the config")
        models.append(stable)
        if settings.canary:
            canary = _open(settings, settings.canary, name, is_patient)
            models.append(replace(canary, canary=settings.canary))
            if canary.card.version == stable.card.version:
                raise SetupError(f"model {name} and its canary need different `version` labels")
    return models


def canaries_of(models: Iterable[Model]) -> dict[str, CanarySettings]:
    return {model.card.id: model.canary for model in models if model.canary}


def _open(
    settings: ModelSettings, own: ModelSettings | CanarySettings, name: str | None, is_patient: bool
) -> Model:
    family, path = locate(own.source, own.revision, is_patient)
    card = family.read_card(path)
    family.check(path)
    source, commit = (str(path), "") if is_local(own.source) else (own.source, commit_of(path))
    name, voices = name or card.name, card.voices
    if list(voices) == [card.name]:  # Named after its file, which the next version's is not.
        voices = {name: voices[card.name]}
    version = own.version or _default_label(source, own.revision)
    card = replace(card, name=name, version=version, commit=commit, voices=voices)
    return Model(settings, card, family, path, pin(source, commit))


def _default_label(source: str, revision: str | None) -> str:
    """From the config and not the commit: a branch that moves must not undo a rollback."""
    named = source if revision == MAIN else pin(source, revision)
    return hashlib.sha256(named.encode()).hexdigest()[:8]
