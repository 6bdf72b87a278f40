"""One utterance of a benchmark, and whose fault each of its gaps was."""

import itertools
import math
from dataclasses import dataclass, field

from serve_app.bench.hearing import Hearing

REFUSALS = ("RESOURCE_EXHAUSTED", "UNAVAILABLE", "HTTP 429", "HTTP 503")
_RESUME_S = 1.0  # Late text excuses a gap for no longer than this after it came.


@dataclass
class Record(Hearing):
    text: str = ""
    message: str = ""  # What the server said of `error`.
    text_ready_s: list[float] = field(default_factory=list)  # For each packet; none if whole.
    text_wait_s: float | None = None  # The part of first audio spent waiting for enough text.
    cancel_s: float | None = None  # When the listener stopped listening.
    cancel_to_silence_s: float | None = None  # None if the server was done, or gives no sign.

    @property
    def was_refused(self) -> bool:
        """Firstword may also refuse an open call's text, before any audio."""
        found_no_room = self.error in ("RESOURCE_EXHAUSTED", "HTTP 429") and not self.packets
        return found_no_room or (self.error in REFUSALS and not self.was_admitted)

    @property
    def gaps_s(self) -> list[float]:
        return [length for length, _ in self._gaps()]

    @property
    def underruns_s(self) -> list[float]:
        return [length for length, is_excused in self._gaps() if not is_excused]

    @property
    def unheard_s(self) -> float:
        if self.cancel_s is None:
            return 0.0
        return max(0.0, self.audio_s - self.heard_between(self.started_at, self._left_at))

    @property
    def _left_at(self) -> float:
        return math.inf if self.cancel_s is None else self.started_at + self.cancel_s

    def _gaps(self) -> list[tuple[float, bool]]:
        return [
            (min(start, self._left_at) - dry_at, self._waited_for_text(index, dry_at))
            for index, ((_, dry_at), (start, _)) in enumerate(itertools.pairwise(self._played()), 1)
            if dry_at < min(start, self._left_at)
        ]

    def _waited_for_text(self, index: int, dry_at: float) -> bool:
        if not self.text_ready_s:
            return False
        ready_s, (arrival, _) = self.text_ready_s[index], self.packets[index]
        # Audio cannot come before its text, whatever the estimate says.
        was_late = self.started_at + min(ready_s, arrival) > dry_at
        return was_late and arrival - ready_s <= _RESUME_S
