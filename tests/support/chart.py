"""The Helm chart, rendered."""

import json
import subprocess

import yaml
from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr,
)

from serve_app.config_loader import check_settings
from tests.support.reference import ROOT

CHART = ROOT / "helm/firstword"
EVERYTHING = {
    "models": [{"source": "a.onnx", "name": "x", "version": "1", "canary": {"source": "b.onnx"}}],
    "admission": {"max_rtf": 0.7},
    "env": [{"name": "OTEL_EXPORTER_OTLP_ENDPOINT", "value": "http://collector:4317"}],
    "envFrom": [{"secretRef": {"name": "hub"}}],
    "extraVolumes": [{"name": "phrases", "configMap": {"name": "phrases"}}],
    "extraVolumeMounts": [{"name": "phrases", "mountPath": "/phrases"}],
    "podLabels": {"team": "voice"},
    "serviceAccount": {"create": True, "annotations": {"role": "reader"}},
    "priorityClassName": "system-cluster-critical",
    "image": {"pullSecrets": [{"name": "registry"}]},
    "secrets": {"keys": "keys", "tls": "tls"},
    "storage": {"enabled": True, "storageClass": "shared"},
    "offline": True,
    "pools": {"lm": {"nodeSelector": {"pool": "fast"}}},
    "ray": {"faultTolerance": {"redisAddress": "redis:6379", "passwordSecret": "redis"}},
    "service": {"type": "LoadBalancer"},
    "ingress": {"enabled": True, "grpcHost": "a.test", "httpHost": "b.test", "tlsSecret": "tls"},
    "gateway": {
        "enabled": True,
        "parentRefs": [{"name": "g"}],
        "grpcHost": "a.test",
        "httpHost": "b.test",
    },
    "podDisruptionBudget": {"protectHead": True},
    "networkPolicy": {"clients": [{"namespaceSelector": {}}]},
    "monitoring": {"serviceMonitor": True, "prometheusRule": True, "dashboard": True},
    "test": {"apiKeySecret": "key", "tlsServerName": "a.test"},
}
EXAMPLES = {path.stem: yaml.safe_load(path.read_text()) for path in CHART.glob("examples/*")}
VALUES = {"default": {}, "everything": EVERYTHING, **EXAMPLES}


def template(values, chart=CHART):
    command = ["helm", "template", "t", chart, "--values=-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


class Rendered:
    def __init__(self, values, chart=CHART):
        result = template(values, chart)
        assert result.returncode == 0, result.stderr
        self.documents = list(filter(None, yaml.safe_load_all(result.stdout)))
        self.spec = self.only("RayService")["spec"]
        self.serve_config = yaml.safe_load(self.spec["serveConfigV2"])
        (application,) = self.serve_config["applications"]
        self.args, self.settings = application["args"], check_settings(application["args"])
        self.overrides = {own["name"]: own for own in application["deployments"]}
        cluster = self.spec["rayClusterConfig"]
        self.pods = {group["groupName"]: group["template"] for group in cluster["workerGroupSpecs"]}
        self.first_pods = {g["groupName"]: g["replicas"] for g in cluster["workerGroupSpecs"]}
        self.pods["head"] = cluster["headGroupSpec"]["template"]
        # As Ray's autoscaler reads it.
        resource = {"metadata": {"name": "t", "namespace": "default"}, "spec": cluster}
        self.node_types = _derive_autoscaling_config_from_ray_cr(resource)["available_node_types"]

    def container(self, group):
        return self.pods[group]["spec"]["containers"][0]

    def only(self, kind):
        (found,) = [document for document in self.documents if document["kind"] == kind]
        return found
