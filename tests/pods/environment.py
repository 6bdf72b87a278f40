"""A container's variables, as the kubelet resolves them."""

import re

from tests.pods.release import NAMESPACE, Manifest, Release


def resolve(container: Manifest, pod: Manifest, address: str, release: Release) -> dict[str, str]:
    env: dict[str, str] = {}
    for source in container.get("envFrom", []):
        kind, key = (
            ("Secret", "secretRef") if "secretRef" in source else ("ConfigMap", "configMapRef")
        )
        data = release.data(kind, source[key]["name"])
        env |= {source.get("prefix", "") + name: value for name, value in data.items()}
    for variable in container.get("env", []):
        match variable.get("valueFrom"):
            case None:
                value = expand(variable.get("value", ""), env)
            case {"secretKeyRef": reference}:
                value = release.data("Secret", reference["name"])[reference["key"]]
            case {"configMapKeyRef": reference}:
                value = release.data("ConfigMap", reference["name"])[reference["key"]]
            case {"fieldRef": reference}:
                value = _fields(pod["metadata"], address)[reference["fieldPath"]]
            case other:
                raise NotImplementedError(f"the rig has no {other}")
        env[variable["name"]] = value
    return env


def expand(text: str, env: dict[str, str]) -> str:
    """`$(NAME)` is replaced if it is known, and `$$` is a dollar."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda m: env.get(m[1], m[0]) if m[1] else "$", text)


def _fields(metadata: Manifest, address: str) -> dict[str, str]:
    fields = {
        f"metadata.{section}['{key}']": value
        for section in ("labels", "annotations")
        for key, value in metadata.get(section, {}).items()
    }
    return fields | {
        "metadata.name": metadata["name"],
        "metadata.namespace": NAMESPACE,
        "spec.nodeName": f"node-of-{metadata['name']}",
        "status.podIP": address,
    }
