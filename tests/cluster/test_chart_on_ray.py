"""The chart's Serve config, on a real Ray."""

import json
import os
import ssl
import subprocess
import sys
import urllib.request
from collections import Counter

from tests.support.certificates import issue
from tests.support.chart import EVERYTHING, Rendered
from tests.support.cluster import firstword, wait_for
from tests.support.ports import free_ports
from tests.support.ray_node import ray_environment, ray_node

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


def test_it_speaks_to_the_charts_own_test_and_changes_its_counts_in_place(need, tmp_path):
    need("helm")
    grpc_port, http_port, ray_port = free_ports(3)
    secret = firstword("keys", "add", tmp_path / "keys.yaml", "test").stdout.strip()
    # In place of a pod's addresses, mounts and standard output.
    local = {"host": "127.0.0.1", "grpc_port": grpc_port, "http_port": http_port}
    local |= {"tls": {key: str(path) for key, path in issue(tmp_path, "tts.test").items()}}
    local |= {"auth": {"keys_file": str(tmp_path / "keys.yaml")}}
    local |= {"telemetry": {"log_file": str(tmp_path / "log")}}
    local |= {"secrets": EVERYTHING["secrets"], "test": {"tlsServerName": "tts.test"}}
    chart = Rendered(local | {"router": {"replicas": 1}})
    larger = Rendered(local | {"router": {"replicas": 1}, "decoder": {"min_replicas": 2}})
    places = Counter()
    for group, count in larger.first_pods.items():
        places.update({k: n * count for k, n in larger.node_types[group]["resources"].items()})
    flags = [f"--port={ray_port}", f"--num-cpus={places.pop('CPU')}"]
    del places["memory"]
    env = os.environ | ray_environment() | {"READINESS_DIR": str(tmp_path / "replicas")}
    probe = [sys.executable, *chart.container("lm")["readinessProbe"]["exec"]["command"][1:]]

    def submit(rendered):
        command = [sys.executable, "-c", _SUBMIT, f"127.0.0.1:{ray_port}"]
        subprocess.run(
            command, input=json.dumps(rendered.serve_config), env=env, text=True, check=True
        )

    def get(path):
        url, unchecked = f"https://127.0.0.1:{http_port}{path}", ssl._create_unverified_context()
        return urllib.request.urlopen(url, context=unchecked, timeout=10).read().decode()

    def pids():
        return {row["pid"] for row in json.loads(get("/v1/status"))["replicas"]}

    with ray_node(env, "--head", *flags, f"--resources={json.dumps(places)}"):
        assert subprocess.run(probe, env=env).returncode == 1
        submit(chart)
        command = " ".join(chart.only("Pod")["spec"]["containers"][0]["command"][3:])
        command = command.replace("t-firstword.default.svc", "127.0.0.1")
        command = command.replace("/tmp/test.wav", "test.wav")
        arguments = command.replace("/etc/firstword/tls/tls.crt", "cert.pem").split()
        own = {"cwd": tmp_path, "env": os.environ | {"FIRSTWORD_API_KEY": secret}}
        wait_for(lambda: firstword("say", "Installed.", *arguments, **own).returncode == 0, 180, 3)
        wait_for(lambda: '"outcome": "completed"' in (tmp_path / "log").read_text())
        wait_for(lambda: subprocess.run(probe, env=env).returncode == 0)

        before = pids()
        submit(larger)
        wait_for(lambda: len(pids()) == 4, 180, 0.2)
        assert before < pids()
    assert (tmp_path / "test.wav").stat().st_size > 20_000
