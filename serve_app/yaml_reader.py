"""Reads YAML for a known type. Text stays as written, and a repeated section is merged."""

import contextlib
import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import yaml
from pydantic import BaseModel
from yaml import MappingNode, Node, ScalarNode, SequenceNode
from yaml.constructor import ConstructorError, SafeConstructor

from serve_app.errors import SetupError
from serve_app.retyped import Unquoted

Value = TypeVar("Value")
Join = Callable[[list[Any], list[Any]], list[Any]]
_logger = logging.getLogger("firstword")
_TAG = "tag:yaml.org,2002:"
_NUMBERS = (_TAG + "int", _TAG + "float")
_WORDS = tuple(_TAG + name for name in ("str", "bool", "timestamp", "value", "merge"))


@dataclass(frozen=True)
class Shape:
    """What a place in the document should hold. `kind` is None where the type has no such place."""

    kind: Any
    path: str = ""
    is_required: bool = False  # So that `null` there can only be the word.
    is_nullable: bool = False

    @property
    def is_model(self) -> bool:
        return isinstance(self.kind, type) and issubclass(self.kind, BaseModel)

    @property
    def is_text(self) -> bool:
        return self.kind in (str, Path)

    @property
    def has_sections(self) -> bool:
        """Then a dot in a key leads into one. Elsewhere it is part of the key."""
        return self.is_model or (get_origin(self.kind) is dict and self.child("").is_model)

    def child(self, key: str) -> "Shape":
        if self.is_model and (field := self.kind.model_fields.get(key)):
            kind, is_required = field.annotation, field.is_required()
        elif get_origin(self.kind) in (dict, list):
            kind, is_required = get_args(self.kind)[-1], True
        else:
            kind, is_required, key = None, False, "..."  # An unknown key could be a secret.
        is_nullable = NoneType in get_args(kind)
        while get_origin(kind) in (Annotated, Union, UnionType):
            kind = get_args(kind)[0]
        if get_origin(kind) is Literal:
            kind = type(get_args(kind)[0])
        return Shape(kind, f"{self.path}.{key}" if self.path else key, is_required, is_nullable)

    def at(self, dotted_key: str) -> "Shape":
        key, dot, rest = dotted_key.partition(".")
        return self.child(key).at(rest) if dot and self.has_sections else self.child(dotted_key)


def read_yaml(
    file: Path,
    model: type[BaseModel],
    check: Callable[[dict[str, Any]], Value],
    always_merged: Collection[str] = (),
    join: Join | None = None,
) -> Value:
    """Returns what `check` makes of it. `join` makes one list of a repeated one.

    The first release read only the last of a repeated section. A file that is valid only so is read
    so, but for the sections in `always_merged`.
    """
    try:
        content = file.read_bytes()
    except OSError as error:
        raise SetupError(f"cannot read {file}: {error.strerror}") from None

    def read(reader: _Reader) -> dict[str, Any]:
        with _explained(str(file)):
            root = yaml.compose(content, yaml.SafeLoader)
            if root is None or _is_null(root):
                return {}
            if not isinstance(root, MappingNode):
                raise SetupError(f"{file} must hold a mapping")
            return dict(reader.read([(1, root)], Shape(model)))

    merged = read(_Reader(str(file), join))
    try:
        return check(merged)
    except SetupError as error:
        with contextlib.suppress(SetupError):
            if (last := read(_Reader(str(file), join, always_merged))) != merged:
                value = check(last)
                _logger.warning("%s: only the last of a repeated section is read: %s", file, error)
                return value
        raise


def read_value(text: str, origin: str, shape: Shape) -> Any:
    """One setting, from a variable or the command line."""
    with _explained(origin):
        node = yaml.compose(text, yaml.SafeLoader)
        if shape.is_text and isinstance(node, MappingNode) and not node.flow_style:
            return text.strip()  # It has a colon, as `::` does.
        return node and _Reader(origin).read([(1, node)], shape)


def is_blank(text: str) -> bool:
    return all(not line.partition("#")[0].strip() for line in text.splitlines())


@dataclass(frozen=True)
class _Reader:
    origin: str
    join: Join | None = None
    only_merged: Collection[str] | None = None  # If set, other sections replace their repeats.

    def read(self, given: Sequence[tuple[int, Node]], shape: Shape) -> Any:
        """`given` has each value that the document gives this one place, after its line."""
        filled = [(line, node) for line, node in given if shape.is_nullable or not _is_null(node)]
        tags = {node.tag for _, node in filled}
        if tags == {_TAG + "map"}:
            return self._merge([node for _, node in filled], shape)
        if tags == {_TAG + "seq"} and self.join:
            self._warn(filled, shape, "they are joined")
            joined: list[Any] = []
            for _, node in filled:
                joined = self.join(joined, self._items(node, shape))
            return joined
        if len(given) > 1 and len({str(node.value) for _, node in given}) > 1:
            self._warn(given, shape, "the last wins")
        _, node = given[-1]
        if isinstance(node, ScalarNode):
            return _scalar(node, shape)
        if node.tag == _TAG + "map":
            return self._merge([node], shape)
        if node.tag == _TAG + "seq":
            return self._items(node, shape)
        raise ConstructorError(problem=f"unknown tag {node.tag}", problem_mark=node.start_mark)

    def _items(self, node: Node, shape: Shape) -> list[Any]:
        return [self.read([(0, item)], shape.child(str(n))) for n, item in enumerate(node.value)]

    def _merge(self, mappings: Sequence[Node], shape: Shape) -> dict[str, Any]:
        places: dict[str, list[tuple[int, Node]]] = {}
        for mapping in mappings:
            for key, value in self._kept(_pairs(mapping), shape):
                name, dot, rest = key.value.partition(".")
                if dot and shape.has_sections:
                    inner = ScalarNode(_TAG + "str", rest, key.start_mark)
                    value = MappingNode(_TAG + "map", [(inner, value)])
                else:
                    name = key.value
                places.setdefault(name, []).append((key.start_mark.line + 1, value))
        return {name: self.read(given, shape.child(name)) for name, given in places.items()}

    def _kept(self, pairs: list[tuple[Node, Node]], shape: Shape) -> list[tuple[Node, Node]]:
        if self.only_merged is None:
            return pairs
        last = {key.value: key for key, _ in pairs}
        return [
            (key, value)
            for key, value in pairs
            if key is last[key.value] or (shape.path or key.value).split(".")[0] in self.only_merged
        ]

    def _warn(self, given: Sequence[tuple[int, Node]], shape: Shape, outcome: str) -> None:
        *earlier, last = (str(line) for line, _ in given)
        if earlier and self.only_merged is None:  # Or the first reading has warned.
            where = f"{self.origin}: {shape.path} is set at lines {', '.join(earlier)} and {last}"
            _logger.warning("%s; %s", where, outcome)


def _pairs(mapping: Node) -> list[tuple[Node, Node]]:
    """With those that `<<` brings, which give way to the mapping's own."""
    if not isinstance(mapping, MappingNode):
        raise ConstructorError(problem="<< takes mappings", problem_mark=mapping.start_mark)
    pairs, bases = list[tuple[Node, Node]](), list[Node]()
    for key, value in mapping.value:
        if not isinstance(key, ScalarNode):
            raise ConstructorError(problem="a key must be text", problem_mark=key.start_mark)
        if key.tag == _TAG + "merge":
            bases[:0] = value.value if isinstance(value, SequenceNode) else [value]
        else:
            pairs.append((key, value))
    for base in bases:
        taken = {key.value for key, _ in pairs}
        pairs[:0] = [pair for pair in _pairs(base) if pair[0].value not in taken]
    return pairs


def _scalar(node: ScalarNode, shape: Shape) -> Any:
    if shape.is_text or shape.is_model:  # A model may be given by its source alone.
        if node.tag in _NUMBERS:
            return Unquoted(node.value)
        is_word = shape.is_text and shape.is_required and _is_null(node) and node.value.isalpha()
        if is_word or node.tag in _WORDS:
            return node.value
    return SafeConstructor().construct_object(node)


def _is_null(node: Node) -> bool:
    return node.tag == _TAG + "null"


@contextlib.contextmanager
def _explained(origin: str) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:  # Its message would quote the line, which may be secret.
        where = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SetupError(f"{origin} is not valid YAML{where}: {error.problem}") from None
    except RecursionError:
        raise SetupError(f"{origin} is not valid YAML: it nests without end") from None
    except (yaml.YAMLError, ValueError) as error:
        raise SetupError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from None
