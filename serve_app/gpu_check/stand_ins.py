"""What stands in for the parts that need more than torch."""

import zlib

from serve_app.text.chunks import Chunk

TEXT = [Chunk(" ".join(f"word{number}" for number in range(20)))]
_WORD_S = 0.35
_ORDINARY_TOKENS = 50_000


class TokenPerWord:
    """In the tokenizer's place, which needs two more libraries. Any token takes the same time."""

    def encode(self, text: str) -> list[int]:
        return [zlib.crc32(word.encode()) % _ORDINARY_TOKENS for word in text.split(" ") if word]

    def encode_settled(self, text: str) -> tuple[list[int], str]:
        return self.encode(text), ""

    def speech_s(self, text: str) -> float:
        return _WORD_S * len(text.split())
