"""A pod's volumes, and each container's root: an overlay of the image."""

import os
from pathlib import Path

from tests.pods.host import run
from tests.pods.release import Manifest, Release

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")


def make_volumes(spec: Manifest, folder: Path, release: Release) -> dict[str, Path]:
    """Called again, it brings ConfigMaps and Secrets up to date."""
    paths = {}
    for volume in spec.get("volumes", []):
        path, data, is_memory = folder / "volumes" / volume["name"], None, False
        match volume:
            case {"emptyDir": options}:
                is_memory = options.get("medium") == "Memory"
            case {"persistentVolumeClaim": claim}:
                path = folder.parent / "claims" / claim["claimName"]
            case {"configMap": source} if "items" not in source:
                data = release.data("ConfigMap", source["name"])
            case {"secret": source} if "items" not in source:
                data = release.data("Secret", source["secretName"])
            case _:
                raise NotImplementedError(f"the rig has no {volume}")
        if not path.exists():
            path.mkdir(parents=True)
            if is_memory:
                run("mount", "--types=tmpfs", "tmpfs", path)
            os.chown(path, 0, spec.get("securityContext", {}).get("fsGroup", 0))
            path.chmod(0o2777 if data is None else 0o2755)
        for name, content in (data or {}).items():
            (path / ".new").write_text(content)
            (path / ".new").replace(path / name)  # A subPath mount keeps the old one, as it should.
        paths[volume["name"]] = path
    return paths


def make_root(
    image_files: str,
    container: Manifest,
    volumes: dict[str, Path],
    folder: Path,
    extra: dict[str, Path],
) -> Path:
    """`extra` is mounted read-only, by its path in the container."""
    root, upper, work = (folder / name for name in ("root", "written", "work"))
    for path in (root, upper, work):
        path.mkdir(parents=True)
    layers = f"lowerdir={image_files},upperdir={upper},workdir={work}"
    run("mount", "--types=overlay", f"--options={layers}", "overlay", root)
    _make_devices(root / "dev")
    binds = [(target, source, True) for target, source in extra.items()]
    for mount in container.get("volumeMounts", []):
        source = volumes[mount["name"]] / mount.get("subPath", "")
        if not source.exists():
            source.mkdir(parents=True)
            source.chmod(volumes[mount["name"]].stat().st_mode)
        binds.append((mount["mountPath"], source, mount.get("readOnly", False)))
    for target, source, is_read_only in sorted(binds):  # Parents first.
        _bind(source, root / target.lstrip("/"), is_read_only)
    if container.get("securityContext", {}).get("readOnlyRootFilesystem"):
        run("mount", "--options=remount,bind,ro", root)
    return root


def _make_devices(folder: Path) -> None:
    run("mount", "--types=tmpfs", "--options=mode=755", "tmpfs", folder)
    for name in _DEVICES:
        _bind(Path("/dev", name), folder / name, is_read_only=False)
    for name, target in {"fd": "", "stdin": "0", "stdout": "1", "stderr": "2"}.items():
        (folder / name).symlink_to(f"/proc/self/fd/{target}")
    (folder / "shm").mkdir()
    (folder / "shm").chmod(0o1777)


def _bind(source: Path, target: Path, is_read_only: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists():
        target.mkdir() if source.is_dir() else target.touch()
    run("mount", "--bind", *["--read-only"] * is_read_only, source, target)
