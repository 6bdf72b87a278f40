"""What is asked of a server, and when: all of it follows from the seed."""

import itertools
import math
import random
import re
from collections.abc import Sequence
from dataclasses import dataclass

from serve_app.errors import SetupError
from serve_app.verify.sentences import SENTENCES

MAX_UTTERANCES = 100_000
CHARS_PER_S = 15  # Of ordinary speech.
_STALL_S = (0.2, 1.0)
_CANCEL_AT = (0.1, 0.6)  # As a share of the utterance's likely length.

Pieces = tuple[tuple[float, str], ...]  # Each with its time, from the first.


@dataclass(frozen=True)
class Prompt:
    seed: int
    pieces: Pieces
    cancel_after_s: float | None = None  # From when the player starts.

    @property
    def text(self) -> str:
        return "".join(piece for _, piece in self.pieces)

    def sentences(self) -> Pieces:
        """A sentence is known to be whole when the next piece comes. Whole text is not split."""
        found, held = [], ""
        for at, piece in self.pieces:
            if piece[0].isspace() and re.search(r"[.!?][\"')]*$", held):
                found.append((at, held.strip()))
                held = ""
            held += piece
        return (*found, (self.pieces[-1][0], held.strip()))


@dataclass(frozen=True)
class Workload:
    rate: float = 1.0  # Utterances a second.
    duration_s: float = 20.0
    seed: int = 0
    listeners: int | None = None  # In place of `rate`: each hears one out, then asks again.
    texts: Sequence[str] = SENTENCES
    sentences: int = 1  # How many of `texts` make an utterance.
    tokens_per_s: float | None = None  # None sends the text whole.
    stall_share: float = 0.02  # Of the tokens.
    text_delay_s: float = 0.0  # From opening a stream to its first text.
    cancel_share: float = 0.0
    reports_playback: bool = False
    jitter_s: float = 0.0  # The mean of a simulated delay on each received packet.
    timeout_s: float = 15.0  # With no audio.

    def __post_init__(self) -> None:
        positive = [self.rate, self.duration_s, self.sentences, self.timeout_s]
        positive += [n for n in (self.tokens_per_s, self.listeners) if n is not None]
        if not all(0 < number < math.inf for number in positive):
            raise SetupError(
                "rates, counts, the duration and the timeout must be finite and over 0"
            )
        if not all(0 <= number < math.inf for number in (self.text_delay_s, self.jitter_s)):
            raise SetupError("the text's delay and the jitter must be finite and at least 0")
        if not all(0 <= share <= 1 for share in (self.stall_share, self.cancel_share)):
            raise SetupError("a share must be from 0 to 1")
        if self.rate * self.duration_s > MAX_UTTERANCES:
            raise SetupError(f"the rate times the duration is over {MAX_UTTERANCES:,} utterances")
        if not self.texts or not all(text.strip() for text in self.texts):
            raise SetupError("there is no text to speak")

    def arrivals_s(self) -> list[float]:
        """A Poisson process that starts with an arrival, so no run is empty."""
        rng = self.rng("arrivals")
        waits = (rng.expovariate(self.rate) for _ in itertools.count())
        times = itertools.accumulate(waits, initial=0.0)
        return list(itertools.takewhile(lambda at: at < self.duration_s, times))

    def prompt(self, number: int) -> Prompt:
        text = " ".join(self.rng("text", number).choices(self.texts, k=self.sentences))
        rng = self.rng("cancel", number)
        is_cancelled = rng.random() < self.cancel_share
        after_s = rng.uniform(*_CANCEL_AT) * len(text) / CHARS_PER_S if is_cancelled else None
        seed = self.rng("speech", number).getrandbits(32)
        return Prompt(seed, self._trace(text, number), after_s)

    def rng(self, purpose: str, number: int = 0) -> random.Random:
        """One for each purpose, so that changing one option leaves the rest of a run the same."""
        return random.Random(f"{self.seed} {purpose} {number}")

    def _trace(self, text: str, number: int) -> Pieces:
        if self.tokens_per_s is None:
            return ((0.0, text),)
        rng, at, pieces = self.rng("trace", number), 0.0, []
        for token in re.findall(r"\s*(?:\w{1,6}|\S)", text):
            pieces.append((at, token))
            at += rng.uniform(0.5, 1.5) / self.tokens_per_s
            stall_s = rng.uniform(*_STALL_S)
            at += stall_s if rng.random() < self.stall_share else 0
        return tuple(pieces)
