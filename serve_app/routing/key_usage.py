"""What each key uses, by its name, in a bounded number of series."""

import re

from serve_app.access.keys import Key, KeyRing
from serve_app.telemetry.catalog import OTHER_KEYS
from serve_app.telemetry.metrics import metrics
from serve_app.utterance import messages as m

_COUNTERS = ("key_characters", "key_audio_seconds", "key_refusals")
_LIKE_A_SECRET = re.compile(r"fwt?_[\w-]{32}|[0-9a-fA-F]{64}")


class KeyUsage:
    """Names go to the file's first keys, so that all routers agree, and none is ever taken back."""

    def __init__(self, keys: KeyRing | None, max_names: int) -> None:
        self._keys, self._max_names = keys, max_names
        self._names: set[str] = set()
        self._seen: object = None

    def follow_keys(self) -> None:
        """Starts each new key's series at 0, or Prometheus would miss their first increase."""
        if not self._keys or (known := self._keys.value) is self._seen:
            return
        self._seen = known
        for name in (key.name for key in known.values()):
            # /metrics needs no key, and someone may have named a key after its secret.
            is_secret = self._keys.knows(name) or _LIKE_A_SECRET.search(name)
            if len(self._names) < self._max_names and not is_secret:
                self._names.add(name)
        for name in (*self._names, OTHER_KEYS):
            for counter in _COUNTERS:
                metrics.count(counter, 0, key=name)

    def refused(self, key: Key | None) -> None:
        if key:
            metrics.count("key_refusals", key=self._label(key))

    def ended(self, key: Key | None, num_chars: int, end: m.Ended) -> None:
        if end.error and end.error.cause == "queue":  # Its text found no room.
            self.refused(key)
        elif key:
            metrics.count("key_characters", num_chars, key=self._label(key))
            metrics.count("key_audio_seconds", end.audio_ms / 1000, key=self._label(key))

    def _label(self, key: Key) -> str:
        self.follow_keys()
        return key.name if key.name in self._names else OTHER_KEYS
