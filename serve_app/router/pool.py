"""The replicas that a router knows of, and its links to those of the stages."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from serve_app.config import STAGES
from serve_app.errors import RequestError, Status
from serve_app.router.link import Link


@dataclass(frozen=True, slots=True)
class Replica:
    stage: str
    id: str
    model: str  # Empty for a router.
    node: str
    pid: int
    address: str = ""  # Where a stage takes links.
    streams: int = 0  # A router's, as last published. Stages report theirs on the link.


class ReplicaPool:
    def __init__(self) -> None:
        self._replicas: dict[str, Replica] = {}
        self._links: dict[str, Link] = {}

    async def update(self, replicas: Iterable[Replica]) -> None:
        self._replicas = {replica.id: replica for replica in replicas}
        for replica in self._replicas.values():
            if replica.address and replica.id not in self._links:
                self._links[replica.id] = Link(replica.address, replica.stage)
        gone = [self._links.pop(key) for key in self._links.keys() - self._replicas.keys()]
        for link in gone:
            await link.close()

    def links(self, model: str, stage: str) -> list[Link]:
        """Those that are up."""
        return [
            self._links[replica.id]
            for replica in self._replicas.values()
            if (replica.model, replica.stage) == (model, stage) and self._links[replica.id].is_up
        ]

    def pick(self, model: str, stage: str) -> Link:
        links = self.links(model, stage)
        if not links:
            raise RequestError(Status.UNAVAILABLE, f"model {model} has no {stage} replica")
        return min(links, key=lambda link: link.expected_streams)

    @property
    def is_linked(self) -> bool:
        return all(link.is_up for link in self._links.values())

    def can_serve(self, model: str) -> bool:
        return all(self.links(model, stage) for stage in STAGES)

    def describe(self) -> list[dict[str, Any]]:
        """Rows for /v1/status."""
        order = ("router", *STAGES)
        replicas = sorted(
            self._replicas.values(), key=lambda r: (r.model, order.index(r.stage), r.id)
        )
        return [self._describe(replica) for replica in replicas]

    def _describe(self, replica: Replica) -> dict[str, Any]:
        link = self._links.get(replica.id)
        return {
            "stage": replica.stage,
            "id": replica.id,
            "model": replica.model,
            "node": replica.node,
            "pid": replica.pid,
            "address": replica.address,
            "streams": link.load.streams if link else replica.streams,
            "rtf": round(link.load.rtf, 4) if link else 0.0,
            "breaker": "open" if link and not link.is_up else "closed",
        }
