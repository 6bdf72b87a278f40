"""The replicas that a router knows of, and its links to those of the stages."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from serve_app.config import STAGES, Settings
from serve_app.replicas.breaker import Breaker
from serve_app.replicas.link import Link
from serve_app.replicas.placement import Replica
from serve_app.replicas.waiting_line import WaitingLine
from serve_app.timers import Changes


class ReplicaPool:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._replicas: dict[str, Replica] = {}
        self._links: dict[str, Link] = {}
        self._by_role: dict[tuple[str, str], list[Link]] = {}  # By model and stage.
        self.changes = Changes()  # A link has come, gone, begun to drain, or gained room.
        self.lines = defaultdict[str, WaitingLine](lambda: WaitingLine(self.changes))  # By model.

    async def update(self, replicas: Iterable[Replica]) -> None:
        self._replicas = {replica.id: replica for replica in replicas}
        for replica in self._replicas.values():
            if replica.address and replica.id not in self._links:
                breaker = Breaker(self._settings.breaker, time.monotonic)
                failover = self._settings.failover
                self._links[replica.id] = Link(replica, breaker, failover, self.changes)
        # The directory can be wrong, as when Ray's head restarts. A link that works is proof.
        unlisted = self._links.keys() - self._replicas.keys()
        await self._drop([key for key in unlisted if not self._links[key].is_up])

    async def close(self) -> None:
        await self._drop(list(self._links))

    async def _drop(self, keys: list[str]) -> None:
        dropped = [self._links.pop(key) for key in keys]
        self._by_role = {}
        for link in self._links.values():
            self._by_role.setdefault((link.replica.model_id, link.replica.stage), []).append(link)
        self.changes.announce()
        await asyncio.gather(*(link.close() for link in dropped))

    def live(self) -> list[Link]:
        return [link for link in self._links.values() if link.is_up]

    def links(self, model: str, stage: str) -> list[Link]:
        """Those that are up. `model` is a card's id."""
        return [link for link in self._by_role.get((model, stage), ()) if link.is_up]

    def routers(self) -> list[Replica]:
        return [replica for replica in self._replicas.values() if replica.stage == "router"]

    def num_serving(self, model: str, stage: str) -> int:
        return sum(not link.load.draining for link in self.links(model, stage))

    @property
    def is_linked(self) -> bool:
        return all(link.is_up for link in self._links.values())

    def can_serve(self, model: str) -> bool:
        return all(self.num_serving(model, stage) for stage in STAGES)

    def describe(self) -> list[dict[str, Any]]:
        """Rows for /v1/status."""
        order = ("router", *STAGES)
        replicas = sorted(
            self._replicas.values(), key=lambda r: (r.model, r.version, order.index(r.stage), r.id)
        )
        return [self._describe(replica) for replica in replicas]

    def _describe(self, replica: Replica) -> dict[str, Any]:
        row = {key: getattr(replica, key) for key in ("stage", "id", "model", "node", "pid")}
        link = self._links.get(replica.id)
        return row | {
            "version": replica.version,
            "runs_on": replica.runs_on,
            "address": replica.address,
            "streams": link.load.streams if link else replica.streams,
            "seats": link.load.seats if link else 0,
            "rtf": round(link.rtf(), 4) if link else 0.0,
            "breaker": "closed" if not link else link.breaker.state if link.is_up else "open",
            "draining": bool(link and link.load.draining),
        }
