"""Qwen's byte-level BPE, for arriving text. Users' text never makes a special token."""

import unicodedata
from pathlib import Path

import regex
import tokenizers

from serve_app.models.files import reading
from serve_app.models.qwen3.config import MERGES, VOCABULARY
from serve_app.text.duration import estimate_speech_s

_LEAD = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
# Merges never cross these pieces. It is the split that the makers' `fix_mistral_regex` selects.
_PIECE = regex.compile(
    rf"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*|\p{{N}}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_STARTS_IN_WORD = regex.compile(r"[\p{L}\p{M}]")


class Tokenizer:
    def __init__(self, folder: Path) -> None:
        with reading(folder / MERGES):
            model = tokenizers.models.BPE.from_file(str(folder / VOCABULARY), str(folder / MERGES))
        self._bpe = tokenizers.Tokenizer(model)
        self._bpe.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(
            add_prefix_space=False, use_regex=False
        )

    def encode(self, text: str) -> list[int]:
        return self._encode_pieces(_split(text))

    def encode_settled(self, text: str) -> tuple[list[int], str]:
        """The tokens that no later text can change, and the text that is left."""
        pieces = _split(text)
        num_settled = max(0, len(pieces) - 1)
        # Where a run of letters is split depends on how it goes on.
        while num_settled and _STARTS_IN_WORD.match(pieces[num_settled]):
            num_settled -= 1
        return self._encode_pieces(pieces[:num_settled]), "".join(pieces[num_settled:])

    def speech_s(self, text: str) -> float:
        return estimate_speech_s(text)

    def _encode_pieces(self, pieces: list[str]) -> list[int]:
        return list(self._bpe.encode(pieces, is_pretokenized=True).ids)


def _split(text: str) -> list[str]:
    return list(_PIECE.findall(unicodedata.normalize("NFC", text)))
