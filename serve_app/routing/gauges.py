"""A router's state, as metrics."""

from collections.abc import Iterator

from serve_app.config import STAGES, Settings
from serve_app.errors import OUR_FAULTS
from serve_app.replicas.placement import eldest_router
from serve_app.routing.bounds import ROUTERS
from serve_app.routing.router import Router
from serve_app.telemetry.catalog import OUTCOMES, REFUSAL_CAUSES, TIMEOUT_KINDS, UNDERRUN_CAUSES
from serve_app.telemetry.metrics import Reading, metrics

_BREAKER_LEVELS = {"closed": 0, "half_open": 1, "open": 2}


def start_counters(router: Router) -> None:
    """At 0, or Prometheus would miss each one's first increase."""
    router.key_usage.follow_keys()
    metrics.count("fallbacks", 0)
    for cause in REFUSAL_CAUSES:
        metrics.count("refusals", 0, cause=cause)
    for kind in TIMEOUT_KINDS:
        metrics.count("timeouts", 0, kind=kind)
    for labels in (card.labels for card in router.releases.cards):
        for name in ("underruns", "audio_seconds"):
            metrics.count(name, 0, **labels)
        for cause in UNDERRUN_CAUSES:
            metrics.count("underrun_causes", 0, cause=cause, **labels)
        for outcome in OUTCOMES:
            metrics.count("utterances", 0, outcome=outcome, **labels)
        for status in OUR_FAULTS:
            metrics.count("errors", 0, status=status.value, **labels)
        for stage in ("router", *STAGES):
            metrics.count("failovers", 0, from_stage=stage, **labels)


def read_gauges(router: Router) -> Iterator[Reading]:
    router.key_usage.follow_keys()
    if (routers := router.pool.routers()) and eldest_router(routers).id == metrics.replica:
        yield from _read_cluster(router)
    yield "ready", int(router.is_ready), {}
    yield "streams", router.num_streams, {}
    yield "loop_lag_seconds", router.lag.lag_s, {}
    yield "watermark_load", router.marking.load(router.utterances), {}
    yield "first_packet_target_seconds", router.settings.telemetry.first_packet_target_ms / 1000, {}
    for row in router.pool.describe():
        if row["model"]:
            labels = {"model": row["model"], "version": row["version"], "target": row["id"]}
            yield "breaker_state", _BREAKER_LEVELS[row["breaker"]], labels
    for card in router.releases.cards:
        health, rollout = router.releases.health[card.id], router.releases.rollouts.get(card.name)
        level = _BREAKER_LEVELS[health.breaker.state]
        yield "breaker_state", level, card.labels | {"target": "model"}
        yield "degraded", int(health.is_degraded), card.labels
        yield "rollout_share", rollout.share(card) if rollout else 1, card.labels
        is_out = rollout and card is rollout.canary and rollout.decision.state == "rolled_back"
        yield "rolled_back", int(bool(is_out)), card.labels


def _read_cluster(router: Router) -> Iterator[Reading]:
    """One router reports these, so that a sum over routers does not multiply them."""
    for name, room in router.room.recent().items():
        yield "listener_room", room, {"model": name}
    deployments = [(ROUTERS, dict[str, str](), len(router.pool.routers()))]
    deployments += [
        ((card.name, stage), card.labels, router.pool.num_serving(card.id, stage))
        for card in router.releases.cards
        for stage in STAGES
    ]
    for (name, stage), model, count in deployments:
        labels = model | {"for_stage": stage}
        yield "replicas", count, labels
        if bounds := router.replica_bounds.get((name, stage)):
            yield "min_replicas", bounds[0], labels
            yield "max_replicas", bounds[1], labels
        if model:
            yield "pressure_target", _pressure_target(router.settings, count), labels


def _pressure_target(settings: Settings, num_replicas: int) -> float:
    """Headroom keeps the mean low even at a stage that refuses. Too few replicas keep none."""
    spare = settings.admission.headroom_replicas
    in_use = 1 - spare / num_replicas if num_replicas > spare else 1
    return settings.autoscaling.target_load * in_use
