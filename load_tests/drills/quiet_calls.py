"""Calls that are open and say nothing, and calls whose text then comes in the same instant."""

import contextlib
import json
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from firstword import Client
from load_tests.generator import listen, summarize
from serve_app.verify.sentences import SENTENCES
from tests.support.cluster import Cluster

_NUM_QUIET, _NUM_REAL, _NUM_EARLY = 40, 5, 60


def beside(address: str, first_text: str, settle_s: float) -> dict[str, Any]:
    """Real requests beside calls that send `first_text`, then spaces, and never read."""
    with Client(address, max_retries=0) as client, contextlib.ExitStack() as calls:
        quiet = [calls.enter_context(client.stream()) for _ in range(_NUM_QUIET)]
        is_over = threading.Event()

        def trickle() -> None:
            text = first_text
            while not is_over.wait(0.3):
                for speech in quiet:
                    speech.send(text)
                text = " "

        threading.Thread(target=trickle).start()
        calls.callback(is_over.set)
        time.sleep(settle_s)
        return summarize([listen(client, text) for text in SENTENCES[:_NUM_REAL]])


def text_at_once(address: str, max_retries: int) -> dict[str, Any]:
    go = threading.Event()

    def later(text: str) -> Iterator[str]:
        go.wait()
        yield text

    with Client(address, max_retries=max_retries) as client, ThreadPoolExecutor(_NUM_EARLY) as pool:
        calls = []
        for number in range(_NUM_EARLY):
            calls.append(pool.submit(listen, client, later(SENTENCES[number % len(SENTENCES)])))
            time.sleep(0.02)
        go.set()
        result = summarize([call.result() for call in calls])
    return {"refused": len(result["errors"]), "with_underrun": result["with_underrun"]}


def main() -> None:
    with Cluster() as cluster:
        for name, drill in {
            "Beside spaces": lambda: beside(cluster.address, " ", 2),
            "Beside long unread texts": lambda: beside(cluster.address, " ".join(SENTENCES), 20),
            "Text at once": lambda: text_at_once(cluster.address, max_retries=0),
            "The same, with retries": lambda: text_at_once(cluster.address, max_retries=5),
        }.items():
            print(f"{name}: {json.dumps(drill())}", flush=True)
            cluster.wait_until_idle()


if __name__ == "__main__":
    main()
