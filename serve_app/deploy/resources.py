"""How many cores and how much of a GPU each stage replica gets."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from serve_app.config import STAGES, Settings, Stage
from serve_app.errors import SetupError
from serve_app.models.base import DEFAULT_GPU_SHARES, EngineOptions
from serve_app.models.catalog import Model

_MAX_DEFAULT_CPUS = 8  # More threads only add to a small step's latency.


@dataclass(frozen=True)
class StagePlan:
    model: Model
    stage: Stage
    replicas: int  # At the least.
    max_replicas: int
    cpus: float
    options: EngineOptions


def num_allowed_cores() -> int:
    from ray._private.utils import get_num_cpus  # It knows a container's quota, but not affinity.

    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(int(get_num_cpus()), allowed or 1))


def used_memory_share() -> float:
    """Of the container's memory, or else the machine's, without reclaimable cache."""
    from ray._common.utils import get_system_memory
    from ray._private.utils import get_used_memory

    return float(get_used_memory() / get_system_memory())


def plan_stages(
    settings: Settings, models: Sequence[Model], cores: float | None, has_gpu: bool
) -> list[StagePlan]:
    """Replicas with no `cpus` setting share `cores` evenly; with None each gets one."""
    stages = [(m, stage, settings.stage(m.settings, stage)) for m in models for stage in STAGES]
    taken = sum(own.cpus * own.most_replicas for *_, own in stages if own.cpus)
    num_sharing = sum(own.most_replicas for *_, own in stages if not own.cpus)
    even_share = ((cores or 0) - taken) // max(num_sharing, 1)
    plans = []
    for model, stage, own in stages:
        if 0 < (most := model.card.num_codebooks) < (own.codebooks or 0):
            raise SetupError(f"{stage}.codebooks is over the {most} of model {model.card.name}")
        cpus = own.cpus or min(max(1, even_share), _MAX_DEFAULT_CPUS)
        gpu_share = DEFAULT_GPU_SHARES[stage] * has_gpu if own.gpu_share is None else own.gpu_share
        options = EngineOptions(
            threads=max(1, int(min(cpus, cores or cpus))),
            gpu_share=gpu_share if model.card.can_use_gpu else 0,
            max_streams=own.max_streams,
            dtype=own.dtype,
            voices_dir=settings.voices.dir,
            backbone=own.backbone,
            kv_cache_mib=own.kv_cache_mib,
            max_step_s=own.max_step_ms / 1000,
            codebooks=own.codebooks,
        )
        plans.append(StagePlan(model, stage, own.min_replicas, own.most_replicas, cpus, options))
    return plans


def check_gpus(plans: Sequence[StagePlan], num_gpus: int) -> None:
    """Ray would wait for ever for a GPU that this machine does not have."""
    shares = [plan.options.gpu_share for plan in plans for _ in range(plan.replicas)]
    free = [1.0] * num_gpus
    for share in sorted(filter(None, shares), reverse=True):
        fitting = next((gpu for gpu, room in enumerate(free) if room >= share - 1e-6), None)
        if fitting is None:
            raise SetupError(
                f"the replicas' GPU shares ({sum(shares):g} in all) do not fit this machine's "
                f"{num_gpus} GPUs; lower lm.gpu_share and decoder.gpu_share, or the replica counts"
            )
        free[fitting] -= share
