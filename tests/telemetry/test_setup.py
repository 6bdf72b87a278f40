import socket
from types import SimpleNamespace
from unittest import mock

import pytest

from serve_app.telemetry import usage
from serve_app.telemetry.location import location_attributes, location_labels
from serve_app.telemetry.setup import _exporter


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, None),
        ({"EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4317"}, "proto.grpc"),
        ({"EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4318"}, "proto.http"),
        ({"TRACES_EXPORTER": "otlp", "EXPORTER_OTLP_PROTOCOL": "http/protobuf"}, "proto.http"),
        ({"EXPORTER_OTLP_METRICS_ENDPOINT": "http://127.0.0.1:4317"}, None),
        ({"EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4317", "TRACES_EXPORTER": "none"}, None),
        ({"TRACES_EXPORTER": "otlp", "EXPORTER_OTLP_COMPRESSION": "nonsense"}, None),
    ],
)
def test_the_standard_variables_choose_the_exporter(variables, expected):
    with mock.patch.dict("os.environ", {f"OTEL_{k}": v for k, v in variables.items()}, clear=True):
        exporter = _exporter("TRACES")
    assert exporter is None if expected is None else expected in type(exporter).__module__


def test_a_gpus_use_is_read_through_a_stand_in_for_nvml():
    with mock.patch.multiple(
        usage.pynvml,
        nvmlInit=lambda: None,
        nvmlDeviceGetHandleByIndex=lambda index: index,
        nvmlDeviceGetMemoryInfo=lambda handle: SimpleNamespace(used=100 * handle),
        nvmlDeviceGetUtilizationRates=lambda handle: SimpleNamespace(gpu=40),
    ):
        readings = {
            name: value for name, value, on in usage.Usage("3").read() if on["device"] == "gpu"
        }
    assert readings == {"device_memory_bytes": 300, "device_use_ratio": 0.4}


def test_outside_kubernetes_the_node_is_the_host_and_there_is_no_pod():
    with mock.patch.dict("os.environ", {"K8S_POD_NAME": ""}, clear=True):
        assert location_labels() == {"replica_node": socket.gethostname()}
        assert location_attributes() == {"host.name": socket.gethostname()}
