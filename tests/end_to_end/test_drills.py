"""The quick drills on the real cluster. Their timings are measured in load_tests/, not here."""

import json
import os
import signal
import subprocess

import pytest
from websockets.sync.client import connect

from firstword import Client
from load_tests.drills import autoscale, controller, failover, flaky, partition, router_loss, soak
from load_tests.drills.interruption import Witnesses
from load_tests.drills.overload import try_load
from tests.support.cluster import NO_LIMIT, Cluster, wait_for
from tests.support.doors import piece


@pytest.fixture(scope="class")
def cluster():
    with Cluster(
        *failover.WITH_SPARES, router_loss.TWO_ROUTERS, NO_LIMIT, has_hooks=True
    ) as running:
        yield running


class TestWithSpares:
    def test_a_flaky_replica_leaves_and_returns_and_no_utterance_fails(self, cluster):
        result = flaky.run(cluster)
        assert result["failovers"] >= 3 and not result["errors"]

    @pytest.mark.parametrize(
        ("stage", "number"),
        [("lm", signal.SIGKILL), ("decoder", signal.SIGKILL), ("decoder", signal.SIGSTOP)],
    )
    def test_the_same_samples_are_heard_and_the_replica_is_replaced(self, cluster, stage, number):
        with Client(cluster.address) as client:
            outcome = failover.strike(cluster, Witnesses(client), stage, number)
        assert outcome.failovers >= 1 and not outcome.errors
        assert outcome.largest_difference < 1e-3

    def test_the_same_samples_are_heard_when_the_router_is_killed(self, cluster):
        with Client(cluster.address) as client:
            outcome = router_loss.strike(cluster, Witnesses(client))
        assert outcome.failovers >= 1 and not outcome.errors
        assert outcome.largest_difference < 1e-3

    def test_speech_goes_on_without_the_controller(self, cluster):
        result = controller.run(cluster)
        assert result["outcome"].largest_difference < 1e-3
        assert (result["errors"], result["refused"], result["same_replicas"]) == ([], 0, True)

    def test_cancelled_and_dropped_utterances_leave_no_state(self, cluster):
        assert soak.speak_many(cluster, range(60)) == 0
        cluster.wait_until_idle()

    def test_sigterm_lets_an_open_utterance_finish(self, cluster):
        socket = connect(cluster.url.replace("http", "ws") + "/tts/websocket", proxy=None)
        with socket, Client(cluster.address) as client, client.stream() as speech:
            socket.send(json.dumps(piece("a", "So is this one, on a socket, ", more=True)))
            socket.recv()
            speech.send("This is begun before the signal, ")
            next(iter(speech))
            cluster.process.terminate()
            wait_for(lambda: all(row["draining"] for row in cluster.replicas() if row["model"]))
            with pytest.raises(OSError, match="503"):
                cluster.get("/readyz")
            speech.flush()
            speech.send("and it ends after it.")
            speech.finalize()
            speech.read()
            with pytest.raises(subprocess.TimeoutExpired):
                cluster.process.wait(2)
            socket.send(json.dumps(piece("a", "and it ends last.")))
            *_, last = map(json.loads, socket)
        assert (last["type"], last["status_code"], socket.close_code) == ("done", 200, 1001)
        assert speech.done.audio_ms > 2500
        assert cluster.process.wait(60) == 0
        assert cluster.processes() == []


def test_overload_is_refused_and_sigterm_to_every_process_does_not_hang():
    with Cluster("--set=admission.max_rtf=0.3", "--set=stream.drain_s=600") as cluster:
        trial = try_load(cluster, 40, 1, ramp_s=0)
        assert trial.admitted and trial.refusal_ms and not trial.errors
        os.killpg(cluster.process.pid, signal.SIGTERM)
        cluster.process.wait(200)
        assert cluster.processes() == []


def test_decoders_come_and_go_on_their_own_demand():
    with Cluster(*autoscale.SCALING, "--set=autoscaling.target_load=0.5") as cluster:
        result = autoscale.run(cluster)
    assert result["most_decoders"] > result["most_lms"] == result["decoders_at_the_end"] == 1
    assert not result["errors"]


def test_speech_goes_on_when_two_nodes_are_cut_apart(need):
    for program in ("ip", "nsenter", "unshare"):
        need(program)
    veth = [*partition.COMMAND[:3], "ip", "link", "add", "type", "veth"]
    need("unshare", is_usable=subprocess.run(veth).returncode == 0)
    output = subprocess.run(partition.COMMAND, check=True, stdout=subprocess.PIPE).stdout
    result = json.loads(output.splitlines()[-1])
    assert result["cut"]["failovers"] >= 1
    for outcome in result.values():
        assert not outcome["errors"] and outcome["largest_difference"] < 1e-3
