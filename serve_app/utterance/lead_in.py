"""The speech that the next segment continues from, so that its pitch and mood do not jump."""

from collections.abc import Iterable

import regex

from serve_app.models.base import LeadIn, ModelCard
from serve_app.text.duration import estimate_speech_s

_ENOUGH_S = 3  # Earlier segments are kept only to make this up, since a prompt costs time.
# Speech that is far shorter or longer than its text has lost words, or babbled. The next segment
# would say the lost words, or babble on.
_LEAST_SHARE, _MOST_SHARE, _SLACK_S = 0.4, 2.0, 1.5
_NO_SPACE_AFTER = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\u3000-\u303f\uff00-\uffef]\W*$")


class RecentSpeech:
    """The latest segments, each whole, since nothing says which frames a word has."""

    def __init__(self, card: ModelCard, is_on: bool, frames: Iterable[bytes] = ()) -> None:
        """`frames` are a checkpoint's. Their text must then be given to `recall`."""
        self._card, self._most_s = card, card.text_mode.lead_in_s if is_on else 0
        self.frames = list(frames)  # Of each segment.
        self._texts: list[str] = []

    @property
    def is_kept(self) -> bool:
        return self._most_s > 0

    @property
    def lead_in(self) -> LeadIn | None:
        if not self.frames:
            return None
        return LeadIn("".join(map(_spaced, self._texts)), b"".join(self.frames))

    def add(self, text: str, frames: bytes) -> None:
        """A segment that the model ended by itself."""
        if not (is_plausible(text, self._seconds([frames])) and self._fits([frames])):
            self.clear()
            return
        self._texts.append(text)
        self.frames.append(frames)
        while not self._fits(self.frames) or self._seconds(self.frames[1:]) >= _ENOUGH_S:
            del self._texts[0], self.frames[0]

    def recall(self, text: str) -> None:
        """Each segment that was spoken before the checkpoint, in turn."""
        if self.frames:
            self._texts = [*self._texts, text][-len(self.frames) :]

    def clear(self) -> None:
        self._texts, self.frames = [], []

    def _fits(self, segments: list[bytes]) -> bool:
        return self._seconds(segments) <= self._most_s

    def _seconds(self, segments: list[bytes]) -> float:
        return sum(map(self._card.count_audible, segments)) * self._card.frame_s


def is_plausible(text: str, spoken_s: float) -> bool:
    expected_s = estimate_speech_s(text)
    return _LEAST_SHARE * expected_s < spoken_s <= _MOST_SHARE * expected_s + _SLACK_S


def _spaced(text: str) -> str:
    text = text.strip()
    return text if _NO_SPACE_AFTER.search(text[-8:]) else f"{text} "
