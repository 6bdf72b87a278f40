"""The default voice through `firstword serve`, with two routers and two decoders."""

import json
import re
import subprocess
import wave
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from piper import PiperVoice

from firstword import Client
from load_tests.generator import run_load, summarize
from serve_app.models.piper.native import library
from serve_app.verify.recording import record, word_by_word
from serve_app.verify.scoring import word_error_rate
from serve_app.verify.sentences import SENTENCES
from serve_app.verify.whisper import Whisper
from tests.support import downloads
from tests.support.cluster import FIRSTWORD, NO_LIMIT, Cluster, firstword, wait_for
from tests.support.engines import snr_db
from tests.support.reference import ROOT


@pytest.fixture(scope="module")
def cluster():
    settings = ["router.replicas=2", "decoder.min_replicas=2", "text.idle_ms=60000"]
    with Cluster(NO_LIMIT, *(f"--set={setting}" for setting in settings)) as running:
        yield running


@pytest.fixture
def client(cluster):
    with Client(cluster.address) as connected:
        yield connected


def test_probes_health_and_reflection(cluster):
    assert (cluster.get("/healthz"), cluster.get("/readyz")) == (b"ok\n", b"ready\n")
    with grpc.insecure_channel(cluster.address) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        database = ProtoReflectionDescriptorDatabase(channel)
        assert "firstword.v1.SpeechService" in database.get_services()
        assert database.FindFileContainingSymbol("firstword.v1.Options").package == "firstword.v1"
    assert answer.status == health_pb2.HealthCheckResponse.SERVING


def test_status_lists_each_replica_with_its_own_process(cluster):
    wait_for(lambda: all(len(cluster.replicas()) == 5 for _ in range(10)))
    replicas = json.loads(firstword("status", "--url", cluster.url, "--json").stdout)["replicas"]
    assert [r["stage"] for r in replicas] == ["router", "router", "lm", "decoder", "decoder"]
    assert len({r["pid"] for r in replicas} & {p.pid for p in cluster.processes()}) == 5
    assert {r["breaker"] for r in replicas} == {"closed"}
    best = library.available()[0] if library.built() else library.ONNX_RUNTIME
    assert [r["runs_on"] for r in replicas[2:]] == [best] * 3
    *rows, room = firstword("status", "--url", cluster.url).stdout.splitlines()
    assert len(rows) == 6 and "more listener" in room


def test_replicas_keep_the_priority_that_the_cluster_was_started_with(cluster):
    priorities = {psutil.Process(replica["pid"]).nice() for replica in cluster.replicas()}
    assert priorities == {psutil.Process().nice()}


def test_word_by_word_is_as_intelligible_as_piper_tts_on_whole_sentences(client):
    def stream(seed):
        return record(client, SENTENCES[seed], word_by_word(SENTENCES[seed]), seed).samples

    with ThreadPoolExecutor(4) as pool:
        ours = list(pool.map(stream, range(len(SENTENCES))))
    voice, whisper = PiperVoice.load(downloads.piper_voice()), Whisper(str(downloads.whisper()))
    theirs = [next(iter(voice.synthesize(text))).audio_float_array for text in SENTENCES]

    def rate(clips):
        # Seven at a time, since Whisper takes as long over one sentence as over 30 seconds.
        groups = [slice(start, start + 7) for start in range(0, len(SENTENCES), 7)]
        padded = [np.pad(clip, 5000) for clip in clips]
        heard = [whisper.transcribe(np.concatenate(padded[group]), 22_050) for group in groups]
        return word_error_rate([" ".join(SENTENCES[group]) for group in groups], heard)

    our_rate, their_rate = rate(ours), rate(theirs)
    print(f"word error rate: Firstword {our_rate:.2%}, piper-tts {their_rate:.2%}")
    assert their_rate < 0.05
    assert our_rate <= their_rate + 0.02


def test_audio_comes_before_the_sentence_ends_and_equals_that_of_whole_text(client):
    text = f"{SENTENCES[0]} {SENTENCES[1]}"
    with client.stream(seed=3, encoding="pcm_f32le") as speech:
        speech.send(text[:30])
        first = next(iter(speech))
        for char in text[30:]:
            speech.send(char)
        speech.finalize()
        streamed = np.frombuffer(first + speech.read(), "<f4")
    assert snr_db(streamed, record(client, text, text, seed=3).samples) > 60
    assert all(value > 0 for _, value in speech.done.first_packet.ListFields())


def test_streams_spread_over_the_decoders_and_cancels_free_them(cluster, client):
    cluster.wait_until_idle()
    streams = []

    def counts():
        return [row["streams"] for row in cluster.replicas("decoder")]

    # Two are enough, unless a busy machine makes one decoder's heartbeats late.
    while not all(counts()):
        assert len(streams) < 12
        streams.append(speech := client.stream())
        speech.send("These streams stay open until they ")
        next(iter(speech))
        wait_for(lambda: sum(counts()) == len(streams))
    assert cluster.replicas("lm")[0]["rtf"] > 0
    for speech in streams:
        speech.cancel()
    cluster.wait_until_idle()


def test_the_load_generator_hears_every_utterance(client):
    summary = summarize(run_load(client, listeners=2, turns=1, words_per_s=20))
    assert (summary["utterances"], summary["errors"]) == (2, [])


def test_say_reads_an_argument_a_file_and_a_pipe_alike(cluster, tmp_path):
    text = "Café au lait,\r\nplease."
    (tmp_path / "in.txt").write_bytes(text.encode("utf-16"))
    heard = []
    for source in ([text], ["--file", tmp_path / "in.txt"], ["-"]):
        options = ["--server", cluster.address, "--seed", 1, "-o", tmp_path / "out.wav"]
        result = firstword("say", *source, *options, input=text)
        assert "First packet after" in result.stdout, result.stderr
        with wave.open(str(tmp_path / "out.wav")) as wav:
            assert wav.getparams()[:3] == (1, 2, 22_050)
            heard.append(np.frombuffer(wav.readframes(-1), "<i2").astype(float))
    assert len(heard[0]) > 20_000
    assert min(snr_db(other, heard[0]) for other in heard[1:]) > 60


def test_say_reports_a_refusal_in_one_line_while_its_input_is_still_open(cluster, tmp_path):
    command = [FIRSTWORD, "say", "-", f"--server={cluster.address}", "--voice=nobody", "-ox.wav"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stderr=pipe, cwd=tmp_path, text=True) as process:
        assert process.wait(30) == 1
        assert process.stderr.read() == (
            "firstword: NOT_FOUND: unknown voice 'nobody'; nearest: en_US-ljspeech-medium\n"
        )
    assert not (tmp_path / "x.wav").exists()


def test_the_readmes_examples_run(cluster, capsys):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example.replace("127.0.0.1:50051", cluster.address), {})
        assert "bytes" in capsys.readouterr().out


def test_voices(cluster):
    served = firstword("voices", "--server", cluster.address).stdout
    assert served.split()[3:] == ["en_US-ljspeech-medium", "en_US-ljspeech-medium", "en-US"]
    assert firstword("voices", "--model", "en_US-ljspeech-medium").stdout == served


def test_a_second_cluster_does_not_share_the_ports(cluster):
    result = firstword("serve", "--grpc-port", cluster.address.split(":")[1], timeout=60)
    assert (result.returncode, "Address already in use" in result.stderr) == (1, True)


def test_an_utterance_waits_for_the_only_replica_to_be_replaced(cluster, client):
    (old,) = cluster.replicas("lm")
    with client.stream() as speech:
        speech.send("The swordfish stream is open when it ")
        next(iter(speech))
        psutil.Process(old["pid"]).kill()
        speech.send("dies.")
        speech.finalize()
        assert speech.read() and speech.done.failovers == 1
    cluster.wait_until_replaced(old, count=1)
    assert "swordfish" not in cluster.log


def test_ctrl_c_leaves_no_process_behind(cluster):
    assert len(cluster.processes()) > 8
    assert cluster.interrupt() == 0
    assert cluster.processes() == []
