"""Fetches and checks the configured models before any replica starts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from serve_app.config import ModelSettings
from serve_app.errors import SetupError
from serve_app.models.base import Family, ModelCard
from serve_app.models.registry import locate


@dataclass(frozen=True)
class Model:
    settings: ModelSettings
    card: ModelCard
    family: Family
    path: Path

    @property
    def source(self) -> str:
        """For a replica, which may be in another folder or on another machine."""
        local = Path(self.settings.source).expanduser()
        return str(self.path) if local.exists() else self.settings.source


def open_models(configured: Iterable[ModelSettings]) -> list[Model]:
    models: dict[str, Model] = {}
    for settings in configured:
        family, path = locate(settings.source)
        card = family.read_card(path)
        family.check(path)
        card = replace(card, name=settings.name or card.name)
        if card.name in models:
            raise SetupError(f"two models are named {card.name}; give one a `name` in the config")
        models[card.name] = Model(settings, card, family, path)
    return list(models.values())
