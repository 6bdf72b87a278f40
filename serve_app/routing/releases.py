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
from serve_app.utterance.utterance import Utterance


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

    def new_clip(self, card: ModelCard) -> Clip | None:
        """For an utterance that is to be scored."""
        rollout = self.rollouts.get(card.name)
        is_wanted = random.random() < self._scored_share or (rollout and rollout.wants_score(card))
        return Clip(card.sample_rate) if is_wanted else None

    def learn(self, card: ModelCard, utterance: Utterance) -> None:
        """From one that has closed."""
        if utterance.clip and utterance.outcome in ("completed", "truncated"):
            self.scorer.offer(utterance.clip, partial(self._on_score, card))
        if rollout := self.rollouts.get(card.name):
            story, outcome = utterance.story, utterance.outcome
            is_mute = outcome == "completed" and not story.first_packet
            is_faulty = utterance.num_faults > 0 or is_mute or outcome in ("failed", "truncated")
            if is_faulty or story.first_packet:
                rollout.log.add(card.id, "fault", is_faulty)
            # A client that gave up waited at least this long.
            if (wait_s := story.first_packet_s or story.unanswered_s) and not story.is_shadow:
                rollout.log.add(card.id, "first_packet_s", wait_s)

    def _on_score(self, card: ModelCard, score: Score) -> None:
        for name, value in asdict(score).items():
            metrics.observe(f"quality_{name}", value, **card.labels)
        if rollout := self.rollouts.get(card.name):
            rollout.log.add(card.id, "mos", score.mos)
            rollout.log.add(card.id, "defect", score.is_defective)
