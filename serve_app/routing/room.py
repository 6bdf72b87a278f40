"""How many more listeners the cluster would admit to each model."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field

from serve_app.config import Settings
from serve_app.models.base import ModelCard
from serve_app.replicas.pool import ReplicaPool
from serve_app.replicas.room import room_at_stages
from serve_app.routing.marking import Marking
from serve_app.routing.releases import Releases
from serve_app.telemetry.metrics import metrics
from serve_app.utterance.utterance import Utterance

_SHARE_OF_CORE = 0.005  # A count takes milliseconds with dozens of replicas.


@dataclass
class ListenerRoom:
    settings: Settings
    releases: Releases
    pool: ReplicaPool
    marking: Marking
    utterances: Collection[Utterance]  # The router's own, as they come and go.
    _counted: dict[str, int] = field(default_factory=dict)
    _stale_at = 0.0

    def recent(self) -> dict[str, int]:
        if (now := time.monotonic()) >= self._stale_at:
            started = time.thread_time()
            self._counted = self.count()
            self._stale_at = now + (time.thread_time() - started) / _SHARE_OF_CORE
        return self._counted

    def count(self) -> dict[str, int]:
        """By name. A canary's room is left out, since a call may be refused while it has some."""
        rooms = {}
        for name, card in self.releases.primaries().items():
            rollout = self.releases.rollouts.get(name)
            is_replaced = rollout and rollout.may_stand_in and not self.pool.can_serve(card.id)
            rooms[name] = self._of(rollout.standby if rollout and is_replaced else card)
        return rooms

    def _of(self, card: ModelCard) -> int:
        if not self.releases.health[card.id].allows(has_fallback=False):
            return 0
        others = [peer.streams for peer in self.pool.routers() if peer.id != metrics.replica]
        at_routers = self.marking.room(card, self.utterances, others)
        return int(min(room_at_stages(card.id, self.pool, self.settings), at_routers))
