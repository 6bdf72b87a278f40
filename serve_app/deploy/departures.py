"""Lets a pod that is told to stop leave as soon as nothing needs it.

Ray gives such a node a deadline, and Serve keeps its replicas until their replacements run or the
deadline is near. Moving the deadline to now has Serve stop them in its usual, graceful way.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from serve_app.replicas.placement import Replica, ReplicaView

_TIMEOUT_S = 2


@dataclass(frozen=True)
class Occupant:
    replica: Replica
    is_idle: bool
    takes_work: bool

    @classmethod
    def of(cls, replica: Replica, link: ReplicaView | None, ready_router: str | None) -> "Occupant":
        """As one router sees it. Of the routers, it can vouch only for itself."""
        if link:
            takes_work = not link.load.draining and link.breaker.state == "closed"
            return cls(replica, not link.load.seats, takes_work)
        is_idle = replica.stage == "router" and not replica.streams
        return cls(replica, is_idle, replica.id == ready_router)


def unneeded(
    leaving: Collection[str], nodes: Collection[str], occupants: Sequence[Occupant]
) -> set[str]:
    """Of the nodes that are leaving, those whose replicas are idle, and have a peer that stays."""
    if set(leaving) >= set(nodes):  # The cluster is being deleted: no replacement can come.
        return set(leaving)
    covered = {_role(o) for o in occupants if o.takes_work and o.replica.node not in leaving}
    return set(leaving) - {
        o.replica.node for o in occupants if not (o.is_idle and _role(o) in covered)
    }


def release_unneeded(occupants: Sequence[Occupant]) -> None:
    """It calls Ray's head, so it blocks."""
    import ray
    from ray.core.generated.autoscaler_pb2 import DRAIN_NODE_REASON_PREEMPTION

    head = ray._private.worker.global_worker.gcs_client
    now_ms = int(time.time() * 1000)
    deadlines = head.get_draining_nodes(timeout=_TIMEOUT_S)
    if not any(deadline > now_ms for deadline in deadlines.values()):
        return
    nodes = {node["NodeManagerAddress"]: node["NodeID"] for node in ray.nodes() if node["Alive"]}
    leaving = [address for address, node_id in nodes.items() if node_id in deadlines]
    for node_id in map(nodes.__getitem__, unneeded(leaving, nodes, occupants)):
        if deadlines[node_id] > now_ms:
            reason = DRAIN_NODE_REASON_PREEMPTION, "Nothing needs its replicas."
            head.drain_node(node_id, *reason, now_ms, timeout=_TIMEOUT_S)


def _role(occupant: Occupant) -> tuple[str, str]:
    return occupant.replica.model_id, occupant.replica.stage
