"""Runs `firstword serve` as a user would, in its own process group."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
import uuid
from pathlib import Path

import psutil

from tests.support.ports import free_ports

FIRSTWORD = str(Path(sys.executable).with_name("firstword"))
# For what must not depend on this machine's speed.
NO_LIMIT = "--set=admission={max_rtf: null, max_loop_lag_ms: 1000000}"
ON_TORCH = "--set=lm.backbone=torch"  # For what is not about vLLM, which is slow to start.
# A GPU model's replica times ever larger batches as it starts, up to this.
FEW_STREAMS = ("--set=lm.max_streams=4", "--set=decoder.max_streams=4")
_MARKER = "TEST_CLUSTER_ID"


def firstword(*arguments, **options):
    return subprocess.run(
        [FIRSTWORD, *map(str, arguments)], capture_output=True, text=True, **options
    )


def wait_for(condition, timeout_s=20, interval_s=0.02):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not true after {timeout_s} s: {condition}")
        time.sleep(interval_s)
    return result


class Cluster:
    def __init__(self, *arguments, env=None, has_hooks=False):
        """With hooks, see hooks/sitecustomize.py for the files that `self.hooks` holds."""
        grpc_port, http_port = free_ports(2)
        self.address, self.url = f"127.0.0.1:{grpc_port}", f"http://127.0.0.1:{http_port}"
        self._id = uuid.uuid4().hex
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115  Lives as long as we do.
        self._hooks = tempfile.TemporaryDirectory()
        self.hooks, env = Path(self._hooks.name), dict(env or {})
        if has_hooks:
            hook_path = str(Path(__file__).with_name("hooks"))
            env |= {"PYTHONPATH": hook_path, "TEST_HOOKS_FOLDER": self._hooks.name}
        ports = ["--grpc-port", str(grpc_port), "--http-port", str(http_port)]
        self.process = subprocess.Popen(
            [FIRSTWORD, "serve", *ports, *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            # Ray's process titles would otherwise overwrite the environment that holds the marker.
            env=os.environ | {_MARKER: self._id, "SPT_NOENV": "1"} | env,
            start_new_session=True,
        )

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def wait_until_ready(self):
        wait_for(lambda: "is ready" in self.log or self.process.poll() is not None, 300, 0.1)
        if self.process.poll() is not None:
            raise RuntimeError(f"the cluster did not start:\n{self.log[-6000:]}")

    def get(self, path):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(self.url + path, timeout=10) as response:
            return response.read()

    def replicas(self, stage=None, model=None):
        try:
            status = self.get("/v1/status")
        except ConnectionResetError:  # Linux resets what is queued at a listener that closes.
            status = self.get("/v1/status")
        rows = json.loads(status)["replicas"]
        return [r for r in rows if stage in (None, r["stage"]) and model in (None, r["model"])]

    def replica(self, replica_id):
        return next(row for row in self.replicas() if row["id"] == replica_id)

    def wait_until_idle(self):
        wait_for(lambda: not any(row["streams"] or row["seats"] for row in self.replicas()))

    def wait_until_replaced(self, old, count):
        def is_replaced():
            rows = self.replicas(old["stage"], old["model"])
            fresh = [row for row in rows if row["id"] != old["id"] and row["breaker"] == "closed"]
            return len(fresh) == len(rows) == count

        wait_for(is_replaced, 200, 0.2)

    def processes(self, titled=""):
        """All that it started, even those that have lost their parent."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get(_MARKER) == self._id and " ".join(
                    process.cmdline()
                ).startswith(titled):
                    found.append(process)
        return found

    def interrupt(self):
        """As Ctrl-C does."""
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(60)

    def scratch_folder(self):
        (raylet,) = [process for process in self.processes() if process.name() == "raylet"]
        return Path(re.search(r"/tmp/firstword-\w+", " ".join(raylet.cmdline()))[0])

    def __enter__(self):
        try:
            self.wait_until_ready()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exc_info):
        self.close()

    def close(self):
        if self.process.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.interrupt()
        for process in self.processes():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
