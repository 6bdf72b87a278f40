"""Writes the files that follow from others. Usage: generate.py [FOLDER]"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from serve_app import config
from serve_app.telemetry import catalog
from serve_app.telemetry.catalog import CATALOG, PREFIX

ROOT = Path(__file__).parents[1]
_NOTICE = "<!-- Written by `make generate`, from {}. -->"


def settings_page() -> str:
    sections: dict[str, tuple[str, type[config.Section]]] = {
        "Top level": ("", config.Settings),
        "Each entry of `models`": ("", config.ModelSettings),
        "A model's `canary`": ("canary.", config.CanarySettings),
        "Each entry of `styles`": ("styles.NAME.", config.StyleSettings),
    }
    for name, field in config.Settings.model_fields.items():
        if isinstance(field.default, config.Section):
            sections[f"`{name}`"] = (f"{name}.", type(field.default))
    del sections["`decoder`"]
    lines = ["# Settings", "", _NOTICE.format("serve_app/config.py"), ""]
    lines.append("Look up a setting here. [Configuration](configuration.md) says how to set it.")
    for title, (prefix, section) in sections.items():
        title = "`lm` and `decoder`" if prefix == "lm." else title
        lines += ["", f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        lines += _setting_rows(prefix, section)
    return "\n".join(lines) + "\n"


def _setting_rows(prefix: str, section: type[config.Section]) -> Iterator[str]:
    for name, field in section.model_fields.items():
        if not field.description:
            assert isinstance(field.default, config.Section), f"{name} needs a docstring"
            continue
        default = "required" if field.is_required() else field.default
        default = (
            config.DEFAULT_MODEL if (section, name) == (config.Settings, "models") else default
        )
        default = "unset" if default is None or isinstance(default, config.Section) else default
        default = "empty" if default in ("", {}) else default
        keys = f"`{prefix}{name}`" + (f", `decoder.{name}`" if prefix == "lm." else "")
        yield f"| {keys} | {default} | {' '.join(field.description.split())} |"


def metrics_page() -> str:
    lines = ["# Metrics", "", _NOTICE.format("serve_app/telemetry/catalog.py"), ""]
    lines += [
        "Look up a metric here. [Operations](operations.md#metrics) says how to collect them.",
        "Every series has the labels `stage`, `replica`, `replica_node` and, in Kubernetes,",
        "`replica_pod`, of the process that reports it. A stage replica's also have `model` and",
        "`version`.",
        "",
        "| Name | Type | More labels | Meaning |",
        "|---|---|---|---|",
    ]
    for name, metric in CATALOG.items():
        full_name = PREFIX + name + "_total" * (metric.kind == "counter")
        lines.append(
            f"| `{full_name}` | {metric.kind} | {', '.join(metric.labels)} | {metric.help}. |"
        )
    lines += ["", "| Label | Values |", "|---|---|"]
    for label, values in {
        "`cause` of a refusal": catalog.REFUSAL_CAUSES,
        "`cause` of an [underrun](operations.md#underruns)": catalog.UNDERRUN_CAUSES,
        "`for_stage`": ("router", *config.STAGES),
        "`kind`": catalog.TIMEOUT_KINDS,
        "`outcome`": catalog.OUTCOMES,
    }.items():
        lines.append(f"| {label} | {', '.join(f'`{value}`' for value in values)} |")
    lines += [
        "",
        "`rejected` is the client's fault, such as bad text, and `failed` is the cluster's.",
        "Only the oldest router reports `listener_room`, `pressure_target` and the replica counts.",
    ]
    return "\n".join(lines) + "\n"


def values_schema() -> str:
    def expand(node: dict[str, Any]) -> dict[str, Any]:
        if "type" in node:
            return node
        properties = {key: expand(child) for key, child in node.items()}
        return {"type": "object", "additionalProperties": False, "properties": properties}

    def without_prose(node: Any) -> Any:
        if not isinstance(node, dict):
            return [without_prose(item) for item in node] if isinstance(node, list) else node
        prose = ("title", "description", "default", "format")
        return {key: without_prose(child) for key, child in node.items() if key not in prose}

    own = without_prose(config.Settings.model_json_schema(ref_template="#/definitions/{model}"))
    models = own["properties"]["models"]
    models["items"] = {"anyOf": [{"type": "string", "minLength": 1}, models["items"]]}
    schema = expand(yaml.safe_load((ROOT / "cluster/chart.schema.yaml").read_text())["values"])
    schema["properties"] |= own["properties"]
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "definitions": own["$defs"]}
    return json.dumps(head | schema, indent=1) + "\n"


def main() -> None:
    folder = Path(sys.argv[1]) if sys.argv[1:] else ROOT
    files = {
        "docs/settings.md": settings_page(),
        "docs/metrics.md": metrics_page(),
        "helm/firstword/values.schema.json": values_schema(),
    }
    for name in ("alerts.yaml", "dashboard.json"):  # A chart cannot read outside its folder.
        files[f"helm/firstword/files/{name}"] = (ROOT / "cluster" / name).read_text()
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


if __name__ == "__main__":
    main()
