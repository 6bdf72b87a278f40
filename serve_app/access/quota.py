"""What one key is using at this router."""

from collections.abc import Callable

from serve_app.access.keys import Key
from serve_app.errors import overloaded


class Quota:
    """Text is never refused in mid-utterance: the key runs into debt, and its next one waits."""

    def __init__(self, key: Key | None, clock: Callable[[], float]) -> None:
        self.key, self._clock = key, clock
        self._num_streams = 0
        self._owed_chars = 0.0
        self._counted_at = clock()

    @property
    def is_batch(self) -> bool:
        return self.key is not None and self.key.priority == "batch"

    def enter(self, own_chars: int = 0) -> None:
        """Raises a refusal, or else must be followed by `leave`. See `check_rate`."""
        self.check_rate(own_chars)
        if self.key and self.key.max_streams and self._num_streams >= self.key.max_streams:
            raise overloaded(
                "key_streams", f"the key is at its limit of {self.key.max_streams} streams"
            )
        self._num_streams += 1

    def leave(self) -> None:
        self._num_streams -= 1

    def charge(self, num_chars: int) -> None:
        if self._pay_off():
            self._owed_chars += num_chars

    def check_rate(self, own_chars: int = 0) -> None:
        """An utterance that resumes is not refused for the debt that its own text has left."""
        rate = self._pay_off()
        if rate and self._owed_chars - own_chars >= rate:
            message = f"the key is over its limit of {rate:g} characters a minute"
            raise overloaded("key_rate", message, max(1, 60 * (self._owed_chars - rate) / rate))

    def _pay_off(self) -> float:
        """Returns the key's characters a minute; 0 for no limit."""
        rate, now = (self.key and self.key.chars_per_minute) or 0, self._clock()
        self._owed_chars = max(0, self._owed_chars - rate * (now - self._counted_at) / 60)
        self._counted_at = now
        return rate
