"""A real API server, with no operator and no kubelet."""

import contextlib
import json
import os
import subprocess

import trustme

from tests.support.ports import free_ports
from tests.support.servers import fetch, running

_GROUPS = {
    "RayService": "ray.io",
    "ServiceMonitor": "monitoring.coreos.com",
    "PrometheusRule": "monitoring.coreos.com",
    "GRPCRoute": "gateway.networking.k8s.io",
    "HTTPRoute": "gateway.networking.k8s.io",
}


class Kube:
    def __init__(self, folder):
        self.folder = folder
        homes = {f"HELM_{kind}_HOME": str(folder) for kind in ("CACHE", "CONFIG", "DATA")}
        self._env = os.environ | homes | {"KUBECONFIG": str(folder / "kubeconfig")}
        self._env["KUBECACHEDIR"] = str(folder / "cache")

    def attempt(self, *command, input=None):
        return subprocess.run(
            list(map(str, command)), input=input, env=self._env, capture_output=True, text=True
        )

    def run(self, *command, input=None):
        result = self.attempt(*command, input=input)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def check(self, *documents):
        """What the server says against them. Unlike Helm's dry run, it minds unknown fields."""
        command = ["kubectl", "apply", "--dry-run=server", "--validate=strict", "--filename=-"]
        return self.attempt(*command, input="\n".join(map(json.dumps, documents))).stderr


@contextlib.contextmanager
def api_server(folder, real_crds):
    """`real_crds` are files, by kind. Any other kind takes whatever it is given."""
    etcd, peer, api = (f"127.0.0.1:{port}" for port in free_ports(3))
    certificate, key, cert = trustme.CA().issue_cert("127.0.0.1"), folder / "key", folder / "cert"
    certificate.private_key_pem.write_to_path(key)
    certificate.cert_chain_pems[0].write_to_path(cert)
    token = os.urandom(16).hex()
    (folder / "tokens").write_text(f"{token},tester,1,system:masters\n")
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(json.dumps(_kubeconfig(api, token)))
    etcd_flags = {
        "data-dir": folder / "etcd",
        "listen-client-urls": f"http://{etcd}",
        "advertise-client-urls": f"http://{etcd}",
        "listen-peer-urls": f"http://{peer}",
    }
    api_flags = {
        "etcd-servers": f"http://{etcd}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": api.split(":")[1],
        "endpoint-reconciler-type": "none",
        "tls-cert-file": cert,
        "tls-private-key-file": key,
        "token-auth-file": folder / "tokens",
        "authorization-mode": "RBAC",
        "service-account-issuer": "test",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "service-cluster-ip-range": "10.0.0.0/24",
        "disable-admission-plugins": "ServiceAccount",
    }
    kube = Kube(folder)
    with (
        running(_command("etcd", etcd_flags), lambda: fetch(f"http://{etcd}/health")),
        running(
            _command("kube-apiserver", api_flags),
            lambda: kube.attempt("kubectl", "get", "namespace", "default").returncode == 0,
        ),
    ):
        for kind, group in _GROUPS.items():
            real = real_crds.get(kind)
            crd = real.read_text() if real else json.dumps(_minimal_crd(kind, group))
            kube.run("kubectl", "apply", "--server-side", "--filename=-", input=crd)
        kube.run("kubectl", "wait", "--for=condition=Established", "crd", "--all")
        kube.run(
            "kubectl", "label", "namespace/default", "pod-security.kubernetes.io/enforce=restricted"
        )
        yield kube


def _command(program, flags):
    return [program, *(f"--{name}={value}" for name, value in flags.items())]


def _kubeconfig(address, token):
    server = {"server": f"https://{address}", "insecure-skip-tls-verify": True}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
    }


def _minimal_crd(kind, group):
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"},
        },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
