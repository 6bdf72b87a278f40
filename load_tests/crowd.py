"""Listeners who each hear an utterance out, in real time, before they ask for the next."""

import itertools
import random
import threading
import time
from collections.abc import Sequence
from typing import Self

from firstword import Client
from load_tests.generator import Hearing, listen
from serve_app.verify.sentences import SENTENCES

_REFUSALS = ("RESOURCE_EXHAUSTED", "UNAVAILABLE")
_NUM_CONNECTIONS = 4


class Crowd:
    """Runs in the background of a `with` block. A refused listener asks again in about a second."""

    def __init__(
        self, address: str, size: int, texts: Sequence[str] = SENTENCES, ramp_s: float = 3
    ) -> None:
        self._texts, self._ramp_s = texts, ramp_s
        self._clients = [Client(address, max_retries=0) for _ in range(min(size, _NUM_CONNECTIONS))]
        self._threads = [threading.Thread(target=self._converse, args=(n,)) for n in range(size)]
        self._seeds, self._leaving = itertools.count(), threading.Event()
        self.hearings: list[Hearing] = []

    @property
    def refused(self) -> list[Hearing]:
        return [h for h in self.hearings if h.error in _REFUSALS and not h.was_admitted]

    @property
    def admitted(self) -> list[Hearing]:
        return [hearing for hearing in self.hearings if hearing.was_admitted]

    @property
    def errors(self) -> list[str]:
        """Anything but a refusal."""
        refused = set(map(id, self.refused))
        return [h.error for h in self.hearings if h.error and id(h) not in refused]

    def __enter__(self) -> Self:
        for client in self._clients:
            client.voices()  # Connects.
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._leaving.set()
        for thread in self._threads:
            thread.join()
        for client in self._clients:
            client.close()

    def _converse(self, number: int) -> None:
        rng, client = random.Random(number), self._clients[number % _NUM_CONNECTIONS]
        pause_s = rng.uniform(0, self._ramp_s)
        while not self._leaving.wait(pause_s):
            seed = next(self._seeds)
            hearing = listen(client, self._texts[seed % len(self._texts)], seed=seed)
            self.hearings.append(hearing)
            if hearing.packets:
                pause_s = max(0, hearing.heard_out_at - time.perf_counter())
            else:
                pause_s = rng.uniform(1, 1.25)
