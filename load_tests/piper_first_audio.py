"""First audio for 15 and 40 words: the whole cluster against piper-tts in process, in turns."""

import os
import statistics
import time

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from piper import PiperVoice, SynthesisConfig

from firstword import Client
from load_tests.generator import listen
from load_tests.piper_sentences import LONG, SHORT
from serve_app.verify.recording import leading_silence_s
from tests.support.cluster import Cluster
from tests.support.downloads import piper_voice

_SETTLE_S = 0.3  # So that neither side's spinning threads are charged to the other.


def time_peer(voice: PiperVoice, text: str) -> float:
    started = time.perf_counter()
    # At the same gain as ours, so that "audible" means the same.
    chunk = next(iter(voice.synthesize(text, SynthesisConfig(normalize_audio=False))))
    elapsed = time.perf_counter() - started
    return elapsed + leading_silence_s(chunk.audio_float_array, chunk.sample_rate)


def compare(client: Client, voice: PiperVoice, texts: tuple[str, ...], target: float) -> None:
    ours, theirs = [], []
    for seed, text in enumerate(texts):
        time.sleep(_SETTLE_S)
        ours.append(listen(client, text, seed=seed).first_audio_s)
        time.sleep(_SETTLE_S)
        theirs.append(time_peer(voice, text))
    ours_ms, theirs_ms = (1000 * statistics.median(times) for times in (ours, theirs))
    print(f"First audio for {len(texts[0].split())} words, median of {len(texts)}:")
    print(f"  Firstword {ours_ms:.0f} ms, piper-tts {theirs_ms:.0f} ms")
    print(f"  ratio {ours_ms / theirs_ms:.3f} (target: at most {target})")


def main() -> None:
    voice = PiperVoice.load(piper_voice())
    with Cluster() as cluster, Client(cluster.address) as client:
        listen(client, SHORT[0])
        time_peer(voice, SHORT[0])
        compare(client, voice, SHORT * 4, target=0.2)
        compare(client, voice, LONG * 3, target=0.1)


if __name__ == "__main__":
    main()
