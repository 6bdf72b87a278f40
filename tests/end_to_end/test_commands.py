"""Commands that start their own cluster, or fail before they would."""

import re
import shutil
import signal
import subprocess

import pytest

from tests.support import downloads
from tests.support.cluster import FIRSTWORD, ON_TORCH, Cluster, firstword, wait_for
from tests.support.ports import free_ports

VOICE = "en_US-ljspeech-medium"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["say", "", "-o", "x.wav"], "empty"),
        (["say", "?!", "-o", "x.wav"], "no letter or digit"),
        (["say", "-o", "x.wav"], "give one of"),
        (["say", "Hi", "-o", "no/x.wav"], "cannot write no/x.wav"),
        (["say", "--file", "none.txt", "-o", "x.wav"], "No such file"),
        (["say", "--file", "latin1.txt", "-o", "x.wav"], "latin1.txt is not UTF-8"),
        (["serve", "--set", "lm.replicas=2"], "unknown setting lm.replicas"),
        (["serve", "--config", "none.yaml"], "cannot read none.yaml"),
        (["serve", "--grpc-port", "70000"], "grpc_port"),
        (["serve", "--set", "auth.keys_file=none.yaml"], "none.yaml: No such file"),
        (["serve", "--set", "tls.key_file=key.pem"], "go together"),
        (["serve", "--set", "tls={cert_file: latin1.txt, key_file: latin1.txt}"], "not a PEM"),
        (["serve", "--set", "fallback.phrases=none"], "phrases.json is missing"),
        (["pull", "none.onnx"], "none.onnx is missing"),
        (["status", "--url", f"http://127.0.0.1:{free_ports(1)[0]}"], "Connection refused"),
    ],
)
def test_bad_input_gets_one_line_with_the_cause(tmp_path, arguments, cause):
    (tmp_path / "latin1.txt").write_bytes("Café noir".encode("latin-1"))
    result = firstword(*arguments, cwd=tmp_path)
    assert result.returncode != 0
    assert re.fullmatch(f"firstword: .*{cause}.*\n", result.stderr)


def test_no_room_in_the_temporary_folder_gets_one_line():
    command = ["sh", "-c", 'ulimit -f 0 && PYTHONDONTWRITEBYTECODE=1 exec "$0" serve', FIRSTWORD]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr == "firstword: cannot write in the temporary folder /tmp: File too large\n"


def test_pull():
    assert firstword("pull", VOICE).stdout == f"{VOICE} is at {downloads.piper_voice()}\n"


def test_verify_passes_a_real_voice():
    result = firstword("verify", VOICE, "--sentences", 2, "--whisper", downloads.whisper())
    assert result.returncode == 0, result.stdout + result.stderr
    rows = [line.split()[0] for line in result.stdout.splitlines()]
    assert rows == ["TEXT", "whole", "streamed", "paused", "Verdict:"]
    assert "Verdict: PASS" in result.stdout


def test_a_replica_that_cannot_load_its_model_gives_one_line(checkpoints, tmp_path):
    folder = shutil.copytree(checkpoints / "endless", tmp_path / "model")
    shutil.copy(folder / "model.safetensors", folder / "speech_tokenizer")
    result = firstword("say", "Hi", "--model", folder, ON_TORCH, "-o", tmp_path / "x.wav")
    assert result.returncode == 1
    assert re.fullmatch(
        "firstword: .*model.safetensors is damaged: it has no tensor .*\n", result.stderr
    )


@pytest.mark.parametrize(("num_processes", "number"), [(3, signal.SIGINT), (10, signal.SIGTERM)])
def test_a_signal_during_start_up_leaves_no_process_behind(num_processes, number):
    cluster = Cluster()
    try:
        wait_for(lambda: len(cluster.processes()) >= num_processes, 90)
        cluster.process.send_signal(number)
        cluster.process.wait(90)
        assert cluster.processes() == []
        assert "Traceback" not in cluster.log
    finally:
        cluster.close()


def test_when_its_raylet_dies_it_says_so_and_leaves_nothing_behind():
    with Cluster() as cluster:
        folder = cluster.scratch_folder()
        (raylet,) = [process for process in cluster.processes() if process.name() == "raylet"]
        raylet.kill()
        assert cluster.process.wait(90) == 1
        assert re.search(r"^firstword: .*raylet process died \(Killed\)\n\Z", cluster.log, re.M)
        assert cluster.processes() == [] and not folder.exists()
