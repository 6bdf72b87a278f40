"""Starts a replica's telemetry, as the standard OTEL_* variables ask."""

import importlib
import logging
import os
import threading
from collections.abc import Mapping
from typing import Any

from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, Histogram, MeterProvider
from opentelemetry.sdk.metrics.export import (
    AggregationTemporality,
    ConsoleMetricExporter,
    InMemoryMetricReader,
    MetricReader,
    PeriodicExportingMetricReader,
)
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

from serve_app.telemetry import exposition
from serve_app.telemetry.histograms import HistogramProducer
from serve_app.telemetry.location import location_attributes, location_labels
from serve_app.telemetry.logs import log
from serve_app.telemetry.metrics import metrics
from serve_app.telemetry.spans import spans

_EXPORTERS = {
    "TRACES": ("trace_exporter", "OTLPSpanExporter", ConsoleSpanExporter),
    "METRICS": ("metric_exporter", "OTLPMetricExporter", ConsoleMetricExporter),
}
_SPAN_DELAY_MS = 1000
_FLUSH_S = 1


class Telemetry:
    """Its providers are not the global ones, which Ray uses for itself."""

    def __init__(self, identity: Mapping[str, str]) -> None:
        """`identity` has `stage` and `replica`, and labels every metric."""
        defaults = {
            "service.name": f"firstword-{identity['stage']}",
            "service.instance.id": identity["replica"],
            **location_attributes(),
        }
        resource = Resource.create(defaults).merge(OTELResourceDetector().detect())
        span_exporter = _exporter("TRACES")
        # Unsampled spans still have ids, for the logs.
        self._traces = TracerProvider(
            None if span_exporter else ALWAYS_OFF, resource, shutdown_on_exit=False
        )
        if span_exporter:
            delay_ms = None if "OTEL_BSP_SCHEDULE_DELAY" in os.environ else _SPAN_DELAY_MS
            self._traces.add_span_processor(
                BatchSpanProcessor(span_exporter, schedule_delay_millis=delay_ms)
            )
        spans.tracer = self._traces.get_tracer("firstword")

        self._reader = InMemoryMetricReader(
            metric_producers=[HistogramProducer(metrics.histograms)]
        )
        readers: list[MetricReader] = [self._reader]
        if metric_exporter := _exporter("METRICS"):
            # The exporter's choice, which follows the standard variable.
            wanted = (metric_exporter._preferred_temporality or {}).get(Histogram)
            producer = HistogramProducer(
                metrics.histograms, wanted or AggregationTemporality.CUMULATIVE
            )
            readers.append(
                PeriodicExportingMetricReader(metric_exporter, metric_producers=[producer])
            )
        self._meters = MeterProvider(
            readers, resource, AlwaysOffExemplarFilter(), shutdown_on_exit=False
        )
        metrics.bind(self._meters.get_meter("firstword"), {**identity, **location_labels()})

    def snapshot(self) -> list[exposition.Sample]:
        return exposition.snapshot(self._reader.get_metrics_data())

    def stop(self) -> None:
        """Sends what is left, but does not wait long for a collector."""
        for provider in (self._traces, self._meters):
            flushing = threading.Thread(target=provider.shutdown, daemon=True)
            flushing.start()
            flushing.join(_FLUSH_S)


def _exporter(signal: str) -> Any:
    """None unless asked for: the SDK's own default would be a collector on localhost."""

    def otlp(option: str) -> str:
        specific = os.getenv(f"OTEL_EXPORTER_OTLP_{signal}_{option}")
        return specific or os.getenv(f"OTEL_EXPORTER_OTLP_{option}", "")

    module, name, console = _EXPORTERS[signal]
    wanted = os.getenv(f"OTEL_{signal}_EXPORTER") or ("otlp" if otlp("ENDPOINT") else "none")
    if wanted == "console":
        return console()
    if "otlp" not in wanted.replace(" ", "").split(","):
        return None
    looks_like_http = any(mark in otlp("ENDPOINT") for mark in (":4318", "/v1/"))
    is_http = otlp("PROTOCOL").startswith("http") if otlp("PROTOCOL") else looks_like_http
    path = f"opentelemetry.exporter.otlp.proto.{'http' if is_http else 'grpc'}.{module}"
    try:
        return getattr(importlib.import_module(path), name)()
    except Exception as error:  # Its message could quote a header, which may be a secret.
        log(logging.ERROR, f"bad OTEL_* settings for {signal.lower()}: {type(error).__name__}")
        return None
