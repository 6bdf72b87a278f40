"""What an LM asks of tokenizer.py, whose libraries a machine with only torch does not have."""

from typing import Protocol

VOCABULARY, MERGES = "vocab.json", "merges.txt"


class TextReader(Protocol):
    def encode(self, text: str) -> list[int]: ...

    def encode_settled(self, text: str) -> tuple[list[int], str]: ...

    def speech_s(self, text: str) -> float: ...
