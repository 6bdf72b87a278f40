"""What an operator does: keys, TLS, fallbacks and redeploys."""

import contextlib
import json
import os
import signal
import ssl
import subprocess
import urllib.request

import psutil
import pytest

from firstword import Client
from load_tests.crowd import Crowd
from serve_app.routing.phrases import PhrasePack
from tests.support.certificates import issue
from tests.support.cluster import (
    FEW_STREAMS,
    FIRSTWORD,
    NO_LIMIT,
    ON_TORCH,
    Cluster,
    firstword,
    wait_for,
)
from tests.support.ports import free_ports
from tests.support.ray_node import ray_environment, ray_node

VOICE = "en_US-ljspeech-medium"


def test_the_keys_command(tmp_path):
    file = tmp_path / "keys.yaml"
    secret = firstword("keys", "add", file, "app", "--max-streams=3").stdout.strip()
    firstword("keys", "add", file, "bulk", "--priority=batch")
    assert len(secret) > 40 and secret not in file.read_text()
    assert "name of its own" in firstword("keys", "add", file, "app").stderr
    assert "nearest: bulk" in firstword("keys", "remove", file, "bilk").stderr
    firstword("keys", "remove", file, "bulk")
    listed = firstword("keys", "list", file).stdout.splitlines()
    assert [line.split() for line in listed[1:]] == [["app", "interactive", "3", "-"]]


def test_a_secured_cluster_with_piper_behind_qwen3(checkpoints, tmp_path):
    keys, authority = tmp_path / "keys.yaml", tmp_path / "ca.pem"
    secret = firstword("keys", "add", keys, "app").stdout.strip()
    settings = [f"--set=tls.{key}={path}" for key, path in issue(tmp_path).items()]
    settings += [
        f"--set=auth.keys_file={keys}",
        f"--set=fallback.model={VOICE}",
        ON_TORCH,
        *FEW_STREAMS,
    ]
    models = ["--model", checkpoints / "custom", "--model", VOICE]
    with Cluster(*models, *settings, has_hooks=True) as cluster:

        def get(path):
            url = cluster.url.replace("http", "https") + path
            with contextlib.suppress(OSError):
                trusting = ssl.create_default_context(cafile=authority)
                return urllib.request.urlopen(url, context=trusting, timeout=10).read()

        def kill(stage, model):
            rows = json.loads(get("/v1/status"))["replicas"]
            (pid,) = [row["pid"] for row in rows if (row["stage"], row["model"]) == (stage, model)]
            os.kill(pid, signal.SIGKILL)
            wait_for(lambda: not psutil.pid_exists(pid))

        url = cluster.url.replace("http", "https")
        assert "custom" in firstword("status", "--url", url, "--ca-file", authority).stdout
        (tmp_path / "lines.txt").write_text("One moment.\n\nGoodbye.\n")
        command = ["phrases", tmp_path / "lines.txt", "-o", tmp_path / "pack", "--model", VOICE]
        command += ["--server", cluster.address, "--ca-file", authority]
        assert "UNAUTHENTICATED" in firstword(*command).stderr
        firstword(*command, env=os.environ | {"FIRSTWORD_API_KEY": secret})
        assert len(PhrasePack.load(tmp_path / "pack").find("goodbye.")) > 5000

        with Client(cluster.address, api_key=secret, ca_file=authority) as client:

            def who_answers():
                with client.stream(voice="ryan", allow_fallback=True) as speech:
                    speech.send("Who is it that speaks now? ")
                    if next(speech.events()).started.fallback:
                        assert next(iter(speech))
                    return speech.started.model

            assert who_answers() == "custom"
            (cluster.hooks / "no_starts").touch()
            kill("lm", "custom")
            wait_for(lambda: who_answers() == VOICE)
        kill("router", "")
        wait_for(lambda: get("/readyz"), 200, 0.2)  # Though it has never seen the main model.
        with Client(cluster.address, api_key=secret, ca_file=authority) as client:
            assert who_answers() == VOICE
        (cluster.hooks / "no_starts").unlink()
        assert secret not in cluster.log


@pytest.fixture
def ray():
    """A running Ray's address, and the environment for joining it."""
    env, (port,) = ray_environment(), free_ports(1)
    with ray_node(env, "--head", f"--port={port}", "--num-cpus=4"):
        yield f"127.0.0.1:{port}", env


def count_draining(rows):
    taking_work = {r["stage"] for r in rows if r["breaker"] == "closed" and not r["draining"]}
    assert taking_work == {"router", "lm", "decoder"}, "it drains before its successor is known"
    return sum(row["draining"] for row in rows)


def test_a_redeploy_on_a_running_ray_replaces_every_replica_and_breaks_no_call(ray):
    address, env = ray
    settings = [NO_LIMIT, "--set=failover.ping_timeout_ms=60000"]  # No replica freezes here.
    with Cluster("--ray-address", address, *settings, env=env) as cluster:
        old = {row["pid"] for row in cluster.replicas()}
        ports = [
            f"--{n}-port={a.split(':')[-1]}"
            for n, a in (("grpc", cluster.address), ("http", cluster.url))
        ]
        command = [FIRSTWORD, "deploy", f"--ray-address={address}", *settings, *ports]
        with Client(cluster.address) as client, Crowd(cluster.address, 3, ["Yes."]) as crowd:
            speech = client.stream()
            speech.send("This is begun on the old replicas, ")
            next(iter(speech))
            with subprocess.Popen(command, env=os.environ | env) as deploying:
                wait_for(lambda: count_draining(cluster.replicas()) == 2, 200)
                wait_for(lambda: {row["pid"] for row in cluster.replicas("router")} - old, 200)
                speech.send("and it ends on the new.")
                speech.finalize()
                speech.read()
                assert deploying.wait(100) == 0
            wait_for(lambda: not {row["pid"] for row in cluster.replicas()} & old)
        assert speech.done.audio_ms > 2500
        assert len(crowd.admitted) > 10 and not crowd.refused
        assert not any(hearing.error for hearing in crowd.admitted)
        assert set(crowd.errors) <= {"CANCELLED"}  # gRPC's doing; a client with retries hides it.
        assert cluster.interrupt() == 0
    with pytest.raises(OSError, match="refused"):
        cluster.get("/healthz")
