"""Audio per CPU second in the two stages' processes, against the peers.

All of a process counts: gRPC, Python, telemetry and Ray's threads. One caller asks for a round of
sentences back to back, and then the peers speak them, so that a busy machine slows all alike.
"""

import time
from collections import Counter, defaultdict

import psutil

from firstword import Client
from load_tests.generator import listen
from load_tests.piper_peers import ONE_THREAD, Speaker, Spoken, peers, speed
from load_tests.piper_sentences import LONG, SHORT
from tests.support.cluster import Cluster
from tests.support.downloads import piper_voice

_STAGES = ("lm", "decoder")
_TAIL_S = 0.05  # For what the stages do after the last packet.


def cpu_by_stage(replicas: list[dict[str, str]]) -> Counter[str]:
    return Counter({row["stage"]: _cpu_s(psutil.Process(int(row["pid"]))) for row in replicas})


def _cpu_s(replica: psutil.Process) -> float:
    """With espeak's workers."""
    return sum(sum(p.cpu_times()[:4]) for p in (replica, *replica.children(recursive=True)))


def compare(
    cluster: Cluster, speakers: dict[str, Speaker], texts: tuple[str, ...], rounds: int
) -> None:
    replicas, spent, audio_s = cluster.replicas(), Counter[str](), 0.0
    theirs: dict[str, list[Spoken]] = defaultdict(list)
    with Client(cluster.address) as client:
        listen(client, texts[0])
        for number in range(rounds):
            before = cpu_by_stage(replicas)
            audio_s += sum(listen(client, text, seed=number).audio_s for text in texts)
            time.sleep(_TAIL_S)
            spent += cpu_by_stage(replicas) - before
            for name, speak in speakers.items():
                theirs[name] += map(speak, texts)
    speeds = {name: speed(spoken) for name, spoken in theirs.items()}
    speeds["Firstword's two stages"] = audio_s / sum(spent[stage] for stage in _STAGES)
    speeds["with its router"] = audio_s / spent.total()
    print(f"{len(texts[0].split())} words: audio s per CPU s, and the ratio to {ONE_THREAD}")
    for name, value in speeds.items():
        print(f"  {name:26}{value:6.2f} {value / speeds[ONE_THREAD]:6.2f}")
    costs = (f"{stage} {1000 * cpu_s / audio_s:.1f} ms" for stage, cpu_s in spent.items())
    print("  A second of audio takes:", ", ".join(costs))


def main() -> None:
    speakers = peers(piper_voice())
    with Cluster() as cluster:
        print("On", cluster.replicas("decoder")[0]["runs_on"], end=". ")
        print("The target for 15 words is 1.5, and the aim 2.")
        compare(cluster, speakers, SHORT, rounds=6)
        compare(cluster, speakers, LONG, rounds=2)


if __name__ == "__main__":
    main()
