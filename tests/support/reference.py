"""Calls the makers' packages, which need an environment of their own."""

import hashlib
import json
import os
import pickle
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from tests.support.downloads import gpt2_vocabulary

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / ".venv-reference/bin/python"


def run_reference(*jobs):
    """Each job is a `module.function` of tests/reference/, and its keyword arguments."""
    with tempfile.NamedTemporaryFile() as results:
        process = subprocess.run(
            [PYTHON, "-m", "tests.reference", results.name],
            input=json.dumps(jobs, default=str),
            cwd=ROOT,
            env=os.environ | {"HF_HUB_OFFLINE": "1", "ORT_DISABLE_TELEMETRY": "1"},
            capture_output=True,
            text=True,
        )
        if process.returncode:
            raise RuntimeError(f"the makers' code failed:\n{process.stderr[-4000:]}")
        return pickle.loads(Path(results.name).read_bytes())


def checkpoint_job(
    folder, shape, kind="custom_voice", size="0b6", dtype="float32", end_gain=0.0, seed=0
):
    variant = {"shape": shape, "kind": kind, "size": size, "dtype": dtype}
    files = {"folder": folder, "vocabulary": gpt2_vocabulary()}
    return "make_checkpoint", files | variant | {"end_gain": end_gain, "seed": seed}


def checkpoints():
    """A folder of small Qwen3-TTS checkpoints with seeded random weights. Tests only read it."""
    sources = [Path(__file__), ROOT / "requirements/reference.txt"]
    sources += [ROOT / f"serve_app/gpu_check/{name}.py" for name in ("shapes", "random_weights")]
    sources += [ROOT / f"tests/reference/{name}.py" for name in ("__main__", "checkpoint")]
    stamp = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    folder, job = ROOT / ".tools/checkpoints", checkpoint_job
    folder.parent.mkdir(exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / stamp).exists():
            shutil.rmtree(folder, ignore_errors=True)
            run_reference(
                job(folder / "custom", "tiny-wide", size="1b7", end_gain=3),
                job(
                    folder / "design", "tiny", kind="voice_design", size="1b7", end_gain=1.6, seed=1
                ),
                job(folder / "brief", "tiny", end_gain=5),
                job(folder / "endless", "tiny", dtype="bfloat16", seed=2),
                job(folder / "base", "tiny", kind="base", end_gain=1.6, seed=3),
            )
            (folder / stamp).touch()
    return folder


if __name__ == "__main__":
    checkpoints()
