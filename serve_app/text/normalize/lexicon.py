"""A deployment's or a request's own readings of words and short phrases."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import regex

from serve_app.text.normalize.tokens import Token, Tokenizer, is_unspaced
from serve_app.text.normalize.window import NeedMoreText, Window

_JOINT = regex.compile(r"('s$|[-/])")
_MAX_CACHED = 8


@dataclass(slots=True)
class Node:
    """The entries that start with the same tokens."""

    children: dict[str, "Node"] = field(default_factory=dict)
    entries: list[tuple[list[Token], str]] = field(default_factory=list)
    longer: list[list[Token]] = field(default_factory=list)

    def reading(self, tokens: list[Token]) -> str | None:
        cores = [token.core for token in tokens]
        any_case = None
        for spelling, said in self.entries:
            if any(a.trail != b.trail for a, b in zip(spelling[:-1], tokens, strict=False)):
                continue
            if not tokens[-1].trail.startswith(spelling[-1].trail):
                continue
            if cores == [token.core for token in spelling]:
                return said
            if all(token.core == token.key for token in spelling):
                any_case = said
        return any_case

    def may_go_on(self, token: Token, depth: int) -> bool:
        """Whether a longer entry has this token's case and punctuation at `depth`."""
        return any(
            spelling[depth].trail == token.trail and spelling[depth].core in (token.core, token.key)
            for spelling in self.longer
        )


_indexes: dict[int, tuple[Mapping[str, str], Node]] = {}


def index(entries: Mapping[str, str]) -> Node:
    """Cached by identity: the router passes the same mapping for every utterance."""
    if cached := _indexes.get(id(entries)):
        return cached[1]
    if len(_indexes) >= _MAX_CACHED:
        _indexes.clear()
    _indexes[id(entries)] = entries, build(entries)  # Holding the mapping keeps its id from reuse.
    return _indexes[id(entries)][1]


def build(entries: Mapping[str, str]) -> Node:
    root = Node()
    for written, said in entries.items():
        tokenizer = Tokenizer()
        spelling = [t for t in tokenizer.push(" ".join(written.split()) + " ") if t.written]
        node = root
        for depth, token in enumerate(spelling):
            if depth:
                node.longer.append(spelling)
            node = node.children.setdefault(token.key, Node())
        if spelling:
            node.entries.append((spelling, " ".join(said.split())))
    return root


class Lexicon:
    """Gives tokens their `said`. A phrase becomes one token; the longest entry wins."""

    def __init__(self, root: Node) -> None:
        self._root = root
        self.window = Window()

    def push(self, tokens: list[Token], is_final: bool) -> list[Token]:
        window = self.window
        window.ahead.extend(tokens)
        window.is_final = is_final
        released = []
        try:
            while window.ahead:
                token, count = self._match()
                released.append(token)
                for _ in range(count):
                    window.ahead.popleft()
        except NeedMoreText:
            pass
        return released

    def _match(self) -> tuple[Token, int]:
        best: tuple[Token, int] | None = None
        node = self._root
        seen: list[Token] = []
        while (token := self.window.at(len(seen))).written and not (seen and token.lead):
            if token.said is not None:
                return best or (self.window.at(0), 1)
            if token.key.endswith("'s") and (owner := node.children.get(token.key[:-2])):
                tokens = [*seen, replace(token, core=token.core[:-2])]
                if entry := owner.reading(tokens):
                    best = _merge(tokens, entry + "'s"), len(tokens)
            if (child := node.children.get(token.key)) is None:
                break
            node = child
            seen.append(token)
            if entry := node.reading(seen):
                best = _merge(seen, entry), len(seen)
            if not node.may_go_on(token, len(seen) - 1):
                break
        return best or (self._in_compound(self.window.at(0)), 1)

    def _in_compound(self, token: Token) -> Token:
        """Finds "SQL" in "SQL-based" and "SQL/JSON". An address is left whole."""
        if token.core.isalpha() or is_unspaced(token.core) or regex.search("://|@", token.core):
            return token
        parts = _JOINT.split(token.core)
        said = [self._word(part) for part in parts]
        return token if said == parts else replace(token, said="".join(said))

    def _word(self, word: str) -> str:
        node = self._root.children.get(word.lower())
        entry = node.reading([Token.of(word, "")]) if node and word else None
        return entry or word


def _merge(tokens: list[Token], said: str) -> Token:
    first, last = tokens[0], tokens[-1]
    written = "".join(token.written + token.after for token in tokens[:-1]) + last.written
    core = "".join(token.core + token.after for token in tokens[:-1]) + last.core
    return Token(written, first.lead, core, last.trail, last.after, said)
