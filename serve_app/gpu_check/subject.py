"""What the check needs of a model, whatever its family."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, Protocol

from serve_app.errors import SetupError
from serve_app.models.base import Engine, EngineOptions, ModelCard

FAMILIES = ("vibevoice", "cosyvoice", "chatterbox")  # Their shapes' names begin so.


class Subject(Protocol):
    @property
    def card(self) -> ModelCard: ...

    def load(self, stage: str, options: EngineOptions) -> Engine[Any]: ...


@dataclass(frozen=True)
class Shape:
    """One of the shapes in `families/`, with random weights."""

    source: str

    @property
    def card(self) -> ModelCard:
        card: ModelCard = self._module.card(self.source)
        return card

    def load(self, stage: str, options: EngineOptions) -> Engine[Any]:
        engine: Engine[Any] = getattr(self._module, f"load_{stage}")(self.source, options)
        return engine

    @property
    def _module(self) -> ModuleType:
        family = next(name for name in FAMILIES if self.source.startswith(name))
        module = import_module(f"serve_app.gpu_check.families.{family}")
        if self.source not in module.SHAPES:
            raise SetupError(f"{self.source} is none of {', '.join(module.SHAPES)}")
        return module
