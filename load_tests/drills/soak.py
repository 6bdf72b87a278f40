"""Many utterances, a third of them cancelled or dropped; then a text ten times the usual size."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from firstword import Client, FirstwordError
from serve_app.verify.sentences import SENTENCES
from tests.support.cluster import Cluster

_AT_ONCE = 4
_REPORTS = 10  # The first is the warm-up.
_USUAL_TEXT = " ".join(SENTENCES[:5])


def memory_mb(cluster: Cluster) -> dict[str, float]:
    processes = {row["stage"]: psutil.Process(row["pid"]) for row in cluster.replicas()}
    return {stage: round(own.memory_info().rss / 2**20, 1) for stage, own in processes.items()}


def speak_many(cluster: Cluster, numbers: range) -> int:
    """Returns how many failed."""

    def speak(number: int) -> bool:
        words = SENTENCES[number % len(SENTENCES)].split()
        try:
            if number % 3:
                return not shared.speak(" ".join(words[: 1 + number % 4]), seed=number).read()
            with Client(cluster.address) as own:
                speech = (shared if number % 2 else own).stream(seed=number)
                speech.send(" ".join(words))
                next(iter(speech))
                if number % 2:
                    speech.cancel()  # Otherwise its connection closes under it.
        except FirstwordError:
            return True
        return False

    with Client(cluster.address) as shared, ThreadPoolExecutor(_AT_ONCE) as pool:
        return sum(pool.map(speak, numbers))


def time_text(cluster: Cluster, text: str) -> tuple[float, float]:
    """Seconds, and the replicas' highest total memory."""
    peak_mb, started = 0.0, time.perf_counter()
    processes = [psutil.Process(row["pid"]) for row in cluster.replicas()]
    with Client(cluster.address) as client:
        for _ in client.speak(text, seed=1):
            peak_mb = max(peak_mb, sum(own.memory_info().rss for own in processes) / 2**20)
    return time.perf_counter() - started, peak_mb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utterances", type=int, default=10_000)
    size = parser.parse_args().utterances // _REPORTS
    with Cluster() as cluster:
        reports, num_failed = [], 0
        for start in range(0, size * _REPORTS, size):
            num_failed += speak_many(cluster, range(start, start + size))
            cluster.wait_until_idle()  # Fails if any stream or seat is left.
            reports.append(memory_mb(cluster))
            print(f"After {start + size}: {reports[-1]} MB, {num_failed} failed", flush=True)
        for stage, warm_mb in reports[0].items():
            print(f"{stage} grew by at most {max(r[stage] for r in reports) / warm_mb - 1:.1%}")
        time_text(cluster, _USUAL_TEXT)
        usual_s, usual_mb = time_text(cluster, _USUAL_TEXT)
        long_s, long_mb = time_text(cluster, " ".join([_USUAL_TEXT] * 10))
        print(
            f"Ten times {len(_USUAL_TEXT)} characters: {long_s / usual_s:.1f} times as long "
            f"({long_s:.1f} s), in {long_mb / usual_mb:.3f} times the memory"
        )


if __name__ == "__main__":
    main()
