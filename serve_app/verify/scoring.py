"""Word error rate, first and last words, speed, and what counts as failing."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from serve_app.verify.recording import Recording

MAX_WORD_ERROR_RATE = 0.10
MIN_EDGE_WORDS_RIGHT = 0.75
MAX_RTF = 0.8


def words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())


def word_error_rate(written: Sequence[str], heard: Sequence[str]) -> float:
    pairs = [(words(a), words(b)) for a, b in zip(written, heard, strict=True)]
    return sum(Levenshtein.distance(a, b) for a, b in pairs) / sum(len(a) for a, _ in pairs)


@dataclass(frozen=True)
class Score:
    feed: str
    num_sentences: int
    word_error_rate: float
    first_words_right: int
    last_words_right: int
    first_audio_ms: float
    rtf: float | None
    num_truncated: int

    def faults(self) -> list[str]:
        fewest_right = MIN_EDGE_WORDS_RIGHT * self.num_sentences
        checks = {
            f"word error rate is over {MAX_WORD_ERROR_RATE:.0%}": (
                self.word_error_rate > MAX_WORD_ERROR_RATE
            ),
            "first words are lost or distorted": self.first_words_right < fewest_right,
            "last words are lost or distorted": self.last_words_right < fewest_right,
            f"{self.num_truncated} ran away and were truncated": self.num_truncated > 0,
            f"RTF is over {MAX_RTF}, too slow to speak in real time": (self.rtf or 0) > MAX_RTF,
        }
        return [f"{self.feed}: {fault}" for fault, is_found in checks.items() if is_found]


def score(feed: str, recordings: Sequence[Recording], heard: Sequence[str]) -> Score:
    pairs = [(words(take.text), words(text)) for take, text in zip(recordings, heard, strict=True)]
    elapsed_s = sum(take.elapsed_s or 0 for take in recordings)
    audio_s = sum(len(take.samples) / take.sample_rate for take in recordings)
    return Score(
        feed=feed,
        num_sentences=len(recordings),
        word_error_rate=word_error_rate([take.text for take in recordings], heard),
        first_words_right=sum(a[:1] == b[:1] for a, b in pairs),
        last_words_right=sum(a[-1:] == b[-1:] for a, b in pairs),
        first_audio_ms=1000 * statistics.median(take.first_audio_s for take in recordings),
        rtf=elapsed_s / audio_s if elapsed_s and audio_s else None,
        num_truncated=sum(take.is_truncated for take in recordings),
    )
