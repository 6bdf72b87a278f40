import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_OFFLINE"] = "1"  # `make setup` has fetched all that the tests use.

from tests.support import reference
from tests.support.telemetry import recording

_TOOLS = [
    reference.ROOT / ".tools/bin",
    reference.ROOT / ".tools/conda/bin",
    Path(sys.executable).parent,
]
os.environ["PATH"] = os.pathsep.join([*map(str, _TOOLS), os.environ["PATH"]])
# A shell ignores SIGINT for what it runs in the background, and we would pass that on. A
# `preexec_fn` is no cure: it forks beside gRPC's threads, which can crash the child.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=150, database=None
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def need():
    """Skips a test whose outside program is missing; in CI that is a failure."""

    def check(program, is_usable=True):
        if not (shutil.which(program) and is_usable):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}")

    return check


@pytest.fixture(scope="session")
def checkpoints(need):
    need(reference.PYTHON)
    return reference.checkpoints()


@pytest.fixture
def told():
    with recording() as recorded:
        yield recorded
