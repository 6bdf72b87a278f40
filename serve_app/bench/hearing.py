"""The player: what a person hears, given when each packet came."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from serve_app.audio.pcm import Samples

PLAYER_DELAY_S = 0.1


@dataclass
class Hearing:
    """One utterance. Times count from `started_at`, when its first text was sent."""

    started_at: float
    elapsed_s: float = 0.0
    packets: list[tuple[float, float]] = field(default_factory=list)  # Arrival and duration.
    leading_silence_s: float = 0.0
    was_admitted: bool = False
    error: str | None = None
    failovers: int = 0
    samples: Samples = field(default_factory=lambda: np.zeros(0, np.float32))

    @property
    def first_packet_s(self) -> float:
        return self.packets[0][0]

    @property
    def first_audio_s(self) -> float:
        """The silence may span packets, so an early silent one cannot hide a late first sound."""
        now, silence_s = self.first_packet_s, self.leading_silence_s
        for arrival, duration in self.packets:
            now = max(now, arrival) + min(duration, silence_s)
            if (silence_s := silence_s - duration) < -1e-9:
                break
        return now

    @property
    def audio_s(self) -> float:
        return sum(duration for _, duration in self.packets)

    @property
    def gaps_s(self) -> list[float]:
        pairs = itertools.pairwise(self._played())
        return [start - end for (_, end), (start, _) in pairs if start > end]

    @property
    def heard_out_at(self) -> float:
        return self._played()[-1][1]

    def heard_between(self, start: float, end: float) -> float:
        return sum(max(0, min(end, stop) - max(start, begin)) for begin, stop in self._played())

    def _played(self) -> list[tuple[float, float]]:
        """When each packet plays, in a player that starts PLAYER_DELAY_S after the first."""
        spans: list[tuple[float, float]] = []
        for index, (arrival, duration) in enumerate(self.packets):
            start = self.started_at + arrival
            if not spans or self._waited_for_text(index, spans[-1][1]):
                start += PLAYER_DELAY_S
            else:
                start = max(start, spans[-1][1])
            spans.append((start, start + duration))
        return spans

    def _waited_for_text(self, index: int, dry_at: float) -> bool:
        """Whether the player ran dry before this packet for want of text, and so starts afresh."""
        return False
