"""The file of API keys. It holds their hashes only."""

import hashlib
import logging
import re
import secrets
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, ValidationError, model_validator

from serve_app.access.owners import assign_owners
from serve_app.config import Section
from serve_app.errors import RequestError, SetupError, Status
from serve_app.files import replace_file
from serve_app.retyped import KEEPS_UNQUOTED, Unquoted
from serve_app.voices.store import VoiceStore
from serve_app.watched import Watched
from serve_app.yaml_reader import read_yaml

_PREFIX = "fw_"


class Key(Section):
    name: Annotated[str, Field(min_length=1), KEEPS_UNQUOTED]
    sha256: str = Field(pattern=r"^[0-9a-fA-F]{64}$")
    max_streams: int | None = Field(default=None, ge=1)
    chars_per_minute: float | None = Field(default=None, gt=0)
    priority: Literal["interactive", "batch"] = "interactive"
    admin: bool = False
    _owner: str = ""  # Set by the ring that holds it.


class KeyFile(Section):
    version: Literal[1] = 1
    keys: list[Key]

    @model_validator(mode="after")
    def _check_unique(self) -> Self:
        if len({key.name for key in self.keys}) < len(self.keys):
            raise ValueError("two keys have the same name")
        if len({key.sha256.lower() for key in self.keys}) < len(self.keys):
            raise ValueError("two keys have the same sha256")
        return self


def new_secret() -> str:
    return _PREFIX + secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    """A plain hash is enough, since a key is random and long."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def read_keys(path: Path) -> list[Key]:
    return read_yaml(path, KeyFile, partial(_check, path), join=_join)


def _check(path: Path, tree: dict[str, Any]) -> list[Key]:
    if tree.get("keys") is None:
        tree = tree | {"keys": []}
    try:
        return KeyFile.model_validate(tree).keys
    except ValidationError as error:
        # Never the value: someone may have written a key where its hash belongs.
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "keys"
        where = re.sub(rf"{_PREFIX}\S*", "...", where)
        raise SetupError(f"{path}: {where}: {problem['msg']}") from None


def _join(earlier: list[Any], later: list[Any]) -> list[Any]:
    """An entry of the later list replaces one with its name or its hash."""

    def marks(entry: Any) -> set[tuple[str, str]]:
        fields = entry if isinstance(entry, dict) else {}
        return {("name", str(fields.get("name"))), ("sha256", str(fields.get("sha256")).lower())}

    taken = set().union(*map(marks, later))
    kept = [entry for entry in earlier if not marks(entry) & taken]
    return kept + [entry for entry in later if entry is not None]


class _Dumper(yaml.SafeDumper):
    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, Unquoted):  # In quotes, it would not look for its former voices.
            return yaml.ScalarNode(self.resolve(yaml.ScalarNode, data, (True, False)), data)
        return super().represent_data(data)


def write_keys(path: Path, keys: list[Key]) -> None:
    content = KeyFile(keys=keys).model_dump(exclude_none=True)
    replace_file(path, yaml.dump(content, Dumper=_Dumper, sort_keys=False))


class KeyRing(Watched[dict[str, Key]]):
    def __init__(self, path: Path, voices: VoiceStore | None = None) -> None:
        def load() -> dict[str, Key]:
            if not (keys := read_keys(path)):
                logging.getLogger("firstword").warning("%s has no keys: nobody is admitted", path)
            owners = assign_owners([key.name for key in keys], voices) if voices else {}
            for key in keys:
                key._owner = owners.get(key.name, "")
            return {key.sha256.lower(): key for key in keys}

        super().__init__([path], load)

    def named(self, name: str) -> Key | None:
        return next((key for key in self.value.values() if key.name == name), None)

    def knows(self, secret: str) -> bool:
        return digest(secret) in self.value

    def authenticate(self, authorization: str) -> Key:
        """Takes the value of the header."""
        if not (secret := bearer_of(authorization)):
            message = "a key is needed: send `authorization: Bearer KEY`"
            raise RequestError(Status.UNAUTHENTICATED, message)
        if key := self.value.get(digest(secret)):
            return key
        raise RequestError(Status.UNAUTHENTICATED, "the key is not valid")


def bearer_of(authorization: str) -> str:
    scheme, _, secret = authorization.strip().partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def owner_of(key: Key | None) -> str:
    """By name, so that voices outlive a change of the key's secret."""
    return (key._owner or key.name) if key else ""
