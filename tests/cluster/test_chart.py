"""The Helm chart.

To check it against the real schemas, set KUBERAY_CRD to KubeRay's RayService CRD, and GATEWAY_CRDS
to a folder with the Gateway API's, as httproutes.yaml and grpcroutes.yaml.
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from ray._private.utils import check_version_info, compute_version_info
from ray.serve import Application
from ray.serve._private.deploy_utils import get_app_code_version
from ray.serve.config import AutoscalingConfig
from ray.serve.schema import ServeDeploySchema

from serve_app.config import STAGES
from serve_app.config_loader import check_settings
from serve_app.deploy.app import build_app
from serve_app.deploy.resources import plan_stages
from serve_app.models.catalog import Model
from tests.support.chart import CHART, EVERYTHING, VALUES, Rendered, template
from tests.support.kubernetes import api_server
from tests.support.reference import ROOT

REAL_CRDS = {}
if path := os.environ.get("KUBERAY_CRD"):
    REAL_CRDS["RayService"] = Path(path)
if path := os.environ.get("GATEWAY_CRDS"):
    REAL_CRDS |= {kind: Path(path, f"{kind.lower()}s.yaml") for kind in ("HTTPRoute", "GRPCRoute")}
each_values = pytest.mark.parametrize("name", VALUES)


@pytest.fixture(autouse=True)
def _helm(need):
    need("helm")


@pytest.fixture(scope="module")
def kube(need, tmp_path_factory):
    for program in ("etcd", "kube-apiserver", "kubectl"):
        need(program)
    with api_server(tmp_path_factory.mktemp("kube"), REAL_CRDS) as running:
        yield running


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
    for document in chart.documents:
        if document["kind"] in REAL_CRDS:
            document["spec"]["misspelt"] = 1
            assert "unknown field" in kube.check(document)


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


def whole_settings(values):
    """With the counts, as `firstword deploy` would have them."""
    defaults = yaml.safe_load((CHART / "values.yaml").read_text())
    given = {key: defaults[key] | values.get(key, {}) for key in ("router", *STAGES)}
    given["models"] = values.get("models", defaults["models"])
    return check_settings(Rendered(values).args | given)


@each_values
def test_rays_autoscaler_finds_a_pod_for_every_replica(name):
    chart, settings = Rendered(VALUES[name]), whole_settings(VALUES[name])
    ServeDeploySchema.model_validate(chart.serve_config)
    stages = [
        settings.stage(model, stage)
        for model in settings.models
        for stage in STAGES * (2 if model.canary else 1)
    ]
    assert chart.first_pods["router"] == settings.router.replicas
    for node in chart.node_types.values():
        own = [stage for stage in stages if stage.ray_resource in node["resources"]]
        one_of_each = {stage.ray_resource: stage for stage in own}.values()
        assert sum(stage.cpus for stage in one_of_each) <= node["resources"].get("CPU", 0)
        assert sum(stage.gpu_share or 0 for stage in one_of_each) == node["resources"].get("GPU", 0)
    for resource in {stage.ray_resource for stage in stages}:
        (group,) = [g for g, n in chart.node_types.items() if n["resources"].get(resource) == 1]
        own = [stage for stage in stages if stage.ray_resource == resource]
        assert chart.first_pods[group] == sum(stage.min_replicas for stage in own)
        assert chart.node_types[group]["max_workers"] > sum(stage.most_replicas for stage in own)


@pytest.mark.parametrize(
    "values",
    [
        {"lm": {"max_replicas": 3}, "decoder": {"min_replicas": 2, "max_replicas": 5}},
        {
            "models": [
                {"source": "a.onnx", "lm": {"min_replicas": 2}, "canary": {"source": "b.onnx"}},
                {"source": "c.onnx", "decoder": {"max_replicas": None}},
            ],
            "storage": {"enabled": True},
            "router": {"replicas": 3},
            "lm": {"max_replicas": 4, "initial_replicas": 9},
            "decoder": {"max_replicas": 2},
            "autoscaling": {"target_load": 0.5, "up_delay_s": 0, "down_delay_s": 7.5},
            "admission": {"headroom_replicas": 1},
        },
    ],
)
def test_its_counts_scale_as_the_same_settings_do_elsewhere(values):
    settings, overrides = whole_settings(values), Rendered(values).overrides
    card = SimpleNamespace(id="", num_codebooks=0, can_use_gpu=False)
    models = [
        Model(model, card, None, None, canary=canary)
        for model in settings.models
        for canary in ([None, model.canary] if model.canary else [None])
    ]
    router = build_app(settings, plan_stages(settings, models, None, False), True)._bound_deployment
    assert overrides.pop("router")["num_replicas"] == router.num_replicas
    stages = [arg._bound_deployment for arg in router.init_args if isinstance(arg, Application)]
    assert overrides.keys() == {stage.name for stage in stages}
    for stage in stages:
        ours = AutoscalingConfig(**overrides[stage.name]["autoscaling_config"])
        if usual := stage._deployment_config.autoscaling_config:
            ours.initial_replicas = ours.initial_replicas or ours.min_replicas
            assert ours.model_dump() == usual.model_dump()
        else:
            assert ours.min_replicas == ours.max_replicas == stage.num_replicas


def test_a_change_of_counts_keeps_the_cluster_and_the_replicas():
    def seen(values):
        """What makes KubeRay start a second cluster, and what makes Serve restart replicas."""
        chart = Rendered(values)
        for group in chart.spec["rayClusterConfig"]["workerGroupSpecs"]:
            del group["replicas"]  # KubeRay ignores a change of the bounds too, but keeps the old.
        (application,) = ServeDeploySchema.model_validate(chart.serve_config).applications
        return chart.spec["rayClusterConfig"], get_app_code_version(application)

    own = {"source": "en_US-ljspeech-medium", "lm": {"min_replicas": 3, "initial_replicas": 4}}
    counts = {"models": [own], "router": {"replicas": 5}, "decoder": {"max_replicas": 40}}
    before = seen({})
    assert seen(counts) == before
    assert all(a != b for a, b in zip(seen({"lm": {"cpus": 1}}), before, strict=True))


def selects(selector, pod):
    labels = pod["metadata"]["labels"]
    return selector["matchLabels"].items() <= labels.items() and all(
        labels[term["key"]] in term["values"] for term in selector.get("matchExpressions", ())
    )


def test_each_selector_finds_its_pods():
    chart = Rendered(EVERYTHING)
    budgets = [d for d in chart.documents if d["kind"] == "PodDisruptionBudget"]
    for group, pod in chart.pods.items():
        own = [b["metadata"]["name"] for b in budgets if selects(b["spec"]["selector"], pod)]
        assert own == [f"t-firstword-{group}"]
    # The RayService's head Service, which no value can change.
    assert selects({"matchLabels": {"app.kubernetes.io/name": "kuberay"}}, chart.pods["head"])
    assert not selects(chart.only("NetworkPolicy")["spec"]["podSelector"], chart.only("Pod"))


@pytest.mark.parametrize(
    ("limit", "count"),
    [("gpu", 2), ("mig-1g.10gb", 2), ("gpu.shared", 1), ("mig-1g.10gb.shared", 1)],
)
def test_ray_learns_of_every_kind_of_gpu(limit, count):
    pools = {"lm": {"resources": {"limits": {f"nvidia.com/{limit}": 2}}}}
    chart = Rendered({"lm": {"gpu_share": 1}, "pools": pools})
    assert chart.node_types["lm"]["resources"]["GPU"] == count


def test_a_pool_adds_to_the_charts_pod_values_or_replaces_them():
    own = {
        "image": {"repository": "gpu"},
        "envFrom": [{"configMapRef": {"name": "lm"}}],
        "extraVolumes": [{"name": "small", "emptyDir": {"sizeLimit": "1Gi"}}],
        "extraVolumeMounts": [{"name": "small", "mountPath": "/tmp"}],
        "podLabels": {"team": "models"},
        "serviceAccountName": "lm",
        "priorityClassName": "high",
    }
    chart = Rendered(EVERYTHING | {"pools": {"lm": own}, "image": {"tag": "7"}})
    expected = {
        "lm": ("gpu:7", 2, "small", "models", "lm", "high"),
        "router": (
            "firstword:7",
            1,
            "firstword-tmp",
            "voice",
            "t-firstword",
            EVERYTHING["priorityClassName"],
        ),
    }
    for group, wanted in expected.items():
        pod, container = chart.pods[group], chart.container(group)
        mounts = {mount["mountPath"]: mount["name"] for mount in container["volumeMounts"]}
        assert len(mounts) == len(container["volumeMounts"]) and "/phrases" in mounts
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert wanted == (
            container["image"],
            len(container["envFrom"]),
            mounts["/tmp"],
            pod["metadata"]["labels"]["team"],
            pod["spec"]["serviceAccountName"],
            pod["spec"]["priorityClassName"],
        )
    assert chart.only("ServiceAccount")["metadata"]["name"] == "t-firstword"


def test_pools_whose_images_have_other_python_patches_make_one_cluster(monkeypatch):
    ray_version, python = compute_version_info()
    head = {"ray_version": ray_version, "python_version": f"{python.rpartition('.')[0]}.999"}
    with pytest.raises(RuntimeError, match="Version mismatch"):
        check_version_info(head, "a worker")
    for item in Rendered({}).container("lm")["env"]:
        monkeypatch.setenv(item["name"], item.get("value", ""))
    check_version_info(head, "a worker")


def test_an_unset_count_has_pods_for_its_default():
    chart = Rendered({"router": {"replicas": None}, "lm": {"min_replicas": None}})
    assert chart.first_pods == {"router": 1, "lm": 1, "decoder": 1}


def test_the_first_releases_values_need_none_of_the_later_ones(tmp_path):
    """As after `helm upgrade --reuse-values`."""
    old = shutil.copytree(CHART, tmp_path / "chart")
    shutil.copy(ROOT / "tests/released/files/values.yaml", old)
    chart, today = Rendered({}, old), Rendered({})
    assert (chart.serve_config, chart.node_types) == (today.serve_config, today.node_types)


def test_the_notes_wait_for_a_router_that_is_ready(kube):
    chart = Rendered({})
    for name, group, is_ready in ("a", "lm", True), ("b", "router", False), ("c", "router", True):
        metadata = chart.pods[group]["metadata"] | {"name": name}
        pod = {"apiVersion": "v1", "kind": "Pod"} | chart.pods[group] | {"metadata": metadata}
        kube.run("kubectl", "create", "--filename=-", input=json.dumps(pod))
        # A mesh's sidecar comes first, and is ready long before the router.
        containers = [{"name": "istio-proxy", "ready": True}, {"name": "ray", "ready": is_ready}]
        conditions = [{"type": "Ready", "status": str(is_ready)}]
        status = {"status": {"containerStatuses": containers, "conditions": conditions}}
        (kube.folder / name).write_text(json.dumps(status))
    notes = kube.run("helm", "install", "t", CHART, "--dry-run=client").partition("NOTES:")[2]
    # Each time that it waits, one more pod reports.
    script = f"""next=(a b c); sleep() {{
      kubectl patch pod $next --subresource=status --patch-file={kube.folder}/$next >&2 || exit
      next=("${{next[@]:1}}"); }}
    {re.search("until .* done", notes, re.S)[0]}; echo $router"""
    assert kube.run("bash", "-c", script) == "c\n"
    kube.run("kubectl", "delete", "pods", "--all", "--force")


def test_only_routers_get_public_ports_and_secrets():
    chart = Rendered(EVERYTHING)
    public = {port["targetPort"] for port in chart.spec["serveService"]["spec"]["ports"]}
    for group, pod in chart.pods.items():
        ports = {port["name"] for port in pod["spec"]["containers"][0].get("ports", ())}
        has_secret = any("secret" in volume for volume in pod["spec"]["volumes"])
        assert (public <= ports) == bool(public & ports) == has_secret == (group == "router")
    policy = chart.only("NetworkPolicy")["spec"]
    assert all(selects(policy["podSelector"], pod) for pod in chart.pods.values())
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
    for group, pod in chart.pods.items():
        env = {item["name"]: item.get("value") for item in pod["spec"]["containers"][0]["env"]}
        assert env["RAY_worker_niceness"] == "0"
        ray_drain_s = int(env["RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"])
        stop_s = drain_s + chart.settings.router.lame_duck_s
        replacement_s = 0 if group == "head" else 120
        assert stop_s + replacement_s < ray_drain_s < pod["spec"]["terminationGracePeriodSeconds"]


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
        (
            {
                "lm": {"gpu_share": 1},
                "pools": {"lm": {"resources": {"limits": {"a.b/gpu-mem": 8}}}},
            },
            "pools.lm has no GPU",
        ),
        ({"podLabels": {"app.kubernetes.io/name": "a"}}, "podLabels cannot set"),
        ({"extraVolumes": [{"name": "storage"}]}, "already have a volume named storage"),
        ({"extraVolumes": [{"name": "tls"}], "secrets": {"tls": "a"}}, "router pods already have"),
        ({"extraVolumeMounts": [{"mountPath": "/var/lib/firstword/"}]}, "storage.existingClaim"),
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
