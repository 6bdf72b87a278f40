"""How many replicas each deployment should have."""

from collections.abc import Iterable
from typing import Any

from serve_app.config import STAGES, Settings

Bounds = dict[tuple[str, str], tuple[int, int]]  # The least and the most, by model name and stage.
ROUTERS = ("", "router")


def replica_bounds(settings: Settings, names: Iterable[str]) -> Bounds:
    """`names` are in the order of `settings.models`. A canary has its model's bounds."""
    bounds = {ROUTERS: (settings.router.replicas, settings.router.replicas)}
    for name, model in zip(names, settings.models, strict=False):
        for stage in STAGES:
            own = settings.stage(model, stage)
            bounds[name, stage] = own.min_replicas, own.most_replicas
    return bounds


def charts_bounds(counts: dict[str, Any], names: Iterable[str]) -> Bounds:
    """The same from the chart, which keeps its counts out of the settings: see its _counts.tpl."""
    bounds = {ROUTERS: (counts["routers"], counts["routers"])}
    for name, stages in zip(names, counts["models"], strict=True):
        for stage, (least, most) in stages.items():
            bounds[name, stage] = least, most
    return bounds
