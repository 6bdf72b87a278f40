"""This process's own telemetry, kept in memory."""

import contextlib

from opentelemetry.metrics import NoOpMeter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import NoOpTracer

from serve_app.telemetry.exposition import snapshot
from serve_app.telemetry.histograms import HistogramProducer
from serve_app.telemetry.metrics import metrics
from serve_app.telemetry.spans import spans


class Recorded:
    def __init__(self):
        self.exporter = InMemorySpanExporter()
        self.reader = InMemoryMetricReader(metric_producers=[HistogramProducer(metrics.histograms)])

    def spans(self, name="firstword.utterance"):
        return [span for span in self.exporter.get_finished_spans() if span.name == name]

    def events(self):
        return [
            event.name.removeprefix("firstword.") for span in self.spans() for event in span.events
        ]

    def labels(self, name, label):
        samples = snapshot(self.reader.get_metrics_data())
        return {have[label] for own, _, have, _ in samples if own == name}

    def total(self, name, **labels):
        samples = snapshot(self.reader.get_metrics_data())
        return sum(
            value
            for own, suffix, have, value in samples
            if own == name and suffix in ("_total", "_count") and labels.items() <= have.items()
        )


@contextlib.contextmanager
def recording():
    recorded, provider = Recorded(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(recorded.exporter))
    spans.tracer = provider.get_tracer("")
    metrics.bind(MeterProvider([recorded.reader], shutdown_on_exit=False).get_meter("test"), {})
    try:
        yield recorded
    finally:
        spans.tracer = NoOpTracer()
        metrics.bind(NoOpMeter(""), {})
