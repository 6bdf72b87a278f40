"""Outside servers on loopback, for the length of a `with` block."""

import contextlib
import json
import subprocess
import tempfile
import threading
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics_pb
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2_grpc as metrics_grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as trace_pb
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as trace_grpc

from tests.support.cluster import wait_for
from tests.support.ports import free_ports

_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, body=None, **query):
    """None if the server is not up, or has no such thing."""
    url += "?" + urllib.parse.urlencode(query) if query else ""
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    with contextlib.suppress(OSError), _OPENER.open(request, timeout=10) as response:
        return response.read() or b" "
    return None


@contextlib.contextmanager
def running(command, is_up):
    with tempfile.NamedTemporaryFile() as log:
        with subprocess.Popen(list(map(str, command)), stdout=log, stderr=log) as process:
            try:
                wait_for(lambda: process.poll() is not None or is_up(), 120, 0.2)
                assert process.poll() is None, Path(log.name).read_text()[-3000:]
                yield
            finally:
                process.kill()


@contextlib.contextmanager
def jaeger():
    """Yields the URLs of its UI and API, and of its Zipkin receiver: this build predates OTLP."""
    ports = [
        "query.http-server.host-port",
        "collector.zipkin.host-port",
        "admin.http.host-port",
        "collector.grpc-server.host-port",
        "collector.http-server.host-port",
        "query.grpc-server.host-port",
        "http-server.host-port",
        *(
            f"processor.{p}.server-host-port"
            for p in ("jaeger-binary", "jaeger-compact", "zipkin-compact")
        ),
    ]
    addresses = [f"127.0.0.1:{port}" for port in free_ports(len(ports))]
    flags = [f"--{name}={address}" for name, address in zip(ports, addresses, strict=True)]
    query, zipkin = (f"http://{address}" for address in addresses[:2])
    flags.append(f"--reporter.grpc.host-port={addresses[3]}")
    with running(["jaeger-all-in-one", *flags], lambda: fetch(f"{query}/api/services")):
        yield query, zipkin


@contextlib.contextmanager
def prometheus(folder, target, rules):
    """Yields a function that evaluates a query."""
    job = {
        "job_name": "firstword",
        "scrape_interval": "1s",
        "static_configs": [{"targets": [target]}],
    }
    config = folder / "prometheus.yaml"
    config.write_text(json.dumps({"scrape_configs": [job], "rule_files": [str(rules)]}))
    address = f"127.0.0.1:{free_ports(1)[0]}"
    flags = [f"--config.file={config}", f"--storage.tsdb.path={folder}/data"]

    def query(expression):
        answer = fetch(f"http://{address}/api/v1/query", query=expression)
        assert answer, f"Prometheus refuses {expression}"
        return json.loads(answer)["data"]["result"]

    command = ["prometheus", *flags, f"--web.listen-address={address}"]
    with running(command, lambda: fetch(f"http://{address}/-/ready")):
        yield query


class Collector:
    """Takes OTLP, and passes spans on as Zipkin's JSON: conda-forge's Jaeger is older than OTLP."""

    def __init__(self, zipkin_url):
        self._zipkin_url, self.received = zipkin_url, []
        self.is_awake = threading.Event()
        self.is_awake.set()
        self._server = grpc.server(ThreadPoolExecutor(16))
        trace_grpc.add_TraceServiceServicer_to_server(self, self._server)
        metrics_grpc.add_MetricsServiceServicer_to_server(self, self._server)
        self.url = f"http://127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._server.start()

    def Export(self, request, context):
        self.is_awake.wait()
        self.received.append(request)
        if isinstance(request, metrics_pb.ExportMetricsServiceRequest):
            return metrics_pb.ExportMetricsServiceResponse()
        spans = [
            _to_zipkin(span, _attributes(group.resource)["service.name"])
            for group in request.resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]
        assert fetch(f"{self._zipkin_url}/api/v2/spans", json.dumps(spans).encode())
        return trace_pb.ExportTraceServiceResponse()

    def span_sources(self, *names):
        return {
            tuple(map(_attributes(group.resource).get, names))
            for request in list(self.received)
            for group in getattr(request, "resource_spans", ())
        }

    def metric_names(self):
        """With the replica that sent each."""
        return {
            (_attributes(group.resource)["service.instance.id"], metric.name)
            for request in list(self.received)
            for group in getattr(request, "resource_metrics", ())
            for scope in group.scope_metrics
            for metric in scope.metrics
        }

    def close(self):
        self.is_awake.set()
        self._server.stop(0)


def _attributes(owner):
    return {a.key: str(getattr(a.value, a.value.WhichOneof("value"))) for a in owner.attributes}


def _to_zipkin(span, service):
    parent = {"parentId": span.parent_span_id.hex()} if span.parent_span_id else {}
    return parent | {
        "traceId": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "name": span.name,
        "timestamp": span.start_time_unix_nano // 1000,
        "duration": max(1, (span.end_time_unix_nano - span.start_time_unix_nano) // 1000),
        "localEndpoint": {"serviceName": service},
        "tags": _attributes(span),
        "annotations": [
            {"timestamp": e.time_unix_nano // 1000, "value": e.name} for e in span.events
        ],
    }
