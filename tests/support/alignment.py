"""Hears speech with wav2vec2: what was said, and a forced alignment of what should have been."""

import functools
import itertools
import json
import re

import numpy as np
import soxr

from tests.support.downloads import wav2vec2

_FRAME_MS = 20


@functools.cache
def _load():
    from transformers import Wav2Vec2ForCTC, logging

    logging.set_verbosity_error()
    vocabulary = json.loads((wav2vec2() / "vocab.json").read_text())
    return Wav2Vec2ForCTC.from_pretrained(wav2vec2()).eval(), vocabulary


def _scores(samples, rate):
    import torch

    audio = soxr.resample(samples.astype(np.float32), rate, 16_000)
    audio = (audio - audio.mean()) / (audio.std() + 1e-7)
    with torch.inference_mode():
        return _load()[0](torch.from_numpy(audio)[None]).logits[0].log_softmax(-1).numpy()


def transcribe(samples, rate):
    letters = {number: letter for letter, number in _load()[1].items() if len(letter) == 1}
    best = _scores(np.pad(samples, rate // 5), rate).argmax(-1)
    text = "".join(letters.get(number, "") for number, _ in itertools.groupby(best))
    return " ".join(text.lower().replace("|", " ").split())


def align(samples, rate, words):
    """Each word's start and end in milliseconds, along the best CTC path."""
    spelled = [re.sub(r"[^A-Z']+", "|", word.upper()).strip("|") for word in words]
    labels = np.zeros(2 * len("|".join(spelled)) + 1, int)
    labels[1::2] = [_load()[1][letter] for letter in "|".join(spelled)]
    may_skip = (labels != 0) & (labels != np.roll(labels, 2))
    best, moves = np.full(len(labels), -np.inf), []
    best[0] = 0
    for frame in _scores(samples, rate):
        padded = np.pad(best, (2, 0), constant_values=-np.inf)
        options = np.stack([best, padded[1:-1], np.where(may_skip, padded[:-2], -np.inf)])
        moves.append(options.argmax(0))
        best = options.max(0) + frame[labels]
    path = [len(labels) - 2 + best[-2:].argmax()]
    for move in moves[:0:-1]:
        path.append(path[-1] - move[path[-1]])
    path, spans, first = np.array(path[::-1]), [], 0
    for word in spelled:
        frames = np.flatnonzero((path > 2 * first) & (path < 2 * (first + len(word))))
        spans.append((frames[0] * _FRAME_MS, (frames[-1] + 1) * _FRAME_MS))
        first += len(word) + 1
    return np.array(spans)
