"""A replica's real-time factor, from its own recent steps."""

_DECAY = 0.95


class LoadMeter:
    def __init__(self) -> None:
        self._busy_s = 0.0
        self._audio_s = 0.0

    def record(self, busy_s: float, audio_s: float) -> None:
        self._busy_s = _DECAY * self._busy_s + busy_s
        self._audio_s = _DECAY * self._audio_s + audio_s

    def rtf(self, num_streams: int) -> float:
        """Seconds of compute per second of one stream's audio, were all to run flat out."""
        return num_streams * self._busy_s / self._audio_s if self._audio_s else 0.0
