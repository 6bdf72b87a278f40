"""The Helm chart. Set KUBERAY_CRD to KubeRay's RayService CRD to check against the real schema."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.kuberay.autoscaling_config import (
    _derive_autoscaling_config_from_ray_cr,
)
from ray.serve.schema import ServeDeploySchema

from serve_app.config import STAGES
from serve_app.config_loader import check_settings
from tests.support.certificates import issue
from tests.support.cluster import firstword, wait_for
from tests.support.kubernetes import api_server
from tests.support.ports import free_ports
from tests.support.ray_node import ray_environment, ray_node
from tests.support.reference import ROOT

CHART = ROOT / "helm/firstword"
CRD = os.environ.get("KUBERAY_CRD")
EVERYTHING = {
    "models": [{"source": "a.onnx", "name": "x", "version": "1", "canary": {"source": "b.onnx"}}],
    "admission": {"max_rtf": 0.7},
    "env": [{"name": "OTEL_EXPORTER_OTLP_ENDPOINT", "value": "http://collector:4317"}],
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
each_values = pytest.mark.parametrize("name", VALUES)


@pytest.fixture(autouse=True)
def _helm(need):
    need("helm")


@pytest.fixture(scope="module")
def kube(need, tmp_path_factory):
    for program in ("etcd", "kube-apiserver", "kubectl"):
        need(program)
    with api_server(tmp_path_factory.mktemp("kube"), CRD and Path(CRD)) as running:
        yield running


def template(values):
    command = ["helm", "template", "t", CHART, "--values=-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


class Rendered:
    def __init__(self, values):
        result = template(values)
        assert result.returncode == 0, result.stderr
        self.documents = list(filter(None, yaml.safe_load_all(result.stdout)))
        self.spec = self.only("RayService")["spec"]
        self.serve_config = yaml.safe_load(self.spec["serveConfigV2"])
        self.settings = check_settings(self.serve_config["applications"][0]["args"])
        cluster = self.spec["rayClusterConfig"]
        self.pods = {group["groupName"]: group["template"] for group in cluster["workerGroupSpecs"]}
        self.pods["head"] = cluster["headGroupSpec"]["template"]
        # As Ray's autoscaler reads it.
        resource = {"metadata": {"name": "t", "namespace": "default"}, "spec": cluster}
        self.node_types = _derive_autoscaling_config_from_ray_cr(resource)["available_node_types"]

    def only(self, kind):
        (found,) = [document for document in self.documents if document["kind"] == kind]
        return found


@each_values
def test_the_api_server_takes_it_and_its_pods_under_the_restricted_policy(kube, name):
    chart = Rendered(VALUES[name])
    # What the operator would make of it.
    made = [{"apiVersion": "v1", "kind": "Service", **chart.spec["serveService"]}]
    for group, pod in chart.pods.items():
        metadata = pod["metadata"] | {"name": group}
        made.append({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod["spec"]})
    assert kube.check(*chart.documents, *made) == ""
    made[-1]["spec"]["containers"][0]["securityContext"] = {}
    assert "violates PodSecurity" in kube.check(made[-1])
    if CRD:
        chart.spec["rayClusterConfig"]["misspelt"] = 1
        assert "unknown field" in kube.check(chart.only("RayService"))


def test_install_upgrade_and_uninstall(kube):
    def head_pod():
        service = json.loads(kube.run("kubectl", "get", "rayservice/t-firstword", "-ojson"))
        return service["spec"]["rayClusterConfig"]["headGroupSpec"]["template"]

    kube.run("helm", "lint", "--strict", CHART)
    notes = kube.run("helm", "install", "t", CHART, "--values=-", input=json.dumps(EVERYTHING))
    assert "component=router" in notes and "firstword say" in notes
    before, read_secret = (
        head_pod(),
        ["get", "secret/t-firstword-checkpoints", "-ojsonpath={.data}"],
    )
    secret = kube.run("kubectl", *read_secret)
    kube.run("helm", "upgrade", "t", CHART, "--reuse-values", "--set=text.idle_ms=300")
    assert kube.run("kubectl", *read_secret) == secret != ""  # It takes the old one's checkpoints.
    assert head_pod() != before  # So the operator starts a second cluster, and cuts no call.
    kube.run("helm", "uninstall", "t")
    assert kube.run("kubectl", "get", "rayservice,pdb,networkpolicy,ingress", "-oname") == ""
    assert kube.run("kubectl", "get", "pvc", "-oname") == "persistentvolumeclaim/t-firstword\n"


@each_values
def test_rays_autoscaler_finds_a_pod_for_every_replica(name):
    chart = Rendered(VALUES[name])
    settings = chart.settings
    ServeDeploySchema.model_validate(chart.serve_config)
    stages = [
        settings.stage(model, stage)
        for model in settings.models
        for stage in STAGES * (2 if model.canary else 1)
    ]
    assert chart.node_types["router"]["min_workers"] == settings.router.replicas
    for node in chart.node_types.values():
        own = [stage for stage in stages if stage.ray_resource in node["resources"]]
        one_of_each = {stage.ray_resource: stage for stage in own}.values()
        assert sum(stage.cpus for stage in one_of_each) <= node["resources"].get("CPU", 0)
        assert sum(stage.gpu_share or 0 for stage in one_of_each) == node["resources"].get("GPU", 0)
    for resource in {stage.ray_resource for stage in stages}:
        (node,) = [n for n in chart.node_types.values() if n["resources"].get(resource) == 1]
        own = [stage for stage in stages if stage.ray_resource == resource]
        assert node["min_workers"] == sum(stage.min_replicas for stage in own)
        assert node["max_workers"] > sum(stage.most_replicas for stage in own)


def test_only_routers_get_public_ports_and_secrets():
    chart = Rendered(EVERYTHING)
    public = {port["targetPort"] for port in chart.spec["serveService"]["spec"]["ports"]}
    for group, pod in chart.pods.items():
        ports = {port["name"] for port in pod["spec"]["containers"][0].get("ports", ())}
        has_secret = any("secret" in volume for volume in pod["spec"]["volumes"])
        assert (public <= ports) == bool(public & ports) == has_secret == (group == "router")
    policy = chart.only("NetworkPolicy")["spec"]
    selector = policy["podSelector"]["matchLabels"].items()
    assert all(selector <= pod["metadata"]["labels"].items() for pod in chart.pods.values())
    inside, operator, clients = policy["ingress"]
    assert (
        clients["from"][-1]["podSelector"]["matchLabels"] == chart.only("Pod")["metadata"]["labels"]
    )
    paths = [match["path"] for match in chart.only("HTTPRoute")["spec"]["rules"][0]["matches"]]
    prefixes = tuple(path["value"] for path in paths if path["type"] == "PathPrefix")
    assert {"type": "Exact", "value": "/"} in paths
    cartesia = ("/tts/websocket", "/tts/sse", "/voices/a", "/access-token")
    for path in ("/readyz", "/v1/audio/speech", "/v1/stream", "/v1/voices/a", *cartesia):
        assert path.startswith(prefixes)
    for path in ("/metrics", "/v1/status", "/v1/rollouts"):
        assert not path.startswith(prefixes)
    assert inside == {"from": [{"podSelector": policy["podSelector"]}]}
    assert (operator["ports"], {p["port"] for p in clients["ports"]}) == (
        [{"port": "dashboard"}],
        public,
    )


@pytest.mark.parametrize("is_shared", [True, False])
def test_voices_are_registered_only_where_every_pod_can_read_them(is_shared):
    chart = Rendered({"storage": {"enabled": is_shared}})
    assert bool(chart.settings.voices.max_per_key) == is_shared
    for pod in chart.pods.values():
        mounts = {m["name"]: m["mountPath"] for m in pod["spec"]["containers"][0]["volumeMounts"]}
        assert chart.settings.voices.dir.is_relative_to(mounts["storage"])


@pytest.mark.parametrize("drain_s", [0, 60, 900.5])
def test_every_grace_period_follows_one_setting(drain_s):
    chart = Rendered({"stream": {"drain_s": drain_s}})
    last_call_s = 1.1 * chart.settings.limits.connection_age_s
    assert chart.spec["rayClusterDeletionDelaySeconds"] > last_call_s + drain_s
    for pod in chart.pods.values():
        env = {item["name"]: item.get("value") for item in pod["spec"]["containers"][0]["env"]}
        assert env["RAY_worker_niceness"] == "0"
        ray_drain_s = int(env["RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"])
        stop_s = drain_s + chart.settings.router.lame_duck_s
        assert stop_s + 120 < ray_drain_s < pod["spec"]["terminationGracePeriodSeconds"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"lm": {"replicas": 2}}, "replicas"),
        ({"admission": {"max_rtf": "high"}}, "max_rtf"),
        ({"storge": {}}, "storge"),
        ({"lm": {"min_replicas": 3, "max_replicas": 2}}, "below min_replicas"),
        ({"lm": {"ray_resource": "fast"}}, 'no pool provides the Ray resource "fast"'),
        ({"models": EVERYTHING["models"]}, "a canary needs storage"),
        ({"lm": {"cpus": 2.5}}, "pools.lm has 2 CPUs"),
        ({"pools": {"lm": {"resources": {"requests": {"cpu": "500m"}}}}}, "pools.lm has 1 CPUs"),
        ({"decoder": {"gpu_share": 0.3}}, "pools.decoder has no GPU"),
        ({"offline": True}, "offline needs storage"),
        ({"ingress": {"enabled": True}}, "needs ingress.grpcHost"),
    ],
)
def test_bad_values_name_their_cause(values, cause):
    result = template(values)
    assert result.returncode != 0 and cause in result.stderr


def test_an_empty_value_does_not_undo_a_secret():
    empty = {"auth": {"keys_file": None}, "tls": {"cert_file": None, "key_file": None}}
    secrets = {"secrets": EVERYTHING["secrets"]}
    assert Rendered(secrets | empty).settings == Rendered(secrets).settings


@pytest.mark.parametrize(
    ("values", "note", "is_shown"),
    [
        ("{}", "any web page", True),
        ("auth: {allowed_origins: []}", "any web page", False),
        ("auth: {allowed_origins: []}", "No key is needed", True),
        ("text: {lexicon: {NO: number}}", "in quotes", True),
        ("text: {lexicon: {'NO': number}}", "in quotes", False),
    ],
)
def test_the_notes_warn(values, note, is_shown):
    command = ["helm", "install", "t", CHART, "--dry-run=client", "--values=-"]
    shown = subprocess.run(command, input=values, capture_output=True, text=True, check=True).stdout
    assert (note in shown.partition("NOTES:")[2]) == is_shown


# What Ray's dashboard does with the config that the operator sends it.
_SUBMIT = """
import json, sys, ray
from ray import serve
from ray.serve.context import _get_global_client
from ray.serve.schema import ServeDeploySchema
config = ServeDeploySchema.model_validate(json.load(sys.stdin))
ray.init(sys.argv[1], namespace="serve")
serve.start(proxy_location=config.proxy_location, logging_config=config.logging_config)
_get_global_client().deploy_apps(config)
"""


def test_the_rendered_serve_config_speaks_to_the_charts_own_test(tmp_path):
    grpc_port, http_port, ray_port = free_ports(3)
    secret = firstword("keys", "add", tmp_path / "keys.yaml", "test").stdout.strip()
    # In place of a pod's addresses, mounts and standard output.
    local = {"host": "127.0.0.1", "grpc_port": grpc_port, "http_port": http_port}
    local |= {"tls": {key: str(path) for key, path in issue(tmp_path, "tts.test").items()}}
    local |= {"auth": {"keys_file": str(tmp_path / "keys.yaml")}}
    local |= {"telemetry": {"log_file": str(tmp_path / "log")}}
    chart = Rendered(
        local | {"secrets": EVERYTHING["secrets"], "test": {"tlsServerName": "tts.test"}}
    )
    places = Counter()
    for node in chart.node_types.values():
        places.update(
            {key: count * node["min_workers"] for key, count in node["resources"].items()}
        )
    flags = [f"--port={ray_port}", f"--num-cpus={places.pop('CPU')}"]
    del places["memory"]
    env = ray_environment()
    with ray_node(env, "--head", *flags, f"--resources={json.dumps(places)}"):
        submit = [sys.executable, "-c", _SUBMIT, f"127.0.0.1:{ray_port}"]
        config = json.dumps(chart.serve_config)
        subprocess.run(submit, input=config, env=os.environ | env, text=True, check=True)
        command = " ".join(chart.only("Pod")["spec"]["containers"][0]["command"][3:])
        command = command.replace("t-firstword.default.svc", "127.0.0.1")
        command = command.replace("/tmp/test.wav", "test.wav")
        arguments = command.replace("/etc/firstword/tls/tls.crt", "cert.pem").split()
        own = {"cwd": tmp_path, "env": os.environ | {"FIRSTWORD_API_KEY": secret}}
        wait_for(lambda: firstword("say", "Installed.", *arguments, **own).returncode == 0, 180, 3)
        wait_for(lambda: '"outcome": "completed"' in (tmp_path / "log").read_text())
    assert (tmp_path / "test.wav").stat().st_size > 20_000
