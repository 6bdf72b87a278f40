"""The real OpenAI, Cartesia, Pipecat and LiveKit packages, and the examples, against a cluster."""

import base64
import functools
import json
import os
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

from serve_app.access.keys import Key, digest, write_keys
from serve_app.config import DEFAULT_MODEL
from serve_app.verify.scoring import word_error_rate
from tests.clients.chat_server import chat_server
from tests.clients.script import PAIR, PRICE, RATE, SENTENCE, Turn, tokens
from tests.support.alignment import align, transcribe
from tests.support.audio import decode
from tests.support.cluster import NO_LIMIT, Cluster, wait_for
from tests.support.reference import ROOT

PYTHON = ROOT / ".venv-clients/bin/python"
SCRIPTS = {
    "openai": "openai_sdk",
    "cartesia": "cartesia_sdk",
    "pipecat": "pipecat_services",
    "livekit": "livekit_plugins",
}
STREAMING = ["cartesia", "pipecat", "livekit"]
KEY = "key-for-any-number-of-streams"
GREETING = "How can I help you this morning?"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    file = tmp_path_factory.mktemp("keys") / "keys.yaml"
    singles = [Key(name=name, sha256=digest(f"single-{name}"), max_streams=1) for name in SCRIPTS]
    write_keys(file, [Key(name="app", sha256=digest(KEY)), *singles])
    # No noise: these clients send no seed, and the recogniser mishears an occasional take.
    settings = [f"auth.keys_file={file}", "quality.share=0", "styles.neutral.temperature=0"]
    starting = Cluster(NO_LIMIT, *(f"--set={setting}" for setting in settings))
    try:
        transcribe(np.zeros(RATE), RATE)  # The recogniser loads while the cluster starts.
        starting.wait_until_ready()
        yield starting
    finally:
        starting.close()


def run(*command, cwd=ROOT, **variables):
    env = os.environ | {"no_proxy": "127.0.0.1"} | variables
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=120)


@pytest.fixture(scope="module")
def turns(need, cluster, tmp_path_factory):
    """A client's turns by name. Its script runs once, because the imports take seconds."""
    need(PYTHON)
    folder = tmp_path_factory.mktemp("turns")

    @functools.cache
    def record(client):
        module, arguments = f"tests.clients.{SCRIPTS[client]}", [KEY, f"single-{client}"]
        return run(PYTHON, "-m", module, folder / client, cluster.url, *arguments)

    def read(client):
        assert record(client).returncode == 0, record(client).stderr[-6000:]
        return pickle.loads((folder / client).read_bytes())

    return read


def samples(turn):
    return decode(turn.audio, turn.encoding, turn.rate)


def seconds(turn):
    return len(samples(turn)) / turn.rate


def assert_says(turn, text):
    assert not turn.errors
    heard = transcribe(samples(turn), turn.rate)
    # By letters: in so short a text, one misheard word would be a fifth of the words.
    spelled = [[" ".join(re.sub(r"\W", "", words))] for words in (text, heard)]
    assert word_error_rate(*spelled) <= 0.15, heard


def written(turn):
    return [text for text, _ in turn.words]


@pytest.mark.parametrize("form", ["pcm", "mp3", "opus", "aac", "flac", "wav", "sse"])
def test_openai_hears_each_format(turns, form):
    assert_says(turns("openai")[form], SENTENCE)


def test_openai_events_end_with_the_usage(turns):
    facts = turns("openai")["sse"].facts
    assert facts["types"] == {"speech.audio.delta"}
    assert facts["last"]["type"] == "speech.audio.done"
    assert facts["last"]["usage"]["input_tokens"] == len(SENTENCE)


def test_openai_lists_models_and_gets_no_substitute_voice(turns):
    assert turns("openai")["models"].facts["ids"] == [DEFAULT_MODEL]
    (error,) = turns("openai")["unknown voice"].errors
    assert error.startswith("NotFoundError") and "nobody" in error


@pytest.mark.parametrize(
    ("client", "name"),
    [
        ("cartesia", "bytes"),
        ("cartesia", "mulaw"),
        ("pipecat", "tokens"),
        ("pipecat", "openai"),
        ("livekit", "bytes"),
        ("livekit", "openai"),
    ],
)
def test_the_words_are_heard(turns, client, name):
    assert_says(turns(client)[name], SENTENCE)


@pytest.mark.parametrize("client", STREAMING)
def test_sentences_are_kept_apart_and_their_words_timed(turns, client):
    turn, text = turns(client)["pair"], " ".join(PAIR)
    assert_says(turn, text)
    assert written(turn) == text.split()
    starts = np.array([start for _, start in turn.words])
    offsets = starts - align(samples(turn), turn.rate, text.split())[:, 0] / 1000
    if client == "pipecat":  # Its times are on the pipeline's clock.
        offsets -= np.median(offsets)
    assert np.abs(offsets).max() < 0.2


@pytest.mark.parametrize("client", STREAMING)
def test_words_are_recorded_as_they_were_written(turns, client):
    turn = turns(client)["price"]
    assert written(turn) == PRICE.split()
    assert_says(turn, "It costs five dollars today.")


@pytest.mark.parametrize("client", SCRIPTS)
def test_a_new_turn_follows_an_interruption(turns, cluster, client):
    cut, after = turns(client)["interrupted"], turns(client)["after interruption"]
    assert cut.audio and not cut.errors
    assert_says(after, SENTENCE)  # With nothing of the old turn in it.
    if client in STREAMING:
        assert written(after) == SENTENCE.split()
    wait_for(lambda: not any(row["streams"] for row in cluster.replicas()), timeout_s=3)


def test_pipecat_keeps_its_socket_through_overload_and_interruption(turns):
    assert turns("pipecat")["after interruption"].facts["sockets"] == 1


@pytest.mark.parametrize(
    ("client", "name"), [*((client, "emoji") for client in SCRIPTS), ("livekit", "openai emoji")]
)
def test_a_turn_of_emoji_is_a_short_silence(turns, client, name):
    turn = turns(client)[name]
    assert not turn.errors
    assert 0 < seconds(turn) < 0.5 and np.abs(samples(turn)).max() < 1e-3


@pytest.mark.parametrize(
    ("client", "name", "form"),
    [
        ("openai", "overload", "RateLimitError"),
        ("openai", "wrong key", "AuthenticationError"),
        ("cartesia", "overload", "429: "),
        ("cartesia", "wrong key", "InvalidStatus.*401"),
        ("cartesia", "bytes overload", "RateLimitError"),
        ("cartesia", "bytes wrong key", "AuthenticationError"),
        ("pipecat", "overload", "'status_code': 429"),
        ("pipecat", "wrong key", "HTTP 401"),
        ("pipecat", "openai wrong key", "401 - the key is not valid"),
        ("livekit", "overload", "APIError.*'status_code': 429"),
        ("livekit", "wrong key", "APIStatusError.*401"),
        ("livekit", "openai overload", "APIStatusError.*429"),
        ("livekit", "openai wrong key", "APIStatusError.*401"),
    ],
)
def test_a_refusal_comes_in_the_form_that_the_client_knows(turns, client, name, form):
    turn = turns(client)[name]
    assert not turn.audio
    assert re.search(form, turn.errors[0]), turn.errors


@pytest.mark.parametrize("client", SCRIPTS)
def test_the_client_speaks_again_after_overload(turns, client):
    turn = turns(client)["after overload"]
    assert not turn.errors and seconds(turn) > 1


@pytest.fixture
def example(cluster, tmp_path):
    def run_example(name, *arguments, python=None, **variables):
        where = {"FIRSTWORD_URL": cluster.url, "FIRSTWORD_ADDRESS": cluster.address}
        command = [*filter(None, [python]), ROOT / "examples" / name, *arguments]
        process = run(*command, cwd=tmp_path, FIRSTWORD_API_KEY=KEY, **where | variables)
        assert process.returncode == 0, process.stderr[-4000:]
        return process.stdout

    return run_example


def test_the_llm_example_speaks_before_the_answer_is_whole(example, tmp_path):
    file, first, rest = tmp_path / "llm.wav", f"{SENTENCE} We", " went home."

    def answer(prompt):
        yield from tokens(prompt)
        wait_for(lambda: file.stat().st_size > RATE)  # Half a second of audio.
        yield from tokens(rest)

    with chat_server(answer) as url:
        printed = example("llm_stream.py", first, python=sys.executable, LLM_URL=url)
    assert printed.strip() == first + rest
    assert_says(Turn(file.read_bytes(), "wav"), first + rest)


def test_the_pipecat_example(need, example, tmp_path):
    need(PYTHON)
    assert example("pipecat_pipeline.py", python=PYTHON).split() == GREETING.split()
    assert_says(Turn((tmp_path / "pipecat.wav").read_bytes(), "wav"), GREETING)


def test_the_livekit_example(need, example, tmp_path):
    need(PYTHON)
    example("livekit_agent.py", python=PYTHON)
    assert_says(Turn((tmp_path / "livekit.wav").read_bytes(), "wav"), GREETING)


def test_the_curl_example(need, example, tmp_path):
    need("curl")
    example("curl.sh")
    assert_says(Turn((tmp_path / "curl.wav").read_bytes(), "wav"), GREETING)


def test_the_grpcurl_example(need, example):
    need("grpcurl")
    printed = re.findall(r"(?ms)^{.*?^}", example("grpcurl.sh"))
    events = [json.loads(message)["event"] for message in printed]
    audio = b"".join(base64.b64decode(event.get("audio", {}).get("data", "")) for event in events)
    words = [word["text"] for event in events for word in event.get("words", {}).get("words", [])]
    assert words == GREETING.split()
    assert_says(Turn(audio), GREETING)
