"""First audio for 15-word sentences: the whole cluster against piper-tts in process, in turns."""

import os
import statistics
import time

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from piper import PiperVoice, SynthesisConfig

from firstword import Client
from load_tests.generator import listen, run_load, summarize
from serve_app.verify.recording import leading_silence_s
from tests.support.cluster import Cluster
from tests.support.downloads import piper_voice

SENTENCES = (
    "The morning train was late again, so we walked along the river to the office.",
    "Please keep your ticket with you until you have left the station at the end.",
    "Several of the older houses on this street were built before the bridge was finished.",
    "I can move your appointment to the afternoon if that would be easier for you.",
    "When the rain finally stopped, the children ran outside to look for their lost ball.",
)
ROUNDS = 8
_SETTLE_S = 0.3  # So that neither side's spinning threads are charged to the other.


def time_peer(voice: PiperVoice, text: str) -> float:
    started = time.perf_counter()
    # At the same gain as ours, so that "audible" means the same.
    chunk = next(iter(voice.synthesize(text, SynthesisConfig(normalize_audio=False))))
    elapsed = time.perf_counter() - started
    return elapsed + leading_silence_s(chunk.audio_float_array, chunk.sample_rate)


def main() -> None:
    voice = PiperVoice.load(piper_voice())
    ours, theirs = [], []
    with Cluster() as cluster, Client(cluster.address) as client:
        listen(client, SENTENCES[0])
        time_peer(voice, SENTENCES[0])
        for seed, text in enumerate(SENTENCES * ROUNDS):
            time.sleep(_SETTLE_S)
            ours.append(listen(client, text, seed=seed).first_audio_s)
            time.sleep(_SETTLE_S)
            theirs.append(time_peer(voice, text))
        ours_ms, theirs_ms = (1000 * statistics.median(times) for times in (ours, theirs))
        print(f"First audio, median of {len(ours)}:")
        print(f"  Firstword {ours_ms:.0f} ms, piper-tts {theirs_ms:.0f} ms")
        print(f"  ratio {ours_ms / theirs_ms:.2f} (target: at most 0.5)")
        for listeners in (4, 8):
            print(f"{listeners} listeners:", summarize(run_load(client, listeners, 6, None)))


if __name__ == "__main__":
    main()
