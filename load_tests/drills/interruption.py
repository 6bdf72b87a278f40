"""Strikes at the worst moment, just after the first packets, and compares what is then heard."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from firstword import Client
from load_tests.generator import Hearing, listen
from serve_app.verify.sentences import SENTENCES

# Two, so that each of a stage's two replicas has one.
TEXTS = (" ".join(SENTENCES[:3]), " ".join(SENTENCES[3:6]))


@dataclass
class Outcome:
    errors: list[str]
    failovers: int
    longest_gap_ms: float
    largest_difference: float  # From an undisturbed run; infinite if the length differs.


class Witnesses:
    def __init__(self, client: Client, texts: Sequence[str] = TEXTS, **options: Any) -> None:
        self.client, self._texts = client, texts
        self._options = {"seed": 1, "encoding": "pcm_f32le", "keeps_samples": True} | options
        self._undisturbed = self._listen(lambda: None)
        assert not any(hearing.error for hearing in self._undisturbed)

    def hear_through(self, strike: Callable[[], object]) -> Outcome:
        hearings = self._listen(strike)
        return Outcome(
            [hearing.error for hearing in hearings if hearing.error],
            sum(hearing.failovers for hearing in hearings),
            1000 * max((gap for hearing in hearings for gap in hearing.gaps_s), default=0),
            max(map(_difference, hearings, self._undisturbed)),
        )

    def _listen(self, strike: Callable[[], object]) -> list[Hearing]:
        all_hear = threading.Barrier(len(self._texts) + 1, timeout=120)

        def hear(text: str) -> Hearing:
            return listen(self.client, text, on_first_packet=all_hear.wait, **self._options)

        with ThreadPoolExecutor(len(self._texts)) as pool:
            hearings = pool.map(hear, self._texts)
            all_hear.wait()
            strike()
            return list(hearings)


def _difference(ours: Hearing, theirs: Hearing) -> float:
    if ours.samples.shape != theirs.samples.shape:
        return float("inf")
    return float(np.abs(ours.samples - theirs.samples).max())


def merge(outcomes: Sequence[Outcome]) -> Outcome:
    return Outcome(
        [error for outcome in outcomes for error in outcome.errors],
        sum(outcome.failovers for outcome in outcomes),
        round(max(outcome.longest_gap_ms for outcome in outcomes), 1),
        max(outcome.largest_difference for outcome in outcomes),
    )
