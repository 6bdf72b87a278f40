"""The rate and volume that nested `<prosody>` tags ask for."""

from collections.abc import Mapping

import regex

from serve_app.text.tags import Prosody

_MAX_DEPTH = 16  # Deeper tags change nothing.
_RATES = {"x-slow": 0.6, "slow": 0.8, "medium": 1, "default": 1, "fast": 1.25, "x-fast": 1.6}
_GAINS = {"silent": 0, "x-soft": 0.25, "soft": 0.5, "medium": 1, "default": 1}
_GAINS |= {"loud": 1.4, "x-loud": 2}
_AMOUNT = regex.compile(r"([-+]?)([0-9]{1,4}(?:\.[0-9]*)?|\.[0-9]+) ?(%|db)?")


class ProsodyStack:
    def __init__(self) -> None:
        self._open = [Prosody()]
        self._num_ignored = 0

    def open(self, attributes: Mapping[str, str]) -> Prosody:
        outer = self._open[-1]
        if len(self._open) > _MAX_DEPTH:
            self._num_ignored += 1
            return outer
        rate = _factor(attributes.get("rate", "").lower(), _RATES, outer.rate)
        gain = _factor(attributes.get("volume", "").lower(), _GAINS, outer.gain)
        self._open.append(Prosody(min(max(rate, 0.5), 2), min(max(gain, 0), 2)))
        return self._open[-1]

    def close(self) -> Prosody:
        if self._num_ignored:
            self._num_ignored -= 1
        elif len(self._open) > 1:
            self._open.pop()
        return self._open[-1]


def _factor(value: str, names: Mapping[str, float], outer: float) -> float:
    """A signed amount changes the outer tag's factor. Any other replaces it."""
    if not (match := _AMOUNT.fullmatch(value)):
        return names.get(value, outer)
    sign, amount, unit = match[1], float(match[1] + match[2]), match[3]
    if unit == "db":
        return float(outer * 10 ** (min(amount, 60) / 20))
    if unit or abs(amount) > 4:  # SSML 1.0 gives volume from 0 to 100.
        amount /= 100
    return outer * (1 + amount) if sign else amount
