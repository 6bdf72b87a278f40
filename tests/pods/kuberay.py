"""The pods that KubeRay 1.7.0 makes of a RayService, less the autoscaler, which needs an API."""

import copy
import math
import re

from tests.pods.release import NAMESPACE, Manifest

CLUSTER = "tts-cluster"  # Also names the Secret with Ray's token.
HEAD_HOST = f"{CLUSTER}-head-svc.{NAMESPACE}.svc.cluster.local"
HEAD = "headgroup"
_GCS = f"{HEAD_HOST}:6379"
_BASH = ["/bin/bash", "-c", "--"]
_UNITS = {"": 1, "m": 1e-3, "M": 10**6, "G": 10**9, "Mi": 2**20, "Gi": 2**30}
_DEFAULT_ENV = {
    "RAY_PORT": "6379",
    "RAY_ADDRESS": _GCS,
    "RAY_timeout_ms_task_wait_for_death_info": "0",
    "RAY_gcs_server_request_timeout_seconds": "5",
    "RAY_SERVE_KV_TIMEOUT_S": "5",
    "RAY_USAGE_STATS_KUBERAY_IN_USE": "1",
    "RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE": "1",
    "RAY_CLUSTER_NAME": CLUSTER,
    "RAY_CLUSTER_NAMESPACE": NAMESPACE,
}


def groups(service: Manifest) -> dict[str, Manifest]:
    cluster = service["spec"]["rayClusterConfig"]
    workers = {group["groupName"]: group for group in cluster["workerGroupSpecs"]}
    return {HEAD: cluster["headGroupSpec"] | {"replicas": 1}} | workers


def identity(service: Manifest) -> Manifest:
    """If this changes, the operator starts a second cluster."""
    cluster = copy.deepcopy(service["spec"]["rayClusterConfig"])
    for group in [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]:
        for count in ("replicas", "minReplicas", "maxReplicas"):
            group.pop(count, None)
        group["template"]["spec"].pop("tolerations", None)
    return cluster


def pod_for(service: Manifest, group: str, name: str, address: str) -> Manifest:
    own = copy.deepcopy(groups(service)[group])
    pod, is_head = own["template"], group == HEAD
    metadata, spec, ray = pod["metadata"], pod["spec"], pod["spec"]["containers"][0]
    metadata["name"] = name
    metadata["labels"] |= {"ray.io/cluster": CLUSTER, "ray.io/group": group}
    env = ray.setdefault("env", [])
    if service["spec"]["rayClusterConfig"].get("authOptions", {}).get("mode") == "token":
        token = {"secretKeyRef": {"name": CLUSTER, "key": "auth_token"}}
        env.append({"name": "RAY_AUTH_MODE", "value": "token"})
        env.append({"name": "RAY_AUTH_TOKEN", "valueFrom": token})
    if not is_head:
        spec.setdefault("initContainers", []).append(_waiting_for_gcs(ray))
    _add_empty_dir(spec, "shared-mem", "/dev/shm", {"medium": "Memory"})
    if is_head:
        _add_empty_dir(spec, "ray-logs", "/tmp/ray", {})

    params = own["rayStartParams"] | {"node-ip-address": address}
    start = _start_command(params, ray["resources"], is_head)
    _set_command(ray, start, [service["metadata"], metadata])
    added = _DEFAULT_ENV | {"RAY_CLOUD_INSTANCE_ID": name, "RAY_NODE_TYPE_NAME": group}
    added["KUBERAY_GEN_RAY_START_CMD"] = start
    if is_head:
        added |= {"RAY_enable_autoscaler_v2": "true", "RAY_ADDRESS": "127.0.0.1:6379"}
    else:
        added |= {"FQ_RAY_IP": HEAD_HOST, "RAY_IP": HEAD_HOST.partition(".")[0]}
    given = {variable["name"] for variable in env}
    env += [{"name": key, "value": value} for key, value in added.items() if key not in given]
    return pod


def _start_command(given: dict[str, str], resources: Manifest, is_head: bool) -> str:
    limits = resources.get("limits", {})
    params = {"metrics-export-port": "8080", "dashboard-agent-listen-port": "52365"}
    params |= {"dashboard-host": "0.0.0.0", "no-monitor": "true"} if is_head else {"address": _GCS}
    if cpus := limits.get("cpu") or resources.get("requests", {}).get("cpu"):
        params["num-cpus"] = str(_whole(cpus))
    if memory := limits.get("memory"):
        params["memory"] = str(_whole(memory))
    flags = ["--head"] * is_head
    for key, value in sorted((params | given | {"block": "true"}).items()):
        if value not in ("true", "false") or key.startswith(("include-", "log-color")):
            flags.append(f"--{key}={value}")
        elif value == "true":
            flags.append(f"--{key}")
    return " ".join(["ray start", *flags])


def _set_command(ray: Manifest, start: str, owners: list[Manifest]) -> None:
    own = " ".join([*ray.get("command", []), *ray.get("args", [])])
    kept = (owner.get("annotations", {}).get("ray.io/overwrite-container-cmd") for owner in owners)
    if "true" not in kept and "ray start" not in own:
        generated = f"ulimit -n ${{RAY_START_ULIMIT_OPEN_FILES:-65536}}; {start}"
        ray.update(command=_BASH, args=[f"{own} && {generated}" if own else generated])


def _waiting_for_gcs(ray: Manifest) -> Manifest:
    shared = {key: copy.deepcopy(ray.get(key, [])) for key in ("env", "volumeMounts")}
    script = f"until ray health-check --address {_GCS} >/dev/null 2>&1; do sleep 5; done"
    own = {"name": "wait-gcs-ready", "command": _BASH, "args": [script]}
    return shared | own | {"securityContext": ray.get("securityContext", {})}


def _add_empty_dir(spec: Manifest, name: str, path: str, options: Manifest) -> None:
    mounts = spec["containers"][0].setdefault("volumeMounts", [])
    if all(mount["mountPath"] != path for mount in mounts):
        mounts.append({"name": name, "mountPath": path})
        spec.setdefault("volumes", []).append({"name": name, "emptyDir": options})


def _whole(quantity: object) -> int:
    number, unit = re.findall(r"^([\d.]+)(\w*)$", str(quantity))[0]
    return math.ceil(float(number) * _UNITS[unit])
