"""What tags ask of the utterance, besides words."""

from dataclasses import dataclass

import regex

MAX_PAUSE_S = 10
_STRENGTHS_S = {"none": 0, "x-weak": 0.1, "weak": 0.25, "strong": 0.75, "x-strong": 1.2}
_MEDIUM_S = 0.5
_TIME = regex.compile(r"""(?i)\btime *= *\\?["'“”]? *([0-9]*\.?[0-9]+) *(ms|s)?""")
_STRENGTH = regex.compile(r"""(?i)\bstrength *= *\\?["'“”]?([a-z-]+)""")


@dataclass(frozen=True, slots=True)
class Pause:
    seconds: float

    @classmethod
    def of(cls, attributes: str) -> "Pause":
        """Those of a `<break>`, as in SSML."""
        if time := _TIME.search(attributes):
            unit_s = 1 if (time[2] or "").lower() == "s" else 0.001
            return cls(min(float(time[1]) * unit_s, MAX_PAUSE_S))
        strength = _STRENGTH.search(attributes)
        return cls(_STRENGTHS_S.get(strength[1].lower(), _MEDIUM_S) if strength else _MEDIUM_S)


@dataclass(frozen=True, slots=True)
class Prosody:
    """How the text after it is spoken, as factors of the request's own speed and volume."""

    rate: float = 1
    gain: float = 1
