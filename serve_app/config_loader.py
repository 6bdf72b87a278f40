"""Reads settings. Later sources win: defaults, YAML file, FIRSTWORD_* variables, command line."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from serve_app.config import Section, Settings
from serve_app.errors import SetupError, nearest

ENV_PREFIX = "FIRSTWORD_"
_TABLES = ("text.lexicon", "aliases.models", "aliases.voices")  # Their keys may have dots.


def setting_keys(section: type[Section] = Settings) -> Iterator[str]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from (f"{name}.{key}" for key in setting_keys(type(field.default)))
        else:
            yield name


def load_settings(
    file: Path | None = None,
    assignments: Iterable[str] = (),
    flags: Mapping[str, Any] | None = None,
    environ: Mapping[str, str] = os.environ,
) -> Settings:
    tree: dict[str, Any] = {}
    for key, value in (read_yaml(file) if file else {}).items():
        _assign(tree, str(key), value)
    # Unknown variables are passed over: Kubernetes sets some for a Service named firstword.
    for key in setting_keys():
        variable = ENV_PREFIX + key.replace(".", "_").upper()
        if variable in environ:
            _assign(tree, key, _parse(environ[variable], variable))
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SetupError(f"--set takes KEY=VALUE, not {assignment!r}")
        _assign(tree, key.strip(), _parse(text, f"--set {key}"))
    tree |= {key: value for key, value in (flags or {}).items() if value is not None}
    return check_settings(tree)


def check_settings(tree: Mapping[str, Any]) -> Settings:
    try:
        return Settings(**tree)
    except ValidationError as error:
        raise SetupError(_explain(error)) from None


def read_yaml(file: Path) -> dict[Any, Any]:
    try:
        tree = _parse(file.read_bytes(), str(file))
    except OSError as error:
        raise SetupError(f"cannot read {file}: {error.strerror}") from None
    if not isinstance(tree, dict | None):
        raise SetupError(f"{file} must hold a mapping")
    return tree or {}


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:  # Its message would quote the line, which may be secret.
        where = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SetupError(f"{origin} is not valid YAML{where}: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise SetupError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None


def _assign(tree: dict[str, Any], dotted_key: str, value: Any) -> None:
    if isinstance(value, dict) and dotted_key not in _TABLES:
        for key, child in value.items():
            _assign(tree, f"{dotted_key}.{key}", child)
        return
    is_entry = dotted_key.startswith(tuple(f"{table}." for table in _TABLES))
    *parents, leaf = dotted_key.split(".", 2 if is_entry else -1)
    for parent in parents:
        tree = tree.setdefault(parent, {})
        if not isinstance(tree, dict):
            raise SetupError(f"setting {dotted_key}: {parent} is not a section")
    if value is None and dotted_key in Settings.model_fields:
        tree.pop(leaf, None)  # A section whose lines are all commented out.
    else:
        tree[leaf] = value


def _explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        if isinstance(problem["input"], dict) and problem["input"]:
            key += f".{next(iter(problem['input']))}"
        return f"unknown setting {key}; nearest: {nearest(key, setting_keys())}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"setting {key}: {message}" if key else f"settings: {message}"
