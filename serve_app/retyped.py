"""Names that YAML takes for numbers. The first release stored things under the number."""

from collections.abc import Callable
from typing import Any

import yaml
from pydantic import ValidationError, WrapValidator


class Unquoted(str):
    """Text that was written with no quotes, and that YAML would read as a number."""


def as_number(name: str) -> str | None:
    """`7` for `007` and for `7`. None if YAML sees no number in it."""
    loader = yaml.SafeLoader("")
    node = yaml.ScalarNode(loader.resolve(yaml.ScalarNode, name, (True, False)), name)
    try:
        return str(loader.construct_object(node)) if node.tag.endswith((":int", ":float")) else None
    except ValueError:  # Such as 0x_.
        return None


def former_name(name: str) -> str:
    """What the first release made of the same line of YAML."""
    return (isinstance(name, Unquoted) and as_number(name)) or name


def _keep(value: Any, validate: Callable[[Any], str]) -> str:
    if not isinstance(value, Unquoted):
        return validate(value)
    try:
        validate(value)
    except ValidationError:  # Such as the version +1, which has always been 1.
        return validate(former_name(value))
    return value


KEEPS_UNQUOTED = WrapValidator(_keep)  # pydantic would give a plain str.
