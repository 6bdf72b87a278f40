"""The Serve application: a router, and an LM and a decoder deployment for each model."""

import re
import secrets
import warnings
from collections.abc import Sequence
from typing import Any

from ray import serve
from ray.serve.config import AutoscalingConfig, AutoscalingPolicy

from serve_app.config import Settings
from serve_app.deploy import scaling
from serve_app.deploy.resources import StagePlan
from serve_app.deploy.router_replica import RouterReplica
from serve_app.deploy.stage_replica import StageReplica
from serve_app.models.catalog import canaries_of

APP_NAME = "firstword"
_STOP_MARGIN_S = 5

_REPLICA_ENV = {
    # One event loop per replica: a hop between threads costs more than a packet does.
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TOKENIZERS_PARALLELISM": "false",
}


def build_app(settings: Settings, plans: Sequence[StagePlan], is_charts: bool = False) -> Any:
    """The chart has nodes of its own, and sets each deployment's counts by a name it can know."""
    stages = [
        _deployment(
            StageReplica,
            _numbered(plan, settings) if is_charts else _named(plan),
            settings,
            settings.stage(plan.model.settings, plan.stage).ray_resource,
            cpus=plan.cpus,
            gpus=plan.options.gpu_share,
            threads=plan.options.threads,
            **_replica_count(plan, settings),
        ).bind(settings, plan.model.source, plan.model.card, plan.stage, plan.options)
        for plan in plans
    ]
    models = [plan.model for plan in plans if plan.stage == "lm"]
    cards, sources = [m.card for m in models], {m.card.id: m.source for m in models}
    router = _deployment(
        RouterReplica,
        "router",
        settings,
        settings.router.ray_resource,
        num_replicas=settings.router.replicas,
    )
    own = {"build_id": secrets.token_hex(8), "owns_nodes": is_charts}
    return router.bind(settings, cards, canaries_of(models), sources, *stages, **own)


def longest_stop_s(settings: Settings) -> float:
    return settings.router.lame_duck_s + settings.stream.drain_s + _STOP_MARGIN_S


def _named(plan: StagePlan) -> str:
    return re.sub(r"[^\w.-]", "_", f"{plan.stage}-{plan.model.card.name}-{plan.model.card.version}")


def _numbered(plan: StagePlan, settings: Settings) -> str:
    name = f"{plan.stage}-{settings.models.index(plan.model.settings)}"
    return f"{name}-canary" if plan.model.canary else name


def _replica_count(plan: StagePlan, settings: Settings) -> dict[str, Any]:
    if plan.max_replicas == plan.replicas:
        return {"num_replicas": plan.replicas}
    initial = settings.stage(plan.model.settings, plan.stage).initial_replicas
    policy = AutoscalingPolicy(
        policy_function=scaling.Policy,
        policy_kwargs={
            "target_load": settings.autoscaling.target_load,
            "headroom": settings.admission.headroom_replicas,
        },
    )
    # Deprecated, but the variable that is to replace it does not set the interval yet.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        config = AutoscalingConfig(
            min_replicas=plan.replicas,
            max_replicas=plan.max_replicas,
            initial_replicas=min(max(initial or 0, plan.replicas), plan.max_replicas),
            metrics_interval_s=0.5,
            look_back_period_s=3,
            upscale_delay_s=settings.autoscaling.up_delay_s,
            downscale_delay_s=settings.autoscaling.down_delay_s,
            policy=policy,
        )
    return {"autoscaling_config": config}


def _deployment(
    replica: type,
    name: str,
    settings: Settings,
    resource: str | None,
    cpus: float = 0,
    gpus: float = 0,
    threads: int = 1,
    **count: Any,
) -> Any:
    # Set before the process starts: these libraries size their pools on import.
    pools = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
    env = _REPLICA_ENV | pools | {"OPENBLAS_NUM_THREADS": "1"}
    return serve.deployment(
        replica,
        name=name,
        ray_actor_options={
            "num_cpus": cpus,
            "num_gpus": gpus,
            "resources": {resource: 1} if resource else {},
            "runtime_env": {"env_vars": env},
        },
        health_check_period_s=2,
        health_check_timeout_s=5,
        graceful_shutdown_wait_loop_s=0.1,
        graceful_shutdown_timeout_s=longest_stop_s(settings),
        max_surge_percent=settings.autoscaling.surge_percent,
        max_constructor_retry_count=2,
        logging_config={"enable_access_log": False, "log_level": "WARNING", "encoding": "JSON"},
        **count,
    )
