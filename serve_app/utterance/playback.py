"""Follows an utterance's listener, and decides how large its packets may be."""

from serve_app.config import Settings

_JITTER_WEIGHT = 0.2
_JITTER_MARGINS, _MAX_MARGIN_S = 2, 0.5
_FAILURES_BEFORE_SAFE_SIZE = 3
_GATHER_SHARE = 0.25  # Of the listener's lead.


class Pacing:
    def __init__(self, settings: Settings, is_degraded: bool) -> None:
        self.packets = settings.packets
        self._max_lead_s = settings.stream.max_lead_s
        self._safe_step_s = settings.breaker.safe_step_ms / 1000
        self._is_degraded = is_degraded
        self._has_reported = False
        self._jitter_s = 0.0
        self.runs_dry_at = 0.0

    def sent(self, duration_s: float, now: float) -> None:
        self.runs_dry_at = max(self.runs_dry_at, now) + duration_s

    def report(self, buffered_s: float, now: float) -> None:
        """On a steady network each report is what the last one and the packets since predict."""
        if self._has_reported:
            surprise_s = abs(buffered_s - self.buffered_s(now))
            self._jitter_s += _JITTER_WEIGHT * (surprise_s - self._jitter_s)
        self._has_reported, self.runs_dry_at = True, now + buffered_s

    def buffered_s(self, now: float) -> float:
        """As the client last reported, or else as if it plays each packet when it can."""
        return max(0.0, self.runs_dry_at - now)

    def lead_s(self, now: float) -> float:
        """The part of the buffer that can be counted on. Half of it always is."""
        buffered_s = self.buffered_s(now)
        return buffered_s - min(_JITTER_MARGINS * self._jitter_s, _MAX_MARGIN_S, buffered_s / 2)

    def excess_s(self, now: float) -> float:
        """How long to hold audio back. A client that never reports may be writing a file."""
        return self.buffered_s(now) - self._max_lead_s if self._has_reported else 0

    def fixed_step_s(self, num_failures: int) -> float | None:
        if self.packets.fixed_ms:
            return self.packets.fixed_ms / 1000
        is_unsafe = self._is_degraded or num_failures >= _FAILURES_BEFORE_SAFE_SIZE
        return self._safe_step_s if is_unsafe else None

    def gather_s(self, now: float) -> float:
        """The audio's worth of frames to collect for the decoder, and the longest to wait."""
        return min(_GATHER_SHARE * self.lead_s(now), self.packets.max_ms / 1000)
