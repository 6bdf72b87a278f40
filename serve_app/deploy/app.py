"""The Serve application: a router, and an LM and a decoder deployment for each model."""

import re
from collections.abc import Sequence
from typing import Any

from ray import serve

from serve_app.config import Settings
from serve_app.deploy.replicas import STOP_GRACE_S, RouterReplica, StageReplica
from serve_app.deploy.resources import StagePlan

APP_NAME = "firstword"

_REPLICA_ENV = {
    # One event loop per replica: a hop between threads costs more than a packet does.
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    "VLLM_NO_USAGE_STATS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "TOKENIZERS_PARALLELISM": "false",
}


def build_app(settings: Settings, plans: Sequence[StagePlan]) -> Any:
    stages = [
        _deployment(
            StageReplica,
            re.sub(r"[^\w.-]", "_", f"{plan.stage}-{plan.model.card.name}"),
            plan.replicas,
            cpus=plan.cpus,
            gpus=plan.options.gpu_share,
            threads=plan.options.threads,
        ).bind(plan.model.source, plan.model.card, plan.stage, plan.options)
        for plan in plans
    ]
    cards = [plan.model.card for plan in plans if plan.stage == "lm"]
    router = _deployment(RouterReplica, "router", settings.router.replicas)
    return router.bind(settings, cards, *stages)


def _deployment(
    replica: type, name: str, count: int, cpus: float = 0, gpus: float = 0, threads: int = 1
) -> Any:
    # Set before the process starts: these libraries size their pools on import.
    pools = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
    env = _REPLICA_ENV | pools | {"OPENBLAS_NUM_THREADS": "1"}
    return serve.deployment(
        replica,
        name=name,
        num_replicas=count,
        ray_actor_options={"num_cpus": cpus, "num_gpus": gpus, "runtime_env": {"env_vars": env}},
        health_check_period_s=2,
        graceful_shutdown_wait_loop_s=0.1,
        graceful_shutdown_timeout_s=STOP_GRACE_S + 2,
        max_constructor_retry_count=2,
        logging_config={"enable_access_log": False, "log_level": "WARNING"},
    )
