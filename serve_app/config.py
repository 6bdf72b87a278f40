"""Typed settings. Later sources win: defaults, YAML file, FIRSTWORD_* variables, command line."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from serve_app.errors import SetupError, nearest

DEFAULT_MODEL = "en_US-ljspeech-medium"
ENV_PREFIX = "FIRSTWORD_"
Stage = Literal["lm", "decoder"]
STAGES: tuple[Stage, ...] = ("lm", "decoder")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class RouterSettings(Section):
    replicas: int = Field(default=1, ge=1)


class StageSettings(Section):
    min_replicas: int = Field(default=1, ge=1)
    max_replicas: int | None = Field(default=None, ge=1)
    cpus: float | None = Field(default=None, gt=0)
    gpu_share: float | None = Field(default=None, ge=0, le=1)
    max_streams: int | None = Field(default=None, ge=1, le=4096)
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.max_replicas is not None and self.max_replicas < self.min_replicas:
            raise ValueError("max_replicas is below min_replicas")
        return self


class TextSettings(Section):
    idle_ms: float = Field(default=500, gt=0)
    segment_s: float = Field(default=30, ge=1, le=30)
    max_chars: int = Field(default=100_000, ge=1, le=1_000_000)


class StreamSettings(Section):
    window_s: float = Field(default=4, ge=1)
    timeout_s: float = Field(default=120, gt=0)


class ModelSettings(Section):
    source: str = Field(min_length=1)
    name: str | None = Field(default=None, min_length=1)
    lm: StageSettings = StageSettings()
    decoder: StageSettings = StageSettings()

    @model_validator(mode="before")
    @classmethod
    def _from_source(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value


class Settings(Section):
    host: str = "127.0.0.1"
    grpc_port: int = Field(default=50051, ge=1, le=65535)
    http_port: int = Field(default=8000, ge=1, le=65535)
    models: list[ModelSettings] = Field(default=[ModelSettings(source=DEFAULT_MODEL)], min_length=1)
    router: RouterSettings = RouterSettings()
    lm: StageSettings = StageSettings()
    decoder: StageSettings = StageSettings()
    text: TextSettings = TextSettings()
    stream: StreamSettings = StreamSettings()

    def stage(self, model: ModelSettings, stage: Stage) -> StageSettings:
        """The cluster's settings for a stage, under the model's own."""
        own = getattr(model, stage).model_dump(exclude_unset=True)
        return StageSettings(**getattr(self, stage).model_dump() | own)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.grpc_port == self.http_port:
            raise ValueError("grpc_port and http_port are the same")
        for model in self.models:
            for stage in STAGES:
                self.stage(model, stage)
        return self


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
    for key, value in _read_file(file).items():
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
    try:
        return Settings(**tree)
    except ValidationError as error:
        raise SetupError(_explain(error)) from None


def _read_file(file: Path | None) -> dict[Any, Any]:
    if file is None:
        return {}
    try:
        tree = _parse(file.read_bytes(), str(file))
    except OSError as error:
        raise SetupError(f"cannot read {file}: {error.strerror}") from None
    if not isinstance(tree, dict | None):
        raise SetupError(f"{file} must hold a mapping of settings")
    return tree or {}


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:
        raise SetupError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None


def _assign(tree: dict[str, Any], dotted_key: str, value: Any) -> None:
    if isinstance(value, dict):
        for key, child in value.items():
            _assign(tree, f"{dotted_key}.{key}", child)
        return
    *parents, leaf = dotted_key.split(".")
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
