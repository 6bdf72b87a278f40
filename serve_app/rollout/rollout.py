"""The two versions behind one model's name, as one router sees them."""

import asyncio
import logging
import random
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from serve_app.config import CanarySettings, RolloutSettings
from serve_app.errors import SetupError
from serve_app.models.base import ModelCard
from serve_app.rollout.decision import Decision, DecisionFile, State
from serve_app.rollout.judge import Evidence, Log, find_fault, pooled, summarize
from serve_app.telemetry.logs import log


class Rollout:
    """Routers exchange `report`s, which carry decisions sooner than a shared volume may."""

    def __init__(
        self, stable: ModelCard, canary: ModelCard, plan: CanarySettings, settings: RolloutSettings
    ) -> None:
        self.stable, self.canary, self._plan, self._settings = stable, canary, plan, settings
        self._file = DecisionFile(settings.state_dir, stable.name, stable.version, canary.version)
        self._ids = {stable.id, canary.id}
        self._others: Sequence[Any] = ()
        self._trouble = ""
        self._adopt(self._file.read())

    @property
    def primary(self) -> ModelCard:
        return self.canary if self.decision.state == "promoted" else self.stable

    @property
    def standby(self) -> ModelCard:
        return self.stable if self.decision.state == "promoted" else self.canary

    @property
    def may_stand_in(self) -> bool:
        """Whether the standby is fit to be heard when the primary is down."""
        return self.decision.state == "promoted" or self.share(self.canary) > 0

    def share(self, card: ModelCard) -> float:
        new = {"canary": self._plan.share, "promoted": 1, "rolled_back": 0}[self.decision.state]
        return new if card is self.canary else 1 - new

    def picks_standby(self) -> bool:
        return random.random() < self.share(self.standby)

    def picks_shadow(self) -> bool:
        return random.random() < self._plan.shadow

    def wants_score(self, card: ModelCard) -> bool:
        """While it is judged: all of the canary's clips, and about as many of the other's."""
        stable, canary = (len(self.log.values(c.id, "mos")) for c in (self.stable, self.canary))
        is_judged = self.decision.state == "canary"
        return is_judged and (canary <= stable if card is self.canary else stable <= canary)

    def report(self) -> dict[str, Any]:
        evidence = {key: self.log.evidence(key) for key in self._ids}
        return {"decision": self.decision.model_dump(), "evidence": evidence}

    def describe(self) -> dict[str, Any]:
        versions = [
            {"version": card.version, "role": role, "share": self.share(card)}
            | summarize(self._evidence(card))
            for role, card in (("stable", self.stable), ("canary", self.canary))
        ]
        decision = self.decision.model_dump(include={"state", "reason", "decided_at"})
        return {"model": self.stable.name, **decision, "versions": versions}

    async def decide(self, state: State, reason: str) -> None:
        """It takes effect even if the file cannot be written, which raises SetupError."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        number = self.decision.number + 1
        self._adopt(Decision(number=number, state=state, reason=reason, decided_at=now))
        log(logging.WARNING, "rollout decided", model=self.canary.id, state=state, reason=reason)
        await asyncio.to_thread(self._file.write, self.decision)

    async def sync(self, others: Sequence[Any], is_judge: bool) -> None:
        """`others` are the other routers' reports."""
        self._others = [other for other in others if other["evidence"].keys() == self._ids]
        for other in self._others:
            self._adopt_if_later(Decision(**other["decision"]))
        try:
            if is_judge and self.decision.state == "canary":
                evidence = self._evidence(self.stable), self._evidence(self.canary)
                if reason := find_fault(*evidence, self._settings):
                    await self.decide("rolled_back", reason)
            self._adopt_if_later(stored := await asyncio.to_thread(self._file.read))
            if is_judge and stored.rank < self.decision.rank:
                await asyncio.to_thread(self._file.write, self.decision)
            self._trouble = ""
        except SetupError as error:
            if str(error) != self._trouble:
                log(logging.ERROR, f"a restart may lose the rollout's state: {error}")
            self._trouble = str(error)

    def _evidence(self, card: ModelCard) -> Evidence:
        current = [o for o in self._others if o["decision"]["number"] == self.decision.number]
        return pooled([self.log.evidence(card.id), *(o["evidence"][card.id] for o in current)])

    def _adopt_if_later(self, decision: Decision) -> None:
        if decision.rank > self.decision.rank:
            self._adopt(decision)

    def _adopt(self, decision: Decision) -> None:
        self.decision = decision
        self.log = Log(self._ids, self._settings.window_s, time.monotonic)
