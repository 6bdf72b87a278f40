"""A Ray node that is not Firstword's own. As a module it takes the arguments of `ray start`."""

import contextlib
import os
import subprocess
import sys
import tempfile

import psutil

_READY = "the node is up"


def ray_environment(is_loopback_only=True):
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0" if is_loopback_only else "1",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": os.urandom(16).hex(),
    }


@contextlib.contextmanager
def ray_node(env, *arguments, prefix=()):
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True) as temp:
        command = [*prefix, sys.executable, __file__, *arguments, "--object-store-memory=80000000"]
        if "--head" in arguments:
            command += ["--include-dashboard=false", f"--temp-dir={temp}"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=os.environ | env, **pipes) as process:
            try:
                assert any(_READY in line for line in process.stdout), "Ray did not start"
                yield process
            finally:
                for child in psutil.Process(process.pid).children(recursive=True):
                    with contextlib.suppress(psutil.NoSuchProcess):
                        child.kill()


if __name__ == "__main__":
    from ray.scripts.scripts import start

    from serve_app.deploy import privacy

    privacy.keep_dashboard_off()
    start.main(sys.argv[1:], standalone_mode=False)
    print(_READY, flush=True)
    sys.stdin.read()
