"""Speaks a sentence through a cluster, fed in the ways that clients feed it."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from firstword import Client
from firstword.v1 import speech_pb2 as pb
from serve_app.audio.pcm import Samples
from serve_app.audio.trim import AUDIBLE
from serve_app.config import Settings

_WORD_INTERVAL_S = 0.04  # About an LLM's pace.


@dataclass(frozen=True)
class Recording:
    text: str
    samples: Samples
    sample_rate: int
    first_audio_s: float  # From the first piece of text. Leading silence counts as waiting.
    elapsed_s: float | None  # None if the text's pace, and not the model, set it.
    is_truncated: bool


def word_by_word(
    text: str, pause_s: float = 0, interval_s: float = _WORD_INTERVAL_S
) -> Iterator[str]:
    words = re.findall(r"\s*\S+", text)
    for index, word in enumerate(words):
        yield word
        time.sleep(interval_s + (pause_s if index == len(words) // 2 else 0))


def _with_pause(text: str, index: int, settings: Settings) -> Iterator[str]:
    # A short pause holds a segment open, and a long one closes it: both must sound right.
    return word_by_word(text, settings.text.idle_ms / 1000 * (1.5 if index % 2 else 0.6))


FEEDS: dict[str, Callable[[str, int, Settings], str | Iterable[str]]] = {
    "whole": lambda text, index, settings: text,
    "streamed": lambda text, index, settings: word_by_word(text),
    "paused": _with_pause,
}


def record(
    client: Client,
    text: str,
    feed: str | Iterable[str],
    seed: int,
    voice: str | None = None,
    style: str | None = None,
) -> Recording:
    packets: list[Samples] = []
    started_at, first_packet_s = time.perf_counter(), float("inf")
    with client.speak(
        feed, voice=voice, style=style, seed=seed, language="en", encoding="pcm_f32le"
    ) as speech:
        for data in speech:
            first_packet_s = min(first_packet_s, time.perf_counter() - started_at)
            packets.append(np.frombuffer(data, "<f4"))
    elapsed_s = time.perf_counter() - started_at
    assert speech.started and speech.done
    samples, rate = np.concatenate([np.zeros(0, np.float32), *packets]), speech.started.sample_rate
    return Recording(
        text,
        samples,
        rate,
        first_packet_s + leading_silence_s(samples, rate),
        elapsed_s if isinstance(feed, str) else None,
        speech.done.reason == pb.Done.REASON_TRUNCATED,
    )


def leading_silence_s(samples: Samples, sample_rate: int) -> float:
    audible = np.flatnonzero(np.abs(samples) > AUDIBLE)
    return int(audible[0] if len(audible) else len(samples)) / sample_rate
