"""Piper's engines against piper-tts, in audio seconds per CPU second, and what each mechanism adds.

The rows take turns, a sentence at a time, so that a busy machine slows them all alike.
"""

import os
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from piper import PiperVoice

from load_tests.piper_pool import pool_buffers
from load_tests.piper_roofline import flops_per_position, matmul_peak
from load_tests.piper_sentences import LONG, SHORT
from serve_app.config import PacketSettings
from serve_app.models.base import Engine, EngineOptions, Input, ModelCard, StreamSpec
from serve_app.models.piper import family
from serve_app.models.piper.acoustic import AcousticEngine
from serve_app.models.piper.graph import VoiceGraph
from serve_app.models.piper.layers import nowhere
from serve_app.models.piper.ort import planar
from serve_app.models.piper.ort.carry import Chain
from serve_app.models.piper.ort.part import Part
from serve_app.models.piper.vocoder import VocoderEngine
from serve_app.stages.scheduler import SCHEDULERS, Pace
from serve_app.text.chunker import Chunk, Chunker
from tests.support.downloads import piper_voice

ROUNDS = 2
Costs = Counter[str]  # Seconds of audio, and of CPU by what they went on.
_PACKETS = {
    "first_packet_s": PacketSettings().first_ms / 1000,
    "max_packet_s": PacketSettings().max_ms / 1000,
}


class Engines:
    """Both stages on one thread, stepped as the scheduler steps a lone stream."""

    def __init__(self, path: Path, card: ModelCard) -> None:
        self.lm = AcousticEngine(path, EngineOptions())
        self.decoder = VocoderEngine(path, EngineOptions())
        self._card = card

    def __call__(self, text: str) -> Costs:
        card, costs = self._card, Costs()
        chunker = Chunker(card.chunking, segment_s=30)
        chunks = [item for item in chunker.push(text) + chunker.flush() if isinstance(item, Chunk)]
        spec = StreamSpec(*next(iter(card.voices.items())))
        lm, decoder = self.lm.open(spec), self.decoder.open(spec)
        paces = {stage: Pace(card.frame_s, 0, **_PACKETS) for stage in SCHEDULERS}

        def step(stage: str, engine: Engine[Any], stream: Any) -> Any:
            plan = SCHEDULERS[stage].plan([(stream, paces[stage])], 1, now=0)
            started = time.process_time()
            output: Any = engine.step(plan)[stream]
            spent: Any = time.process_time() - started
            costs.update({"cpu": spent, stage: spent})
            paces[stage].advance(output.num_frames, 0)
            return output

        lm.push(Input(chunks, end=True))
        while not decoder.has_ended:
            frames = step("lm", self.lm, lm)
            decoder.push(Input(frames=frames.data.tobytes(), end=frames.finished))
            while decoder.num_decodable > 0:
                costs["audio"] += step("decoder", self.decoder, decoder).num_frames * card.frame_s
                costs.setdefault("first", costs["cpu"])
        return costs


def peer(path: Path, threads: int | None) -> Callable[[str], Costs]:
    voice = PiperVoice.load(path)
    if threads:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        voice.session = onnxruntime.InferenceSession(path, options)

    def speak(text: str) -> Costs:
        started = time.process_time()
        (chunk,) = voice.synthesize(text)
        spent = time.process_time() - started
        time.sleep(0 if threads else 0.1)  # Its threads spin on, which no row is charged for.
        audio_s = len(chunk.audio_float_array) / chunk.sample_rate
        return Counter({"cpu": spent, "first": spent, "audio": audio_s})

    return speak


def rows(path: Path, card: ModelCard) -> dict[str, Callable[[str], Costs]]:
    graph = VoiceGraph(path)
    with mock.patch.object(planar._Rewrite, "_restate", return_value=None):
        overlapping, carrying = Engines(path, card), Engines(path, card)
        overlapping.lm.chain = Chain(graph.flow(nowhere), graph.frame_width, 1)
        overlapping.decoder.chain = Chain(graph.vocoder(nowhere), graph.frame_width, 1)
    overlapping.lm.encoder = carrying.lm.encoder = Part(graph.encoder(), 1)
    pooled = Engines(path, card)
    pool_buffers(pooled.lm.chain)
    pool_buffers(pooled.decoder.chain)
    return {
        "piper-tts as it comes": peer(path, None),
        "piper-tts, one thread": peer(path, 1),
        "overlapping pieces": overlapping,
        "+ carried state": carrying,
        "+ graph rewrites (as served)": Engines(path, card),
        "+ pooled buffers (not kept)": pooled,
    }


def compare(speakers: dict[str, Callable[[str], Costs]], texts: tuple[str, ...]) -> None:
    totals: dict[str, Costs] = defaultdict(Counter)
    for text in texts:
        for name, speak in speakers.items():
            totals[name].update(speak(text))
    peers = [costs["audio"] / costs["cpu"] for costs in list(totals.values())[:2]]
    print(
        f"{len(texts[0].split())} words: audio s per CPU s; against both peers; CPU to first audio"
    )
    for name, costs in totals.items():
        speed, first_ms = costs["audio"] / costs["cpu"], 1000 * costs["first"] / len(texts)
        ratios = " ".join(f"{speed / other:5.2f}" for other in peers)
        print(f"  {name:30}{speed:6.2f}  {ratios} {first_ms:6.0f} ms")


def split(path: Path, card: ModelCard) -> None:
    engines, spent, total = Engines(path, card), defaultdict[str, float](float), Costs()
    stages = {engines.lm.encoder: "encoder"}
    stages |= {link.part: "flow" for link in engines.lm.chain.links}
    stages |= {link.part: "vocoder" for link in engines.decoder.chain.links}
    run, lengths = Part.__call__, []

    def timed(part: Part, *inputs: Any, speaker: int) -> Any:
        started = time.process_time()
        outputs = run(part, *inputs, speaker=speaker)
        spent[stages[part]] += time.process_time() - started
        if part is engines.lm.encoder:
            lengths.append(np.size(inputs[0]))
        return outputs

    engines(SHORT[0])
    with mock.patch.object(Part, "__call__", timed):
        for text in SHORT:
            total.update(engines(text))
    graph, peak, audio_s = VoiceGraph(path), matmul_peak(), total["audio"]
    flops = {
        "encoder": flops_per_position(graph.encoder()) * sum(lengths) / audio_s,
        "flow": flops_per_position(graph.flow(nowhere)[0].net) / card.frame_s,
        "vocoder": flops_per_position(graph.vocoder(nowhere)[0].net) / card.frame_s,
    }
    print(f"For a second of audio, with a matmul peak of {peak / 1e9:.0f} GFLOP/s:")
    for stage, count in flops.items():
        cpu_s = spent[stage] / audio_s
        share = count / peak / cpu_s
        print(
            f"  {stage:8}{1000 * cpu_s:6.1f} ms {count / 1e9:6.2f} GFLOP {share:5.0%} of the peak"
        )
    print(f"  the rest{1000 * (total['cpu'] - sum(spent.values())) / audio_s:6.1f} ms")


def main() -> None:
    path = family.locate(sys.argv[1]) if sys.argv[1:] else piper_voice()
    assert path
    card = family.read_card(path)
    speakers = rows(path, card)
    for speak in speakers.values():
        speak(SHORT[0])
    compare(speakers, SHORT * ROUNDS)
    compare(speakers, LONG)
    split(path, card)


if __name__ == "__main__":
    main()
