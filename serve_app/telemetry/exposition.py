"""Replicas' metrics as plain data, and many replicas' as one Prometheus page."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from opentelemetry.sdk.metrics.export import HistogramDataPoint, MetricsData
from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from serve_app.telemetry.catalog import CATALOG, PREFIX

Sample = tuple[str, str, dict[str, str], float]  # Name in the catalog, suffix, labels, value.


def snapshot(data: MetricsData | None) -> list[Sample]:
    return [
        sample
        for resource in (data.resource_metrics if data else ())
        for scope in resource.scope_metrics
        for metric in scope.metrics
        if (name := metric.name.removeprefix(PREFIX)) in CATALOG
        for point in metric.data.data_points
        for sample in _samples(name, point)
    ]


def render(samples: Iterable[Sample]) -> bytes:
    families = {name: Metric(PREFIX + name, m.help, m.kind) for name, m in CATALOG.items()}
    for name, suffix, labels, value in samples:
        if name in families:  # In a redeploy, a replica may be of another release.
            families[name].add_sample(PREFIX + name + suffix, labels, value)

    class Page(Collector):
        def collect(self) -> Iterable[Metric]:
            return families.values()

    return generate_latest(Page())


def _samples(name: str, point: Any) -> Iterator[Sample]:
    labels = dict(point.attributes)
    if not isinstance(point, HistogramDataPoint):
        yield name, "_total" if CATALOG[name].kind == "counter" else "", labels, point.value
        return
    bounds = map(floatToGoString, [*point.explicit_bounds, float("inf")])
    for bound, count in zip(bounds, itertools.accumulate(point.bucket_counts), strict=True):
        yield name, "_bucket", labels | {"le": bound}, count
    yield name, "_sum", labels, point.sum
    yield name, "_count", labels, point.count
