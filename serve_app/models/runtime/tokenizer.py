"""Byte-level BPE, for arriving text. Users' text never makes a special token, but for tags."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import regex
import tokenizers

from serve_app.models.files import reading
from serve_app.models.runtime.text_reader import MERGES, VOCABULARY
from serve_app.text.duration import estimate_speech_s


@dataclass(frozen=True)
class Split:
    piece: regex.Pattern[str]  # Merges never cross these.
    loose_edge: regex.Pattern[str]  # Matches between two pieces that more text could regroup.
    composes: bool  # Whether the text is first put in Unicode's form C.


_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CONTRACTION = r"'(?:[stmd]|[rv]e|ll)"
_SPACES = r"\s+(?!\S)|\s+"
_IN_LAST_SPACES = r"(?<=\s)\s+\Z"

# The split that the makers' `fix_mistral_regex` selects. Where it cuts a run of letters depends on
# how the run goes on.
QWEN3_TTS = Split(
    regex.compile(
        rf"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*|\p{{N}}"
        rf"| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|\s*[\r\n]+|{_SPACES}"
    ),
    regex.compile(rf"[\p{{L}}\p{{M}}]|{_IN_LAST_SPACES}"),
    composes=True,
)
QWEN2 = Split(
    regex.compile(
        rf"(?i:{_CONTRACTION})|{_LEAD}\p{{L}}+|\p{{N}}"
        rf"| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|{_SPACES}"
    ),
    regex.compile(rf"\p{{M}}|{_IN_LAST_SPACES}"),
    composes=True,
)
GPT2 = Split(
    regex.compile(rf"{_CONTRACTION}| ?\p{{L}}+| ?\p{{N}}+| ?[^\s\p{{L}}\p{{N}}]+|{_SPACES}"),
    regex.compile(r"(?<=')[rvl]\Z"),
    composes=False,
)


class Tokenizer:
    def __init__(self, folder: Path, split: Split, tags: Mapping[str, int] | None = None) -> None:
        with reading(folder / MERGES):
            model = tokenizers.models.BPE.from_file(str(folder / VOCABULARY), str(folder / MERGES))
        self._bpe = tokenizers.Tokenizer(model)
        self._bpe.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(
            add_prefix_space=False, use_regex=False
        )
        self._split = split
        self.num_tokens: int = self._bpe.get_vocab_size()  # Without the tags.
        self.use_tags(tags or {})

    def use_tags(self, tags: Mapping[str, int]) -> None:
        """Each, such as `[laugh]`, is then one token wherever it stands."""
        self._tags = tags
        self._tag = regex.compile(r"(\L<tags>)", tags=list(tags)) if tags else None

    def encode(self, text: str) -> list[int]:
        tokens, rest = self._through_last_tag(text)
        return tokens + self._encode_pieces(self._split.piece.findall(rest))

    def encode_settled(self, text: str) -> tuple[list[int], str]:
        """The tokens that no later text can change, and the text that is left."""
        tokens, rest = self._through_last_tag(text)
        opening_tag = self._tag and self._tag.search(rest, partial=True)
        plain = rest[: opening_tag.start()] if opening_tag else rest
        pieces = self._split.piece.findall(plain)
        edge = len(plain) - len(pieces.pop()) if pieces else 0
        while pieces and self._split.loose_edge.match(plain, edge):
            edge -= len(pieces.pop())
        return tokens + self._encode_pieces(pieces), rest[edge:]

    def speech_s(self, text: str) -> float:
        return estimate_speech_s(text)

    def _through_last_tag(self, text: str) -> tuple[list[int], str]:
        if self._split.composes:
            text = unicodedata.normalize("NFC", text)
        *parts, rest = self._tag.split(text) if self._tag else [text]
        tokens = []
        for before, tag in zip(parts[::2], parts[1::2], strict=True):
            tokens += [*self._encode_pieces(self._split.piece.findall(before)), self._tags[tag]]
        return tokens, rest

    def _encode_pieces(self, pieces: list[str]) -> list[int]:
        return list(self._bpe.encode(pieces, is_pretokenized=True).ids)
