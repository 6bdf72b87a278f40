"""Histograms that we count ourselves, and hand to OpenTelemetry whole at each export.

Its own take tens of microseconds for each value, and every packet has one.
"""

import math
import time
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping

from opentelemetry.sdk.metrics import export
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from serve_app.telemetry.catalog import CATALOG, PREFIX

_CUMULATIVE = export.AggregationTemporality.CUMULATIVE


class Histogram:
    """One thread observes. Any may read."""

    def __init__(self, name: str, labels: Mapping[str, str]) -> None:
        self.name, self.labels, self.bounds = name, labels, CATALOG[name].buckets
        self.counts = [0] * (len(self.bounds) + 1)
        self.sum, self.least, self.most = 0.0, math.inf, -math.inf
        self.started_ns = time.time_ns()

    def observe(self, value: float) -> None:
        self.least, self.most = min(self.least, value), max(self.most, value)
        self.sum += value
        self.counts[bisect_left(self.bounds, value)] += 1


class HistogramProducer(export.MetricProducer):
    """For one reader."""

    def __init__(
        self,
        histograms: Callable[[], Iterable[Histogram]],
        temporality: export.AggregationTemporality = _CUMULATIVE,
    ) -> None:
        self._histograms, self._temporality = histograms, temporality
        self._exported: dict[Histogram, tuple[list[int], float, int]] = {}  # For deltas.

    def produce(self, timeout_millis: float = 10_000) -> list[export.ScopeMetrics]:
        points: dict[str, list[export.HistogramDataPoint]] = {}
        for histogram in self._histograms():
            if (point := self._point(histogram)).count:
                points.setdefault(histogram.name, []).append(point)
        metrics = [
            export.Metric(
                PREFIX + name, CATALOG[name].help, "", export.Histogram(own, self._temporality)
            )
            for name, own in points.items()
        ]
        # Not the meter's scope: of two that are equal, OTLP's encoder keeps only the last.
        scope = InstrumentationScope("firstword.histograms")
        return [export.ScopeMetrics(scope, metrics, "")] if metrics else []

    def _point(self, histogram: Histogram) -> export.HistogramDataPoint:
        counts, total, now_ns = list(histogram.counts), histogram.sum, time.time_ns()
        nothing = [0] * len(counts), 0.0, histogram.started_ns
        counts_before, total_before, since_ns = self._exported.get(histogram, nothing)
        if self._temporality != _CUMULATIVE:
            self._exported[histogram] = counts, total, now_ns
        counts = [now - before for now, before in zip(counts, counts_before, strict=True)]
        return export.HistogramDataPoint(
            attributes=histogram.labels,
            start_time_unix_nano=since_ns,
            time_unix_nano=now_ns,
            count=sum(counts),
            sum=total - total_before,
            bucket_counts=counts,
            explicit_bounds=histogram.bounds,
            min=histogram.least,  # Of all time, so for a delta they are only bounds.
            max=histogram.most,
        )
