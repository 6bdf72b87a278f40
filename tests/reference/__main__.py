"""Runs in the reference environment: JSON jobs on standard input, results into the file named.

A job is named `module.function`. One with no module is Qwen3-TTS's.
"""

import importlib
import json
import pickle
import sys
from pathlib import Path


def find(name):
    module, _, function = name.rpartition(".")
    module = module or ("checkpoint" if function == "make_checkpoint" else "jobs")
    return getattr(importlib.import_module(f"tests.reference.{module}"), function)


results = [find(name)(**arguments) for name, arguments in json.load(sys.stdin)]
Path(sys.argv[1]).write_bytes(pickle.dumps(results))
