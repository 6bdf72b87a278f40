"""Builds the CPU image, and runs `cases.py` on the chart's pods. Other arguments go to pytest."""

import argparse
import dataclasses
import fcntl
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from tests.pods.host import CACHE, require
from tests.pods.image import built
from tests.support.downloads import piper_voice

_ROOT = Path(__file__).resolve().parents[2]
_LOGS = _ROOT / "build/pods"
# Nothing that the cases start or mount can outlive these namespaces, or reach beyond them.
_APART = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


def main() -> int:
    parser = argparse.ArgumentParser("make pods", description=__doc__, allow_abbrev=False)
    parser.add_argument("--checkout", type=Path, default=_ROOT, help="whose image and chart to run")
    parser.add_argument("--chart", type=Path, help="another chart than the checkout's")
    options, for_pytest = parser.parse_known_args()
    if os.geteuid():
        raise SystemExit("Run this as root: it makes namespaces and mounts.")
    os.environ["PATH"] = f"{_ROOT}/.tools/conda/bin:{os.environ['PATH']}"
    require("helm", "ip", "unshare", "nsenter", "hostname")
    voice = piper_voice()
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Two clusters would starve each other.
        shutil.rmtree(_LOGS, ignore_errors=True)
        _LOGS.mkdir(parents=True)
        began = time.monotonic()
        with built(options.checkout) as image:
            print(f"Built in {time.monotonic() - began:.0f} s. Logs go to {_LOGS}.", flush=True)
            chart = (options.chart or options.checkout / "helm/firstword").resolve()
            given = {"image": dataclasses.asdict(image), "chart": chart, "voice": voice}
            env = os.environ | {"PODS": json.dumps(given | {"logs": _LOGS}, default=str)}
            pytest = [sys.executable, "-m", "pytest", "tests/pods/cases.py", "--timeout=900"]
            shown = ["--verbose", "--capture=no", "--tb=short", "--durations=0"]
            return subprocess.call([*_APART, *pytest, *shown, *for_pytest], cwd=_ROOT, env=env)


if __name__ == "__main__":
    sys.exit(main())
