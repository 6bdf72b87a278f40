"""Runs in the reference environment: JSON jobs on standard input, results into the file named."""

import importlib.machinery
import json
import pickle
import sys
import types
from pathlib import Path


def main():
    # Only the unpublished 25Hz codec uses these, and torchaudio has no build for our torch.
    import transformers.audio_utils  # noqa: F401  It must look for torchaudio before the stand-in.

    for name in ("sox", "torchaudio", "torchaudio.compliance", "torchaudio.compliance.kaldi"):
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__spec__ = importlib.machinery.ModuleSpec(name, None)
    from tests.reference import checkpoint, jobs

    functions = vars(jobs) | vars(checkpoint)
    results = [functions[name](**arguments) for name, arguments in json.load(sys.stdin)]
    Path(sys.argv[1]).write_bytes(pickle.dumps(results))


main()
