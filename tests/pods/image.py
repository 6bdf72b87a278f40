"""Builds a checkout's CPU image, and lays its files out for the pods."""

import contextlib
import json
import os
import shutil
import ssl
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.pods.base_image import base_files
from tests.pods.host import CACHE, require, run

_DOCKERFILE = "cluster/Dockerfile.cpu"
_BASE = "docker.io/library/python:3.11-slim-bookworm"
_PATH = "/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
_BUILDAH = [
    "buildah",
    f"--root={CACHE}/layers",
    f"--runroot={CACHE}/run",
    "--storage-driver=overlay",
]


@dataclass(frozen=True)
class Image:
    files: str
    config: dict[str, Any]  # OCI's: Env, User, WorkingDir, Cmd.


def built(checkout: Path) -> contextlib.AbstractContextManager[Image]:
    for engine in filter(shutil.which, ("docker", "podman")):
        if not subprocess.run([engine, "info"], capture_output=True).returncode:
            return _with_engine(engine, checkout)
    require("buildah")
    return _with_buildah(checkout)


@contextlib.contextmanager
def _with_engine(engine: str, checkout: Path) -> Iterator[Image]:
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        image = _build([engine, "build"], checkout)
        (files := Path(folder, "files")).mkdir()
        container = run(engine, "create", image)
        try:
            run(engine, "export", f"--output={folder}/files.tar", container)
        finally:
            run(engine, "rm", container)
        run("tar", "--extract", "--numeric-owner", f"--file={folder}/files.tar", "-C", files)
        yield Image(str(files), json.loads(run(engine, "image", "inspect", image))[0]["Config"])


@contextlib.contextmanager
def _with_buildah(checkout: Path) -> Iterator[Image]:
    if _BASE not in run(*_BUILDAH, "images", "--format={{.Name}}:{{.Tag}}").split():
        with _container("scratch") as base:
            run("cp", "--archive", f"{base_files()}/.", run(*_BUILDAH, "mount", base))
            run(*_BUILDAH, "config", f"--env=PATH={_PATH}", "--env=LANG=C.UTF-8", base)
            run(*_BUILDAH, "commit", base, _BASE)
    options = ["--isolation=chroot", "--layers", "--pull-never", *_pip_volumes()]
    image = _build([*_BUILDAH, "build", *options], checkout)
    config = json.loads(run(*_BUILDAH, "inspect", "--type=image", image))["OCIv1"]["config"]
    with _container(image) as container:
        yield Image(run(*_BUILDAH, "mount", container), config)


def _build(command: list[str], checkout: Path) -> str:
    with tempfile.TemporaryDirectory() as folder:
        arguments = [f"--iidfile={folder}/id", f"--file={_DOCKERFILE}", "."]
        subprocess.run([*command, *arguments], cwd=checkout, check=True)
        return Path(folder, "id").read_text().removeprefix("sha256:")


@contextlib.contextmanager
def _container(image: str) -> Iterator[str]:
    container = run(*_BUILDAH, "from", "--pull-never", image)
    try:
        yield container
    finally:
        run(*_BUILDAH, "rm", container)


def _pip_volumes() -> list[str]:
    """Lends the build this machine's package index and authorities. Neither stays in the image."""
    asked = ["python3", "-m", "pip", "config", "get", "global.index-url"]
    configured = subprocess.run(asked, capture_output=True, text=True).stdout.strip()
    lines, volumes = ["[global]"], [f"--volume={CACHE}/pip.conf:/etc/pip.conf:ro"]
    if index := os.environ.get("PIP_INDEX_URL") or configured:
        lines.append(f"index-url = {index}")
    if authorities := os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile:
        lines.append("cert = /etc/pip.pem")
        volumes.append(f"--volume={authorities}:/etc/pip.pem:ro")
    (CACHE / "pip.conf").touch(0o600)
    (CACHE / "pip.conf").write_text("\n".join(lines) + "\n")
    return volumes
