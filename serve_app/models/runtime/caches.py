"""Keeps compiled kernels beside the downloaded models, so that they outlive a replica alike."""

import logging
import os
import tempfile
from functools import cache
from pathlib import Path

_FOLDERS = {
    "VLLM_CACHE_ROOT": "vllm",
    "TRITON_CACHE_DIR": "triton",
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "FLASHINFER_WORKSPACE_BASE": "flashinfer",  # It writes a log there when it is imported.
}


@cache
def use_compile_caches() -> Path:
    """Returns their folder. A variable that is already set stays as it is."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    root = Path(os.environ.get("HF_HOME") or usual).expanduser().absolute() / "firstword-compiled"
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError as error:  # Models are often on a read-only volume.
        logging.getLogger("firstword").warning(
            "kernels are compiled anew at every start: cannot write %s: %s", root, error.strerror
        )
        root = Path(tempfile.mkdtemp(prefix="firstword-compiled-"))
    for variable, name in _FOLDERS.items():
        os.environ.setdefault(variable, str(root / name))
    return root
