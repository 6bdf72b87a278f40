"""Calls to a cluster's Service, from a client that neither retries nor resumes."""

import contextlib
import re
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from firstword import Client
from tests.pods.cluster import Cluster, fetch

_SENTENCE = "This call goes on while its pod is deleted."
_WORD_S = 0.3  # Below `text.idle_ms`, so that the stages always hold an open segment.


def connect(cluster: Cluster) -> Client:
    return Client(cluster.endpoints("grpc")[0], max_retries=0, resume_s=0)


def count_failovers(cluster: Cluster) -> float:
    metrics = fetch(f"http://{cluster.endpoints('http')[0]}/metrics?scope=cluster")
    counts = re.findall(r"^firstword_failovers_total\S* (\S+)$", metrics, re.MULTILINE)
    assert counts
    return sum(map(float, counts))


@contextlib.contextmanager
def open_call(cluster: Cluster) -> Iterator[Future]:
    """Speaks from before the block until after it, and fails unless every word was spoken."""
    is_over, has_begun, sent = threading.Event(), threading.Event(), []

    def write() -> Iterator[str]:
        while not is_over.is_set():
            for word in _SENTENCE.split():
                sent.append(word)
                yield f"{word} "
                is_over.wait(_WORD_S)

    def listen() -> str:
        with connect(cluster) as client, client.speak(write(), word_timings=True) as speech:
            for _ in speech:
                has_begun.set()
            return speech.heard(played_ms=10**9)

    with ThreadPoolExecutor(1) as listener:
        call = listener.submit(listen)
        try:
            cluster.wait_for("the first audio", lambda: has_begun.is_set() or call.done())
            yield call
        finally:
            is_over.set()
        assert call.result().split() == sent
