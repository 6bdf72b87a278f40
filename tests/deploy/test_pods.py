"""When a pod is ready, and when it may leave."""

import subprocess
import sys

import pytest

from serve_app.deploy.departures import Occupant, unneeded
from serve_app.deploy.readiness import is_ready
from serve_app.replicas.placement import Replica

_REPLICA = """
import os
from serve_app.deploy.readiness import Presence
presence = Presence(str(os.getpid()))
while True:
    getattr(presence, input(".\\n"))()
"""


def test_a_pod_is_ready_while_its_replicas_are_warm(tmp_path, monkeypatch):
    monkeypatch.setenv("READINESS_DIR", str(tmp_path))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def start():
        replica = subprocess.Popen([sys.executable, "-c", _REPLICA], **pipes)
        replica.stdout.readline()
        return replica

    def tell(replica, method):
        print(method, file=replica.stdin, flush=True)
        replica.stdout.readline()
        return is_ready(tmp_path)

    assert not is_ready(tmp_path)
    with start() as lm:
        assert not is_ready(tmp_path)
        assert tell(lm, "set_warm")
        with start() as decoder:
            assert not is_ready(tmp_path)
            assert tell(decoder, "set_warm")
            assert tell(lm, "leave")
            decoder.kill()
        assert not is_ready(tmp_path)
        lm.kill()


def on(node, stage="lm", model="m", is_idle=True, takes_work=True):
    return Occupant(Replica(stage, node + stage, model, node, 1), is_idle, takes_work)


@pytest.mark.parametrize(
    ("leaving", "occupants", "released"),
    [
        ("a", [on("a"), on("b", is_idle=False)], "a"),
        ("a", [on("a", is_idle=False), on("b")], ""),
        ("a", [on("a"), on("b", "decoder"), on("c", model="other")], ""),
        ("a", [on("a"), on("b", takes_work=False)], ""),
        ("a", [on("a"), on("a", "decoder"), on("b")], ""),
        ("ab", [on("a"), on("b")], ""),
        ("ab", [on("a"), on("b", is_idle=False), on("c")], "a"),
        ("abc", [on("a"), on("b", is_idle=False)], "abc"),
    ],
)
def test_a_pod_leaves_early_only_if_nothing_needs_it(leaving, occupants, released):
    assert unneeded(set(leaving), set("abc"), occupants) == set(released)
