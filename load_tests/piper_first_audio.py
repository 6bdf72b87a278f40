"""First audio for 15 and 40 words: the whole cluster against the peers in process, in turns."""

import statistics
import time
from collections import defaultdict

from firstword import Client
from load_tests.generator import listen
from load_tests.piper_peers import Speaker, peers
from load_tests.piper_sentences import LONG, SHORT
from tests.support.cluster import Cluster
from tests.support.downloads import piper_voice

_SETTLE_S = 0.3


def compare(client: Client, speakers: dict[str, Speaker], texts: tuple[str, ...]) -> None:
    ours, theirs = [], defaultdict(list)
    for seed, text in enumerate(texts):
        ours.append(listen(client, text, seed=seed).first_audio_s)
        time.sleep(_SETTLE_S)
        for name, speak in speakers.items():
            theirs[name].append(speak(text).first_audio_s)
    ours_ms = 1000 * statistics.median(ours)
    print(f"First audio for {len(texts[0].split())} words, median of {len(texts)}:")
    print(f"  {'Firstword':26}{ours_ms:6.0f} ms")
    for name, times in theirs.items():
        theirs_ms = 1000 * statistics.median(times)
        print(f"  {name:26}{theirs_ms:6.0f} ms, ratio {ours_ms / theirs_ms:.3f}")


def main() -> None:
    speakers = peers(piper_voice())
    with Cluster() as cluster, Client(cluster.address) as client:
        listen(client, SHORT[0])
        print("On", cluster.replicas("decoder")[0]["runs_on"], end=". ")
        print("The target for 15 words is 0.12 of piper-tts at its best.")
        compare(client, speakers, SHORT * 4)
        compare(client, speakers, LONG * 3)


if __name__ == "__main__":
    main()
