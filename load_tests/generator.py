"""The load generator: listeners that measure, at the client, what a person would hear.

python -m load_tests.generator --port 50051 --listeners 8 --words-per-s 15
"""

import argparse
import json
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from firstword import Client, FirstwordError
from firstword.v1 import speech_pb2 as pb
from serve_app.bench.hearing import Hearing
from serve_app.verify.recording import leading_silence_s, word_by_word
from serve_app.verify.sentences import SENTENCES

_CALL_TIMEOUT_S = 300


def listen(
    client: Client,
    text: str | Iterable[str],
    on_first_packet: Callable[[], object] | None = None,
    keeps_samples: bool = False,
    **options: Any,
) -> Hearing:
    hearing, audio = Hearing(time.perf_counter()), []
    try:
        with client.speak(text, timeout_s=_CALL_TIMEOUT_S, **options) as speech:
            for event in speech.events():
                hearing.was_admitted = True
                if data := event.audio.data:
                    arrival = time.perf_counter() - hearing.started_at
                    hearing.packets.append((arrival, event.audio.duration_ms / 1000))
                    audio.append(data)
                    if on_first_packet and len(audio) == 1:
                        threading.Thread(target=on_first_packet).start()
    except FirstwordError as error:
        hearing.error = error.code.name
    hearing.elapsed_s = time.perf_counter() - hearing.started_at
    if speech.started and speech.done:
        is_float = speech.started.encoding == pb.ENCODING_PCM_F32LE
        samples = np.frombuffer(b"".join(audio), "<f4" if is_float else "<i2")
        samples = samples / np.float32(1 if is_float else 32768)
        hearing.leading_silence_s = leading_silence_s(samples, speech.started.sample_rate)
        hearing.failovers = speech.done.failovers
        if keeps_samples:
            hearing.samples = samples
    return hearing


def listen_together(
    client: Client, texts: Sequence[str | Iterable[str]], **options: Any
) -> list[Hearing]:
    with ThreadPoolExecutor(len(texts)) as pool:
        return list(pool.map(lambda text: listen(client, text, **options), texts))


def run_load(
    client: Client, listeners: int, turns: int, words_per_s: float | None
) -> list[Hearing]:
    """Each listener hears an utterance out, in real time, before it asks for the next."""

    def converse(listener: int) -> list[Hearing]:
        time.sleep(np.random.default_rng(listener).uniform(0, 3))
        hearings = []
        for turn in range(turns):
            seed = listener * turns + turn
            text = SENTENCES[seed % len(SENTENCES)]
            feed = word_by_word(text, interval_s=1 / words_per_s) if words_per_s else text
            started = time.perf_counter()
            hearings.append(listen(client, feed, seed=seed))
            time.sleep(max(0, started + hearings[-1].audio_s - time.perf_counter()))
        return hearings

    with ThreadPoolExecutor(listeners) as pool:
        return [hearing for batch in pool.map(converse, range(listeners)) for hearing in batch]


def summarize(hearings: Sequence[Hearing]) -> dict[str, Any]:
    heard = [hearing for hearing in hearings if hearing.packets and not hearing.error]
    first_ms = [1000 * hearing.first_audio_s for hearing in heard]
    gaps = [gap for hearing in heard for gap in hearing.gaps_s]
    return {
        "utterances": len(hearings),
        "errors": [hearing.error for hearing in hearings if hearing.error],
        "first_audio_ms": {
            f"p{rank}": round(float(np.percentile(first_ms, rank)), 1)
            for rank in (50, 90, 99)
            if first_ms
        },
        "with_underrun": sum(bool(hearing.gaps_s) for hearing in heard),
        "longest_gap_ms": round(1000 * max(gaps, default=0), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Loads the cluster on this machine's loopback.")
    parser.add_argument("--port", type=int, default=50051)
    parser.add_argument("--listeners", type=int, default=8)
    parser.add_argument("--turns", type=int, default=5, help="utterances for each listener")
    parser.add_argument("--words-per-s", type=float, help="stream the text; default: send it whole")
    args = parser.parse_args()
    with Client(f"127.0.0.1:{args.port}", max_retries=0) as client:
        hearings = run_load(client, args.listeners, args.turns, args.words_per_s)
    print(json.dumps(summarize(hearings), indent=2))


if __name__ == "__main__":
    main()
