"""Reaches into the stage replicas of a real cluster, from PYTHONPATH. See `Cluster.hooks`."""

import os
import random
import sys
import time
from pathlib import Path


def install(folder):
    from serve_app.stages.runner import StageRunner
    from serve_app.stages.server import StageServer

    make_runner, make_server = StageRunner.__init__, StageServer.__init__
    failure_rate, rng = folder / f"{os.getpid()}.failure_rate", random.Random(0)
    failing_step = folder / f"{os.getpid()}.failing_step"

    def make_flaky_runner(runner, engine, *args):
        while (folder / "no_starts").exists():
            time.sleep(0.1)
        open_stream, step = engine.open, engine.step

        def open_or_fail(spec):
            if failure_rate.exists() and rng.random() < float(failure_rate.read_text() or 0):
                raise RuntimeError("an injected fault")
            return open_stream(spec)

        def step_or_fail(batch):
            if failing_step.exists():
                failing_step.unlink()
                raise RuntimeError("an injected fault")
            return step(batch)

        engine.open, engine.step = open_or_fail, step_or_fail
        make_runner(runner, engine, *args)

    def make_server_and_tell(server, *args):
        make_server(server, *args)
        (folder / f"{os.getpid()}.token").write_text(server.token)

    StageRunner.__init__, StageServer.__init__ = make_flaky_runner, make_server_and_tell


if any(argument.endswith("default_worker.py") for argument in sys.orig_argv):
    install(Path(os.environ["TEST_HOOKS_FOLDER"]))
