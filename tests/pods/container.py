"""A container's command, as process 1 of its own namespace, under its own root and user."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

import psutil

from tests.pods.environment import expand
from tests.pods.host import run
from tests.pods.image import Image
from tests.pods.network import Sandbox
from tests.pods.release import Manifest


class Container:
    def __init__(
        self, spec: Manifest, pod: Manifest, image: Image, root: Path, env: dict[str, str]
    ) -> None:
        self.spec, self._root = spec, root
        security = pod["spec"].get("securityContext", {}) | spec.get("securityContext", {})
        self._uid = int(security.get("runAsUser", image.config["User"]))
        self._as_user = _dropping_privileges(self._uid, security)
        self._folder = spec.get("workingDir") or image.config["WorkingDir"]
        own = {"HOME": _home(root, self._uid), "HOSTNAME": pod["metadata"]["name"]}
        self._env = own | dict(entry.split("=", 1) for entry in image.config["Env"]) | env
        given = [expand(word, env) for word in (*spec.get("command", []), *spec.get("args", []))]
        self._command = given or image.config["Cmd"]

    def start(self, sandbox: Sandbox, log: Path) -> None:
        run(*sandbox.enter, "mount", "--types=sysfs", "--read-only", "sysfs", self._root / "sys")
        apart = [_on_host("unshare"), "--pid", "--fork", "--kill-child", "--mount-proc"]
        inside = [f"--root={self._root}", f"--wd={self._folder}", *self._as_user, *self._command]
        with log.open("ab") as output:
            os.chown(log, self._uid, -1)  # Replicas open it again, as /proc/1/fd/1.
            self.process = subprocess.Popen(
                [*sandbox.enter, *apart, *inside],
                executable=_on_host("nsenter"),
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def execute(self, *command: str, timeout_s: float = 60) -> subprocess.CompletedProcess[str]:
        """As `kubectl exec`. Raises ProcessLookupError unless the container is running."""
        enter = ["nsenter", f"--target={self._first_process()}", "--all", "--root", "--wd"]
        return subprocess.run(
            [*enter, *self._as_user, *command],
            executable=_on_host("nsenter"),
            env=self._env,
            capture_output=True,
            text=True,
            timeout=timeout_s,
        )

    def send(self, number: signal.Signals) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._first_process(), number)

    def _first_process(self) -> int:
        with contextlib.suppress(psutil.NoSuchProcess):
            if self.process.poll() is None:
                for child in psutil.Process(self.process.pid).children():
                    return child.pid
        raise ProcessLookupError(self.spec["name"])


def _dropping_privileges(uid: int, security: Manifest) -> list[str]:
    gid = security.get("runAsGroup", uid)
    command = ["setpriv", f"--reuid={uid}", f"--regid={gid}"]
    command.append(f"--groups={security.get('fsGroup', gid)}")
    if security.get("allowPrivilegeEscalation") is False:
        command.append("--no-new-privs")
    if "ALL" in security.get("capabilities", {}).get("drop", []):
        command.append("--bounding-set=-all")
    return [*command, "--"]


def _home(root: Path, uid: int) -> str:
    users = (line.split(":") for line in (root / "etc/passwd").read_text().splitlines())
    return next((user[5] for user in users if user[2] == str(uid)), "/")


def _on_host(program: str) -> str:
    return str(shutil.which(program))
