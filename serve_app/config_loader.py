"""Reads settings. Later sources win: defaults, YAML file, FIRSTWORD_* variables, command line."""

import copy
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from serve_app.config import Section, Settings
from serve_app.errors import SetupError, nearest
from serve_app.yaml_reader import Shape, is_blank, read_value, read_yaml

ENV_PREFIX = "FIRSTWORD_"
_TABLES = ("text.lexicon", "aliases.models", "aliases.voices")  # Their keys may have dots.
_GUARDS = ("auth", "tls")  # No slip may turn these off: not an empty variable, nor a repeat.
_QUOTE = "YAML has not read it as text, so put it in quotes"
_logger = logging.getLogger("firstword")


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
    overrides = list(_overrides(assignments, environ))
    given_flags = {key: value for key, value in (flags or {}).items() if value is not None}

    def check(written: dict[str, Any]) -> Settings:
        tree: dict[str, Any] = {}
        for key, value in copy.deepcopy([*written.items(), *overrides]):
            _assign(tree, key, value)
        return check_settings(tree | given_flags)

    return read_yaml(file, Settings, check, always_merged=_GUARDS) if file else check({})


def check_settings(tree: Mapping[str, Any]) -> Settings:
    """For values that Ray or Helm has read, how they were written is lost."""
    try:
        settings = Settings(**tree)
    except ValidationError as error:
        raise SetupError(_explain(error)) from None
    for path in _numbers_for_text(tree, Shape(Settings)):
        _logger.warning("setting %s may have lost digits: %s", path, _QUOTE)
    return settings


def warn_if_open(settings: Settings) -> None:
    origins = settings.auth.allowed_origins
    if not settings.auth.keys_file and (origins is None or "*" in origins):
        _logger.warning(
            "No key is needed, so any web page in a browser that can reach this server can use it. "
            "Set auth.keys_file or auth.allowed_origins."
        )


def _numbers_for_text(value: Any, shape: Shape) -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _numbers_for_text(child, shape.child(str(key)))
    elif shape.is_text and isinstance(value, int | float):
        yield shape.path


def _overrides(assignments: Iterable[str], environ: Mapping[str, str]) -> Iterator[tuple[str, Any]]:
    # Unknown variables are passed over: Kubernetes sets some for a Service named firstword.
    variables = {key: ENV_PREFIX + key.replace(".", "_").upper() for key in setting_keys()}
    given = [(key, environ[name], name) for key, name in variables.items() if name in environ]
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise SetupError(f"--set takes KEY=VALUE, not {assignment!r}")
        given.append((key.strip(), text, f"--set {key}"))
    for key, text, origin in given:
        if key.partition(".")[0] in _GUARDS and is_blank(text):
            _logger.warning("%s is empty, and is ignored; `null` clears a setting", origin)
        else:
            yield key, read_value(text, origin, Shape(Settings).at(key))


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
    if problem["type"] == "string_type" and isinstance(problem["input"], int | float | date):
        message = _QUOTE
    return f"setting {key}: {message}" if key else f"settings: {message}"
