"""One pod's life under the kubelet: init containers, probes, and its grace period."""

import contextlib
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from tests.pods import environment, mounts, probes
from tests.pods.container import Container
from tests.pods.image import Image
from tests.pods.network import Sandbox
from tests.pods.release import Manifest, Release

_HOOKS = "/rig"


class Pod:
    """It is never restarted, as KubeRay asks for an autoscaled cluster."""

    def __init__(
        self,
        manifest: Manifest,
        sandbox: Sandbox,
        image: Image,
        release: Release,
        hosts: dict[str, str],
        logs: Path,
    ) -> None:
        self.name, self.address = manifest["metadata"]["name"], sandbox.address
        self.spec, self.log = manifest["spec"], logs / f"{self.name}.log"
        self.is_deleted = self.was_killed = self.has_been_ready = self._passes_readiness = False
        self.exited, self.exit_code = threading.Event(), None
        self._sandbox, self._folder, self._num_unroutable = sandbox, logs / self.name, 0
        self._folder.mkdir()
        volumes = mounts.make_volumes(self.spec, self._folder, release)
        extra = self._name_files(hosts) | {_HOOKS: Path(__file__).with_name("hooks")}
        rig_env = {"PYTHONPATH": _HOOKS, "RIG_POD_IP": self.address}

        def prepare(spec: Manifest) -> Container:
            root = mounts.make_root(image.files, spec, volumes, self._folder / spec["name"], extra)
            env = environment.resolve(spec, manifest, self.address, release) | rig_env
            return Container(spec, manifest, image, root, env)

        self._inits = list(map(prepare, self.spec.get("initContainers", [])))
        (self.container,) = map(prepare, self.spec["containers"])
        self._running: Container | None = None
        _spawn(self._live)

    def __repr__(self) -> str:
        return self.name

    @property
    def is_ready(self) -> bool:
        return self._passes_readiness and not self.is_deleted and not self.exited.is_set()

    @property
    def num_unroutable(self) -> int:
        return self._num_unroutable if self.exited.is_set() else self._sandbox.count_unroutable()

    def passes(self, probe: str) -> bool:
        is_up = self._running is self.container
        return is_up and probes.passes(self.container.spec[probe], self.container, self.address)

    def follow(self, release: Release) -> None:
        mounts.make_volumes(self.spec, self._folder, release)

    def delete(self) -> None:
        """Returns at once."""
        self.is_deleted = True
        _spawn(self._stop)

    def kill(self) -> None:
        self.is_deleted = self.was_killed = True
        while not self.exited.wait(0.05):
            if self._running:
                self._running.send(signal.SIGKILL)

    def _name_files(self, hosts: dict[str, str]) -> dict[str, Path]:
        names = {"localhost": "127.0.0.1", self.name: self.address} | hosts
        lines = "".join(f"{address} {name}\n" for name, address in names.items())
        files = {"hosts": lines, "resolv.conf": "", "nsswitch.conf": "hosts: files\n"}
        for name, content in files.items():
            (self._folder / name).write_text(content)
        return {f"/etc/{name}": self._folder / name for name in files}

    def _live(self) -> None:
        try:
            for container in [*self._inits, self.container]:
                container.start(self._sandbox, self.log)
                self._running = container
                if container is self.container:
                    _spawn(self._probe)
                self.exit_code = container.process.wait()
                if self.exit_code or self.is_deleted:
                    break
        finally:
            self._num_unroutable = self._sandbox.count_unroutable()
            self.exited.set()
            self._sandbox.close()

    def _probe(self) -> None:
        if not next(self._verdicts("startupProbe"), False):
            return self._stop()
        _spawn(lambda: all(self._verdicts("livenessProbe")) or self._stop())
        for verdict in self._verdicts("readinessProbe"):
            self._passes_readiness = verdict
            self.has_been_ready |= verdict

    def _verdicts(self, name: str) -> Iterator[bool]:
        if probe := self.container.spec.get(name):
            return probes.verdicts(probe, self.container, self.address, self.exited)
        return iter([True])

    def _stop(self) -> None:
        grace_s = self.spec.get("terminationGracePeriodSeconds", 30)
        deadline, container = time.monotonic() + grace_s, self._running or self.container
        match container.spec.get("lifecycle", {}).get("preStop"):
            case {"exec": {"command": command}}:
                with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    container.execute(*command, timeout_s=grace_s)
            case {"sleep": {"seconds": seconds}}:
                self.exited.wait(seconds)
        if self._running:
            self._running.send(signal.SIGTERM)
        if not self.exited.wait(max(2, deadline - time.monotonic())):
            self.kill()


def _spawn(job) -> None:
    threading.Thread(target=job, daemon=True).start()
