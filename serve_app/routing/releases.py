"""The models that a router serves: their versions, their health, and what is learnt of them."""

import random
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import partial

from serve_app.config import CanarySettings, Settings
from serve_app.models.base import ModelCard
from serve_app.quality.measures import Clip, Score
from serve_app.quality.scorer import Scorer
from serve_app.replicas.breaker import ModelHealth
from serve_app.rollout.rollout import Rollout
from serve_app.telemetry.metrics import metrics
from serve_app.text.duration import estimate_speech_s
from serve_app.utterance import messages as m
from serve_app.utterance.source import StageFault


class Releases:
    def __init__(
        self, settings: Settings, cards: Iterable[ModelCard], canaries: Mapping[str, CanarySettings]
    ) -> None:
        """`canaries` are by card id. Each comes after its stable version in `cards`."""
        self.cards = list(cards)
        self.health = {c.id: ModelHealth(settings.breaker, time.monotonic) for c in self.cards}
        self._stable = {card.name: card for card in self.cards if card.id not in canaries}
        self.rollouts = {
            card.name: Rollout(self._stable[card.name], card, canaries[card.id], settings.rollout)
            for card in self.cards
            if card.id in canaries
        }
        self._scored_share = settings.quality.share
        self.scorer = Scorer(settings.quality.interval_s)

    def primaries(self) -> dict[str, ModelCard]:
        """By name. The first is the default."""
        return self._stable | {name: rollout.primary for name, rollout in self.rollouts.items()}

    def observers(self, card: ModelCard, is_shadow: bool) -> list[m.Observer]:
        """They learn from an utterance how its version is doing."""
        rollout = self.rollouts.get(card.name)
        is_scored = random.random() < self._scored_share or (rollout and rollout.wants_score(card))
        observers: list[m.Observer] = [partial(self._learn, card, is_shadow)]
        if is_scored:
            observers.append(partial(self._collect, card, Clip(card.sample_rate)))
        return observers

    def _learn(self, card: ModelCard, is_shadow: bool, end: m.News) -> None:
        if not isinstance(end, m.Ended):
            return
        health, was_heard = self.health[card.id], end.first_packet_s is not None
        if end.was_spoken or isinstance(end.error, StageFault):
            health.breaker.record(end.was_spoken)
        if end.was_spoken or end.num_faults:
            health.faults.record(not end.num_faults)
        if rollout := self.rollouts.get(card.name):
            is_mute = end.outcome == "completed" and not was_heard
            is_faulty = end.num_faults > 0 or is_mute or end.outcome in ("failed", "truncated")
            if is_faulty or was_heard:
                rollout.log.add(card.id, "fault", is_faulty)
            # A client that gave up waited at least this long.
            if (wait_s := end.first_packet_s or end.unanswered_s) and not is_shadow:
                rollout.log.add(card.id, "first_packet_s", wait_s)

    def _collect(self, card: ModelCard, clip: Clip, news: m.News) -> None:
        match news:
            case m.TextSent():
                clip.expected_s += sum(estimate_speech_s(chunk.text) for chunk in news.chunks)
            case m.SamplesMade():
                clip.add(news.samples)
            case m.Ended() if news.was_spoken:
                self.scorer.offer(clip, partial(self._on_score, card))

    def _on_score(self, card: ModelCard, score: Score) -> None:
        for name, value in asdict(score).items():
            metrics.observe(f"quality_{name}", value, **card.labels)
        if rollout := self.rollouts.get(card.name):
            rollout.log.add(card.id, "mos", score.mos)
            rollout.log.add(card.id, "defect", score.is_defective)
