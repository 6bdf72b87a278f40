"""Calls the makers' `qwen-tts`, which needs an environment of its own."""

import json
import os
import pickle
import subprocess
import tempfile
from pathlib import Path

from tests.support.downloads import gpt2_vocabulary

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / ".venv-reference/bin/python"


def run_reference(*jobs):
    """Each job is the name of a function in tests/reference/, and its keyword arguments."""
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
            raise RuntimeError(f"qwen-tts failed:\n{process.stderr[-4000:]}")
        return pickle.loads(Path(results.name).read_bytes())


def checkpoint_job(
    folder, shape, kind="custom_voice", size="0b6", dtype="float32", end_gain=0.0, seed=0
):
    variant = {"shape": shape, "kind": kind, "size": size, "dtype": dtype}
    files = {"folder": folder, "vocabulary": gpt2_vocabulary()}
    return "make_checkpoint", files | variant | {"end_gain": end_gain, "seed": seed}
