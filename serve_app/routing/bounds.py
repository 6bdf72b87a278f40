"""How many replicas each deployment should have."""

from collections.abc import Iterable
from itertools import chain, repeat

from serve_app.config import STAGES, Settings

Bounds = dict[tuple[str, str], tuple[int, int]]  # The least and the most, by model name and stage.
ROUTERS = ("", "router")


def replica_bounds(settings: Settings, names: Iterable[str]) -> Bounds:
    """`names` are in the order of `settings.models`. A canary has its model's bounds."""
    bounds = {ROUTERS: (settings.router.replicas, settings.router.replicas)}
    for name, model in zip(names, chain(settings.models, repeat(None)), strict=False):
        for stage in STAGES:
            own = settings.stage(model, stage) if model else getattr(settings, stage)
            bounds[name, stage] = own.min_replicas, own.most_replicas
    return bounds
