"""Spans, made after the fact from times on the monotonic clock, so that audio goes out first."""

import time
from collections.abc import Mapping

from opentelemetry.context import Context
from opentelemetry.trace import NoOpTracer, Span, SpanKind, Tracer, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

TRACE_DELAY_S = 0.005  # How long a first packet's spans wait, so that it goes first.
_W3C = TraceContextTextMapPropagator()


class Spans:
    def __init__(self) -> None:
        self.tracer: Tracer = NoOpTracer()

    def start_root(self, name: str, headers: Mapping[str, str]) -> Span:
        # Not tracestate: it is free text, and its parser logs what it cannot read.
        parent = parse_traceparent(headers.get("traceparent", ""))
        return self.tracer.start_span(name, parent, SpanKind.SERVER)

    def add(self, name: str, parent: Context, start: float, end: float, **facts: str) -> None:
        offset_ns = time.time_ns() - round(1e9 * time.monotonic())
        attributes = {f"firstword.{key}": value for key, value in facts.items()}
        span = self.tracer.start_span(
            name, parent, attributes=attributes, start_time=offset_ns + round(1e9 * start)
        )
        span.end(offset_ns + round(1e9 * max(start, end)))


def parse_traceparent(traceparent: str) -> Context:
    if not traceparent:
        return Context()
    return _W3C.extract({"traceparent": traceparent}, Context())


def traceparent_of(span: Span) -> str:
    """Empty unless it is sampled."""
    carrier: dict[str, str] = {}
    if span.is_recording():
        _W3C.inject(carrier, set_span_in_context(span))
    return carrier.get("traceparent", "")


spans = Spans()
