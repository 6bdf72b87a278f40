"""What the listener holds, and all that follows from it."""

import math
from typing import NamedTuple

from serve_app.config import Settings
from serve_app.utterance.messages import Excuse

_JITTER_WEIGHT = 0.2
_JITTER_MARGINS, _MAX_MARGIN_S = 2, 0.5
_TROUBLES_BEFORE_SAFE_SIZE = 3
_GATHER_SHARE = 0.25  # Of the listener's lead.
_NOT_WORTH_A_WAIT_S = 0.01
_PLAYER_DELAY_S = 0.1  # Players start this late, so a packet may be as late in all.
_SHORTEST_WAIT_FOR_TEXT_S = 0.005
_RESTART_S = 0.3  # A listener who runs dry this soon after a wait for text does so because of it.
_SHADOW_LEAD_S = 60  # The stages then serve every real listener first.


class Gap(NamedTuple):
    seconds: float
    dry_at: float
    excuse: Excuse | None


class Playback:
    """As the client last reported, or else as if it plays each packet as soon as it can."""

    def __init__(
        self, settings: Settings, is_degraded: bool = False, is_heard: bool = True
    ) -> None:
        self.packets, self._stream = settings.packets, settings.stream
        self._safe_step_s = settings.breaker.safe_step_ms / 1000
        self._is_degraded, self._is_heard = is_degraded, is_heard
        self._sent_s = self._runs_dry_at = self._jitter_s = 0.0
        self._has_reported = False
        self._asked_at = self._text_resumed_at = 0.0
        self._delay_left_s = _PLAYER_DELAY_S
        self._head_start_s = self._held_from = 0.0
        self.held_s = 0.0  # How long the last wait for a head start was.
        self.num_underruns = 0

    # What happens.

    def sent(self, duration_s: float, now: float) -> None:
        self._sent_s += duration_s
        self._runs_dry_at = max(self._runs_dry_at, now) + duration_s

    def resumed_at(self, sent_s: float) -> None:
        self._sent_s = sent_s

    def report(self, buffered_s: float, now: float) -> None:
        """On a steady network each report is what the last one and the packets since predict."""
        buffered_s = min(buffered_s, self._sent_s)  # It cannot hold more than it was sent.
        if self._has_reported:
            surprise_s = abs(buffered_s - self._buffered_s(now))
            self._jitter_s += _JITTER_WEIGHT * (surprise_s - self._jitter_s)
        self._asked_at = max(self._asked_at, min(now, self.too_far_ahead_until))
        self._has_reported, self._runs_dry_at = True, now + buffered_s

    def asked_for_more(self, now: float) -> None:
        self._asked_at = now

    def waited_for_text(self, seconds: float, now: float) -> None:
        if seconds > _SHORTEST_WAIT_FOR_TEXT_S:
            self._text_resumed_at = now

    # The lead, from which the stages take their deadlines.

    @property
    def has_begun(self) -> bool:
        return self._sent_s > 0

    def lead_s(self, now: float) -> float:
        """The part of the buffer that can be counted on. Half of it always is."""
        if not self._is_heard:
            return _SHADOW_LEAD_S
        buffered_s = self._buffered_s(now)
        return buffered_s - min(_JITTER_MARGINS * self._jitter_s, _MAX_MARGIN_S, buffered_s / 2)

    def unheard_s(self, now: float) -> float:
        return self.lead_s(now) if self._is_heard else 0

    # Packet sizes.

    def fixed_step_s(self, num_faults: int) -> float | None:
        """None while packets may grow with the lead."""
        if self.packets.fixed_ms:
            return self.packets.fixed_ms / 1000
        is_troubled = num_faults + self.num_underruns >= _TROUBLES_BEFORE_SAFE_SIZE
        return self._safe_step_s if self._is_degraded or is_troubled else None

    def gather_s(self, now: float) -> float:
        """The audio's worth of frames to collect for the decoder, and the longest to wait."""
        return min(_GATHER_SHARE * self.lead_s(now), self.packets.max_ms / 1000)

    # Holding audio back: for a head start, or from a listener who is far ahead.

    def head_start_s(self, turn_s: float, now: float) -> float:
        """What a listener with nothing in hand needs first, to outlast the others' `turn_s`."""
        return 0 if self.lead_s(now) else min(turn_s, self._stream.max_head_start_ms / 1000)

    def wait_for_head_start(self, seconds: float, now: float) -> None:
        self._head_start_s, self._held_from = seconds, now

    def holds_until(self, now: float, decoded_s: float, is_all_there: bool) -> float:
        """When the next samples may go. A head start is met by audio in hand, or else by time."""
        if self._head_start_s:
            until = self._held_from + self._head_start_s - decoded_s - _NOT_WORTH_A_WAIT_S
            if until > now and not is_all_there:
                return until
            self._head_start_s, self.held_s = 0, now - self._held_from
        return self.too_far_ahead_until

    # Underruns.

    def waited_s(self, now: float) -> float:
        """For the next packet, while there was text for it and a door that would take it."""
        return now - max(self._asked_at, self._text_resumed_at, self.too_far_ahead_until)

    def count_gap(self, now: float) -> Gap | None:
        """The silence before a packet that goes now."""
        late_s = max(0, now - self._runs_dry_at)
        gap_s = late_s - self._delay_left_s
        excused_until = self._asked_at
        if self._text_resumed_at >= self._asked_at:  # It is the first packet since.
            excused_until = self._text_resumed_at + _RESTART_S
        is_excused = excused_until > self._runs_dry_at
        self._delay_left_s = _PLAYER_DELAY_S if is_excused else max(0, -gap_s)
        if gap_s <= 0 or not self._is_heard:
            return None
        self.num_underruns += not is_excused
        return Gap(gap_s, self._runs_dry_at, self._excuse() if is_excused else None)

    def _excuse(self) -> Excuse:
        # When text has come again, the door may first be given events that hold no audio.
        if self._text_resumed_at + _RESTART_S > self._asked_at:
            return Excuse("text", self._text_resumed_at)
        return Excuse("reader", self._asked_at)

    def _buffered_s(self, now: float) -> float:
        return max(0.0, self._runs_dry_at - now)

    @property
    def too_far_ahead_until(self) -> float:
        """A client that never reports may be writing a file, and gets all as fast as it reads."""
        return self._runs_dry_at - self._stream.max_lead_s if self._has_reported else -math.inf
