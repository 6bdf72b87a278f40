"""The rendered chart: what an API server would hold."""

import base64
import json
from pathlib import Path
from typing import Any

import yaml

from tests.pods.host import run

Manifest = dict[str, Any]
NAMESPACE = "speech"


class Release:
    def __init__(self, chart: Path, values: Manifest, previous: "Release | None" = None) -> None:
        command = ["helm", "template", "tts", chart, f"--namespace={NAMESPACE}", "--values=-"]
        documents = yaml.safe_load_all(run(*command, stdin=json.dumps(values)))
        self._objects = {(d["kind"], d["metadata"]["name"]): d for d in documents if d}
        if previous:  # As the chart's `lookup` would.
            self._objects |= {key: d for key, d in previous._objects.items() if key[0] == "Secret"}

    def only(self, kind: str) -> Manifest:
        (found,) = (document for key, document in self._objects.items() if key[0] == kind)
        return found

    def add_secret(self, name: str, data: dict[str, str]) -> None:
        self._objects["Secret", name] = {"stringData": data}

    def data(self, kind: str, name: str) -> dict[str, str]:
        """Of a Secret or a ConfigMap."""
        found = self._objects[kind, name]
        data = found.get("data") or {}
        if kind == "Secret":
            data = {key: base64.b64decode(value).decode() for key, value in data.items()}
        return data | found.get("stringData", {})
