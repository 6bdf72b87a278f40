"""Stands in for `python:3.11-slim-bookworm`, so that a build needs no container registry."""

import shutil
from pathlib import Path

from tests.pods.host import CACHE, require, run

_SUITE = "bookworm"


def base_files() -> Path:
    """Debian, with Python and pip under /usr/local as in the real image."""
    root = CACHE / "base"
    if root.exists():
        return root
    require("debootstrap")
    shutil.rmtree(partial := CACHE / "base.partial", ignore_errors=True)
    packages = "--include=python3,python3-venv,ca-certificates,netbase"
    run("debootstrap", "--variant=minbase", packages, _SUITE, partial, *_mirror())
    run("chroot", partial, "/usr/bin/python3", "-m", "venv", "/usr/local")
    run("chroot", partial, "/usr/bin/apt-get", "clean")
    run("find", partial / "usr", "-name", "*.pyc", "-delete")  # The real one has no bytecode.
    return partial.rename(root)


def _mirror() -> list[str]:
    """This machine's, if it uses the same release. Otherwise debootstrap chooses."""
    if not shutil.which("apt-get"):
        return []
    query = ["--format", "$(REPO_URI)", "Origin: Debian", f"Codename: {_SUITE}"]
    return run("apt-get", "indextargets", *query).split()[:1]
