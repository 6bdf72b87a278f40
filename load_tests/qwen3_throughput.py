"""Qwen3-TTS on the CPU, with mid-size random weights: the whole cluster against qwen-tts."""

import statistics
import tempfile
import time
from pathlib import Path

from firstword import Client
from load_tests.generator import listen, listen_together
from tests.support.cluster import NO_LIMIT, Cluster
from tests.support.reference import checkpoint_job, run_reference

# This checkpoint never stops by itself, so these run to their budget of about 5 seconds.
TEXTS = [f"Hello, {name}." for name in ("Ada", "Ben", "Eva", "Ian", "Joe", "Kim", "Leo", "Mia")]
FRAME_S = 0.08
ROUNDS = 3


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "mid")
        run_reference(checkpoint_job(folder, "mid"))
        with Cluster("--model", folder, NO_LIMIT) as cluster, Client(cluster.address) as client:
            listen_together(client, TEXTS)
            rates = []
            for _ in range(ROUNDS):
                started = time.perf_counter()
                hearings = listen_together(client, TEXTS)
                elapsed = time.perf_counter() - started
                assert not any(hearing.error for hearing in hearings)
                num_frames = [round(hearing.audio_s / FRAME_S) for hearing in hearings]
                rates.append(sum(num_frames) / elapsed)
            first_packets = [listen(client, text).first_packet_s for text in TEXTS]
        # With the cluster stopped, so that the peer has every core.
        timings, (batch_s, batch_frames) = run_reference(
            ("time_speech", {"folder": folder, "texts": TEXTS[:3], "num_frames": num_frames[:3]}),
            ("time_batch", {"folder": folder, "texts": TEXTS, "num_frames": max(num_frames)}),
        )

    our_rate, our_first = statistics.median(rates), statistics.median(first_packets)
    their_rate = batch_frames / batch_s
    their_whole = statistics.median(seconds for seconds, _ in timings)
    length_s = statistics.mean(num_frames) * FRAME_S
    print(f"Random weights, float32, {len(TEXTS)} utterances of {length_s:.1f} s")
    print(f"Frames a second: Firstword {our_rate:.1f}, qwen-tts {their_rate:.1f} in one batch")
    print(f"  ratio {our_rate / their_rate:.2f} (target: at least 3)")
    print(
        f"Firstword's first packet {1000 * our_first:.0f} ms, qwen-tts {1000 * their_whole:.0f} ms"
    )
    print(f"  ratio {our_first / their_whole:.3f} (target: at most 0.1)")


if __name__ == "__main__":
    main()
