"""Which utterances get the watermark, and whether this router has time for one more."""

import math
from collections.abc import Iterable

from serve_app.audio.watermark.marker import Marker
from serve_app.config import Settings
from serve_app.errors import overloaded
from serve_app.models.base import ModelCard
from serve_app.utterance.utterance import Utterance

_SHARE_OF_CORE = 0.75  # Of the admission limit. The router has its other work too.


class Marking:
    def __init__(self, settings: Settings, cards: Iterable[ModelCard]) -> None:
        self._is_enabled, self._max_rtf = settings.watermark.enabled, settings.admission.max_rtf
        self._limit = _SHARE_OF_CORE * (self._max_rtf or math.inf)
        self._marker = Marker() if any(map(self._is_wanted, cards)) else None

    def marker_for(self, card: ModelCard) -> Marker | None:
        return self._marker if self._is_wanted(card) else None

    def load(self, utterances: Iterable[Utterance]) -> float:
        """The part of this router's core that marking them takes."""
        if self._marker is None:
            return 0
        count = sum(u.is_working for u in utterances if u.request.marker)
        return count * self._marker.load_per_stream

    def check_room(self, card: ModelCard, utterances: Iterable[Utterance]) -> None:
        if self._is_wanted(card) and self.load(utterances) >= self._limit:
            raise overloaded("watermark", "the router has no time to mark another stream")

    def room(self, card: ModelCard, utterances: Iterable[Utterance], others: list[int]) -> float:
        """For all routers. `others` are the rest's open utterances, taken to be marked."""
        if not (self._marker and self._is_wanted(card) and self._max_rtf):
            return math.inf
        each = self._marker.load_per_stream
        counts = [round(self.load(utterances) / each), *others]
        return sum(max(0, math.ceil(self._limit / each) - count) for count in counts)

    def _is_wanted(self, card: ModelCard) -> bool:
        return card.wants_watermark if self._is_enabled is None else self._is_enabled
