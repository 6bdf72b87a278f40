"""Piper's engines alone, on each path that this CPU can run, against the peers.

The rows take turns, a sentence at a time, so that a busy machine slows them all alike.
Name a voice to measure that one.
"""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from load_tests.piper_peers import ONE_THREAD, Spoken, peers, speed
from load_tests.piper_roofline import flops_per_position, matmul_peak
from load_tests.piper_sentences import SHORT
from serve_app.config import PacketSettings
from serve_app.models.base import EngineOptions, Input, StreamSpec
from serve_app.models.piper import family
from serve_app.models.piper.acoustic import AcousticEngine
from serve_app.models.piper.graph import VoiceGraph
from serve_app.models.piper.layers import nowhere
from serve_app.models.piper.native import library
from serve_app.models.piper.vocoder import VocoderEngine
from serve_app.stages.scheduler import SCHEDULERS, Pace
from tests.support.downloads import piper_voice
from tests.support.engines import snr_db
from tests.support.piper import chunks_of

ROUNDS = 3
_PACKETS = {
    "first_packet_s": PacketSettings().first_ms / 1000,
    "max_packet_s": PacketSettings().max_ms / 1000,
}


class Engines:
    """Both stages on one thread, stepped as the scheduler steps a lone stream."""

    def __init__(self, path: Path, kernels: str) -> None:
        with mock.patch.dict(os.environ, {library.VARIABLE: kernels}):
            self._lm = AcousticEngine(path, EngineOptions())
            self._decoder = VocoderEngine(path, EngineOptions())
        self._card = family.read_card(path)
        self.samples: list[np.ndarray] = []
        self.cpu_s: dict[str, float] = defaultdict(float)
        self.num_symbols = 0
        encode = self._lm.encoder

        def counted(ids: Any, *others: Any) -> Any:
            self.num_symbols += len(ids)
            return self._timed("encoder", encode, ids, *others)

        self._lm.encoder = counted

    def __call__(self, text: str) -> Spoken:
        card, started, first_s, num_frames = self._card, time.process_time(), 0.0, 0
        spec = StreamSpec(*next(iter(card.voices.items())))
        lm, decoder = self._lm.open(spec), self._decoder.open(spec)
        paces = {stage: Pace(card.frame_s, 0, **_PACKETS) for stage in SCHEDULERS}

        def step(stage: str, engine: Any, stream: Any) -> Any:
            plan = SCHEDULERS[stage].plan([(stream, paces[stage])], 1, now=0)
            output = self._timed(stage, engine.step, plan)[stream]
            paces[stage].advance(output.num_frames, 0)
            return output

        lm.push(Input(chunks_of(text, card.text_mode.chunking), end=True))
        while not decoder.has_ended:
            frames = step("lm", self._lm, lm)
            decoder.push(Input(frames=frames.data.tobytes(), end=frames.finished))
            while decoder.num_decodable > 0:
                output = step("decoder", self._decoder, decoder)
                self.samples.append(output.data)
                num_frames += output.num_frames
                first_s = first_s or time.process_time() - started
        return Spoken(num_frames * card.frame_s, time.process_time() - started, first_s)

    def _timed(self, part: str, work: Callable[..., Any], *arguments: Any) -> Any:
        started = time.process_time()
        result = work(*arguments)
        self.cpu_s[part] += time.process_time() - started
        return result


def print_split(path: Path, engines: Engines, audio_s: float) -> None:
    graph, frame_s, peak = VoiceGraph(path), family.read_card(path).frame_s, matmul_peak()
    spent = engines.cpu_s
    parts = {
        "encoder": (graph.encoder(), engines.num_symbols / audio_s, spent["encoder"]),
        "flow, phonemes": (graph.flow(nowhere)[0].net, 1 / frame_s, spent["lm"] - spent["encoder"]),
        "vocoder": (graph.vocoder(nowhere)[0].net, 1 / frame_s, spent["decoder"]),
    }
    print(f"A second of audio: GFLOP as defined, at a float32 peak of {peak / 1e9:.0f}; measured")
    for name, (net, positions, cpu_s) in parts.items():
        flops = flops_per_position(net) * positions
        ideal_ms, ms = 1000 * flops / peak, 1000 * cpu_s / audio_s
        print(f"  {name:16}{flops / 1e9:6.2f} {ideal_ms:6.1f} ms {ms:6.1f} ms")


def main() -> None:
    path = family.locate(sys.argv[1]) if sys.argv[1:] else piper_voice()
    assert path
    ours = {name: Engines(path, name) for name in [*library.available(), library.ONNX_RUNTIME]}
    speakers, spoken = peers(path) | ours, defaultdict(list)
    for text in SHORT * ROUNDS:
        for name, speak in speakers.items():
            spoken[name].append(speak(text))
    in_float32 = np.concatenate(ours[library.ONNX_RUNTIME].samples)
    print(f"Audio s per CPU s; against {ONE_THREAD}; dB against float32")
    for name, results in spoken.items():
        line = f"  {name:26}{speed(results):6.2f} {speed(results) / speed(spoken[ONE_THREAD]):6.2f}"
        if name in library.available():
            line += f" {snr_db(np.concatenate(ours[name].samples), in_float32):6.1f}"
        print(line)
    best = library.available()[0]
    print_split(path, ours[best], sum(one.audio_s for one in spoken[best]))


if __name__ == "__main__":
    main()
