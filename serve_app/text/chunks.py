"""The pieces in which a model gets its text. Engines import this, so it needs no library."""

import math
from dataclasses import dataclass, field, replace

# For a model whose card `takes_phonemes`, a chunk's text may hold IPA between these two.
IPA_START, IPA_END = "\ue000", "\ue001"


@dataclass(frozen=True, slots=True)
class ChunkPolicy:
    """How a model wants its text."""

    sizes: tuple[int, ...] = (1,)  # The most words in a segment's nth chunk; the last one repeats.
    lookahead: int = 0  # Words that must be known after a cut inside a sentence.
    sentence_s: float = math.inf  # A segment closes at the first sentence end past this length.

    def starting_with(self, size: int | None) -> "ChunkPolicy":
        if size is None:
            return self
        later = [own for own in self.sizes if own > size] or [self.sizes[-1]]
        return replace(self, sizes=(size, *later))


@dataclass(frozen=True, slots=True)
class Chunk:
    text: str  # A segment's text is its chunks' texts joined as they are.
    lookahead: str = ""  # Context only: a later chunk says these words.
    ends_sentence: bool = False
    # For word timings: where each word ends in `text`, and what the client wrote for it.
    word_ends: tuple[int, ...] = field(default=(), compare=False)
    written: tuple[str, ...] = field(default=(), compare=False)
