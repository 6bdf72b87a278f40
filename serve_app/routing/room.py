"""How many more listeners the cluster would admit to each model."""

from serve_app.models.base import ModelCard
from serve_app.replicas.room import room_at_stages
from serve_app.routing.router import Router
from serve_app.telemetry.metrics import metrics


def listener_room(router: Router) -> dict[str, int]:
    """By name. A canary's room does not count, since a call may be refused while it has some."""
    rooms = {}
    for name, card in router.releases.primaries().items():
        rollout = router.releases.rollouts.get(name)
        if rollout and rollout.may_stand_in and not router.pool.can_serve(card.id):
            card = rollout.standby
        rooms[name] = _room_of(card, router)
    return rooms


def _room_of(card: ModelCard, router: Router) -> int:
    if not router.releases.health[card.id].allows(has_fallback=False):
        return 0
    others = [peer.streams for peer in router.pool.routers() if peer.id != metrics.replica]
    at_routers = router.marking.room(card, router.utterances, others)
    return int(min(room_at_stages(card.id, router.pool, router.settings), at_routers))
