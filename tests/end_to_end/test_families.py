"""VibeVoice, CosyVoice and Chatterbox through `firstword serve`, with tiny random weights."""

import numpy as np
import pytest

from firstword import Client
from serve_app.verify.sentences import SENTENCES
from tests.support.cluster import FEW_STREAMS, NO_LIMIT, ON_TORCH, Cluster, firstword
from tests.support.engines import snr_db
from tests.support.families.all import WRITERS

# The two CosyVoices differ only inside their engines, which the conformance suite covers.
MODELS = ("vibevoice", "cosyvoice3", "chatterbox")
SETTINGS = [
    "watermark.enabled=false",  # The mark depends on where packets end.
    "stream.window_s=1",  # So that neither stage has finished when the first audio comes.
    "text.idle_ms=60000",
    "failover={wait_s: 300, stall_s: 300, ping_timeout_ms: 60000}",
]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {name: WRITERS[name](tmp_path_factory.mktemp(name, numbered=False)) for name in MODELS}


@pytest.fixture(scope="module")
def cluster(folders):
    arguments = [f"--model={folder}" for folder in folders.values()]
    arguments += [f"--set={setting}" for setting in SETTINGS]
    with Cluster(*arguments, *FEW_STREAMS, ON_TORCH, NO_LIMIT, has_hooks=True) as running:
        yield running


def speak(cluster, model, interruption=lambda: None):
    """The interruption comes while the model still has text to come."""
    options = {"model": model, "seed": 1, "encoding": "pcm_f32le", "text_arrival": "live"}
    with Client(cluster.address) as client, client.stream(**options) as speech:
        speech.send(f"{SENTENCES[0]} And then ")
        first = next(iter(speech))
        interruption()
        speech.send("a few more words follow it.")
        speech.finalize()
        return np.frombuffer(first + speech.read(), "<f4"), speech.done.failovers


@pytest.mark.parametrize("model", MODELS)
def test_it_speaks_the_same_when_both_stages_fail_in_mid_utterance(cluster, model):
    def fail_both_stages():
        for row in cluster.replicas(model=model):
            (cluster.hooks / f"{row['pid']}.failing_step").touch()

    expected, _ = speak(cluster, model)
    samples, failovers = speak(cluster, model, fail_both_stages)
    assert failovers == 2 and len(expected) > 24_000
    assert snr_db(samples, expected) > 60


def test_the_commands_know_them(cluster, folders):
    listed = firstword("voices", "--server", cluster.address).stdout
    assert all(model in listed for model in MODELS)
    assert firstword("pull", folders["vibevoice"]).stdout.startswith("vibevoice is at ")
