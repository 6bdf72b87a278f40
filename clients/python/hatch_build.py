"""Brings in the `firstword` package, which a checkout keeps at its root and an sdist keeps here."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SourceHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        source = root / "firstword" if (root / "PKG-INFO").exists() else root / "../../firstword"
        if version != "editable":
            build_data["force_include"][str(source.resolve())] = "firstword"
