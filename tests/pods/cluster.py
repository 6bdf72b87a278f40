"""A release's pods, its Service, and the operator's calls to Serve."""

import itertools
import json
import secrets
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import yaml

from tests.pods import kuberay
from tests.pods.image import Image
from tests.pods.network import Sandbox
from tests.pods.pod import Pod
from tests.pods.probes import port_of
from tests.pods.release import NAMESPACE, Manifest, Release

T = TypeVar("T")
_PATIENCE_S = 300
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url: str, headers: dict[str, str] | None = None, method: str = "GET", body: Any = None):
    data = None if body is None else json.dumps(body).encode()
    with _DIRECT.open(
        urllib.request.Request(url, data, headers or {}, method=method), timeout=120
    ) as got:
        return got.read().decode()


class Cluster:
    def __init__(self, image: Image, chart: Path, values: Manifest, logs: Path) -> None:
        self._image, self._chart, self._logs = image, chart, logs
        self._token, self._numbers = secrets.token_hex(32), itertools.count(1)
        self.release = Release(chart, values)
        self.release.add_secret(kuberay.CLUSTER, {"auth_token": self._token})
        self.all_pods: list[Pod] = []
        self._hosts: dict[str, str] = {}
        self._submitted = ""
        self.head = self.add_pod(kuberay.HEAD)
        self.dashboard = f"http://{self.head.address}:8265/api/serve/applications/"

    @property
    def service(self) -> Manifest:
        return self.release.only("RayService")

    def pods(self, group: str) -> list[Pod]:
        live = (pod for pod in self.all_pods if not pod.is_deleted and not pod.exited.is_set())
        return [pod for pod in live if pod.name.rpartition("-")[0] == group]

    def add_pod(self, group: str) -> Pod:
        """Ray's autoscaler would ask for it."""
        name = f"{group}-{next(self._numbers)}"
        sandbox = Sandbox(name)
        self._hosts.setdefault(kuberay.HEAD_HOST, sandbox.address)
        return self._start(kuberay.pod_for(self.service, group, name, sandbox.address), sandbox)

    def add_missing_pods(self, but: str = "") -> None:
        for name, group in kuberay.groups(self.service).items():
            while name != but and len(self.pods(name)) < group["replicas"]:
                self.add_pod(name)

    def upgrade(self, values: Manifest) -> None:
        release = Release(self._chart, values, self.release)
        before, after = map(kuberay.identity, (self.service, release.only("RayService")))
        assert after == before, "KubeRay would replace the whole cluster"
        self.release = release
        for pod in self.all_pods:
            pod.follow(release)
        self.submit()

    def submit(self) -> None:
        """Like the operator, it does not send the same config twice."""
        self.wait_for("the head", lambda: self.head.is_ready and self._call_serve("GET"))
        if (config := self.service["spec"]["serveConfigV2"]) != self._submitted:
            self._call_serve("PUT", yaml.safe_load(config))
            self._submitted = config

    def delete_application(self) -> None:
        self._call_serve("PUT", {"proxy_location": "Disabled", "applications": []})
        self.wait_for("the application's end", lambda: not self.application())
        self._submitted = ""

    def application(self) -> Manifest:
        return next(iter(json.loads(self._call_serve("GET"))["applications"].values()), {})

    def replicas(self, state: str = "RUNNING") -> dict[str, str]:
        """Each one's deployment and id, and its pod's name."""
        names = {pod.address: pod.name for pod in self.all_pods}
        return {
            f"{name}#{replica['replica_id']}": names.get(replica["node_ip"], "")
            for name, deployment in self.application().get("deployments", {}).items()
            for replica in deployment["replicas"]
            if replica["state"] == state
        }

    def endpoints(self, port_name: str) -> list[str]:
        """The Service's."""
        ports = self.service["spec"]["serveService"]["spec"]["ports"]
        (target,) = (port["targetPort"] for port in ports if port["name"] == port_name)
        ready = (pod for pod in self.all_pods if pod.is_ready and pod is not self.head)
        found = ((pod.address, port_of(pod.container.spec, target)) for pod in ready)
        return [f"{address}:{port}" for address, port in found if port]

    def helm_test(self) -> Pod:
        name = self.service["spec"]["serveService"]["metadata"]["name"]
        self._hosts[f"{name}.{NAMESPACE}.svc"] = self.endpoints("grpc")[0].partition(":")[0]
        manifest = self.release.only("Pod")
        pod = self._start(manifest, Sandbox(manifest["metadata"]["name"]))
        self.wait_for("the chart's test", pod.exited.is_set)
        return pod

    def wait_for(self, what: str, find: Callable[[], T], timeout_s: float = _PATIENCE_S) -> T:
        deadline, cause = time.monotonic() + timeout_s, ""
        while time.monotonic() < deadline:
            try:
                if found := find():
                    return found
            except OSError as error:
                cause = f": {error}"
            for pod in self.all_pods:
                has_died = pod.exited.is_set() and pod.exit_code and not pod.is_deleted
                if has_died:
                    pod.is_deleted = True
                    raise AssertionError(f"{pod} died:\n{pod.log.read_text()[-3000:]}")
            time.sleep(1)
        raise AssertionError(f"waited {timeout_s} s for {what}{cause}")

    def close(self) -> None:
        for pod in self.all_pods:
            pod.kill()

    def _start(self, manifest: Manifest, sandbox: Sandbox) -> Pod:
        pod = Pod(manifest, sandbox, self._image, self.release, self._hosts, self._logs)
        self.all_pods.append(pod)
        return pod

    def _call_serve(self, method: str, body: Any = None) -> str:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        return fetch(self.dashboard, headers, method, body)
