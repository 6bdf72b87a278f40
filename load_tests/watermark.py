"""The watermark's cost against its makers' code, and how often their detector finds it.

python -m load_tests.watermark
"""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from statistics import median

import numpy as np
import torch

from serve_app.audio.chain import AudioChain
from serve_app.audio.pcm import Samples
from serve_app.audio.watermark.detector import Detector
from serve_app.audio.watermark.marker import Marker
from serve_app.text.chunks import Chunk
from serve_app.verify.sentences import SENTENCES
from tests.support import piper
from tests.support.audio import decode
from tests.support.downloads import piper_voice
from tests.support.perth import makers_score, makers_watermarker

RATE = 22_050
FORMATS = [("pcm_s16le", RATE), ("mp3", RATE), ("ogg_opus", 24_000), ("mulaw", 8000)]


def packets(samples: Samples, sizes_ms: Iterable[int] = (120, 240)) -> Iterator[Samples]:
    """Growing as the router's do."""
    ends = np.cumsum([*sizes_ms, *[500] * 60]) * RATE // 1000
    return (packet for packet in np.split(samples, ends) if len(packet))


def received(samples: Samples, encoding: str, rate: int, marker: Marker | None) -> Samples:
    chain = AudioChain(encoding, RATE, rate, last_steps=[marker.step(rate)] if marker else [])
    data = b"".join(map(chain.push, packets(samples))) + chain.drain(is_end=True)
    return decode(data, encoding, rate)


def cpu_ms(job: Callable[[], object]) -> float:
    started = time.thread_time()
    job()
    return 1000 * (time.thread_time() - started)


def main() -> None:
    torch.set_num_threads(1)
    engines, marker, detector = piper.load(piper_voice()), Marker(), Detector()
    clips = [piper.speak(engines, [Chunk(text, ends_sentence=True)]) for text in SENTENCES]
    seconds, theirs = sum(map(len, clips)) / RATE, makers_watermarker().apply_watermark
    times: dict[str, list[float]] = {}
    for clip in clips:  # In turn, so that neither finds its weights in the cache.
        for name, mark in (
            ("ours", marker.step(RATE).push),
            ("theirs", partial(theirs, sample_rate=RATE)),
        ):
            spent = [cpu_ms(partial(mark, p)) for p in packets(clip) if len(p) > RATE // 10]
            times.setdefault(f"{name} first", []).append(spent[0])
            times.setdefault(name, []).append(sum(spent))
    for name in ("ours", "theirs"):
        first, rate = median(times[f"{name} first"]), sum(times[name]) / seconds
        print(f"{name}: first packet {first:.1f} ms; {rate:.1f} ms of CPU a second of audio")
    for (encoding, rate), own in itertools.product(FORMATS, (marker, None)):
        heard = [received(clip, encoding, rate, own) for clip in clips]
        scores = np.array([(makers_score(x, rate), detector.score(x, rate)) for x in heard])
        pieces = [x[at : at + rate] for x in heard for at in range(0, len(x) - rate, rate // 2)]
        in_pieces = sum(detector.score(piece, rate) > 0.5 for piece in pieces)
        print(
            f"{encoding} at {rate}, {'marked' if own else 'unmarked'}: found in "
            f"{(scores > 0.5).sum(0).tolist()} of {len(clips)} by [makers, ours], scores "
            f"{scores.min():.2f} to {scores.max():.2f}; ours in {in_pieces} of {len(pieces)} "
            "one-second pieces"
        )


if __name__ == "__main__":
    main()
