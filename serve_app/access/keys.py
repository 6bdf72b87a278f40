"""The file of API keys. It holds their hashes only."""

import hashlib
import re
import secrets
from pathlib import Path
from typing import Literal, Self

import yaml
from pydantic import Field, ValidationError, model_validator

from serve_app.config import Section
from serve_app.config_loader import read_yaml
from serve_app.errors import RequestError, SetupError, Status
from serve_app.files import replace_file
from serve_app.watched import Watched

_PREFIX = "fw_"


class Key(Section):
    name: str = Field(min_length=1, coerce_numbers_to_str=True)
    sha256: str = Field(pattern=r"^[0-9a-fA-F]{64}$")
    max_streams: int | None = Field(default=None, ge=1)
    chars_per_minute: float | None = Field(default=None, gt=0)
    priority: Literal["interactive", "batch"] = "interactive"
    admin: bool = False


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
    try:
        return KeyFile.model_validate(read_yaml(path)).keys
    except ValidationError as error:
        # Never the value: someone may have written a key where its hash belongs.
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "keys"
        where = re.sub(rf"{_PREFIX}\S*", "...", where)
        raise SetupError(f"{path}: {where}: {problem['msg']}") from None


def write_keys(path: Path, keys: list[Key]) -> None:
    content = KeyFile(keys=keys).model_dump(exclude_none=True)
    replace_file(path, yaml.safe_dump(content, sort_keys=False))


class KeyRing(Watched[dict[str, Key]]):
    def __init__(self, path: Path) -> None:
        super().__init__([path], lambda: {key.sha256.lower(): key for key in read_keys(path)})

    def authenticate(self, authorization: str) -> Key:
        """Takes the value of the header."""
        scheme, _, secret = authorization.strip().partition(" ")
        if scheme.lower() != "bearer" or not secret:
            message = "a key is needed: send `authorization: Bearer KEY`"
            raise RequestError(Status.UNAUTHENTICATED, message)
        if key := self.value.get(digest(secret.strip())):
            return key
        raise RequestError(Status.UNAUTHENTICATED, "the key is not valid")


def owner_of(key: Key | None) -> str:
    """By name, so that voices outlive a change of the key's secret."""
    return key.name if key else ""
