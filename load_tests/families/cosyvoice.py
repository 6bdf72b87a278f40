"""CosyVoice's engines beside the makers' code, with random weights, in CPU time on one thread.

python -m load_tests.families.cosyvoice --peer-python PYTHON --peer-checkout FOLDER
The peer is a checkout of FunAudioLLM/CosyVoice, and a Python with its needs (transformers 4.51.3).
It batches nothing, so on one thread its throughput is the same for any number of streams.
Both speak in a voice of 5 s whose clip has been encoded already, in float32.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from serve_app.gpu_check.families import cosyvoice, cosyvoice_decoder
from serve_app.gpu_check.stand_ins import TokenPerWord
from serve_app.models.base import Engine, EngineOptions, Input, Output, StreamSpec
from serve_app.models.cosyvoice.decoder.engine import FlowEngine
from serve_app.models.cosyvoice.decoder.shape import NUM_TOKENS, SHAPES
from serve_app.models.cosyvoice.decoder.stream import Voice
from serve_app.models.cosyvoice.lm.engine import build_lm
from serve_app.models.runtime.device import claim_device
from serve_app.models.runtime.weights import Weights
from serve_app.text.chunks import Chunk

TEXT = "The first few words come at once, and the rest follow soon after them, one by one."
TRANSCRIPT = "This is what the speaker says in the five seconds of the clip that was registered."
VOICE_FRAMES = 125  # A multiple of 25, which lets the makers' code start soonest.
NUM_STREAMS, FRAME_S = 8, 0.04
_LAYER = re.compile(r"\.(layers|transformer_blocks|mid_blocks)\.(\d+)\.")


class Timing(NamedTuple):
    first_s: float
    total_s: float
    lm_s: float


def depths(divisor: int) -> dict[str, int]:
    """Of the LM, the DiT, and the U-Net between its two outer stages."""
    return {
        "layers": 24 // divisor,
        "transformer_blocks": round(22 / divisor),
        "mid_blocks": max(1, round(14 / divisor) - 2),
    }


def draw_tensors(version: int, divisor: int) -> dict[str, dict[str, Tensor]]:
    def shallow(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        return {
            name: tensor
            for name, tensor in tensors.items()
            if not (found := _LAYER.search(name)) or int(found[2]) < depths(divisor)[found[1]]
        }

    lm = shallow(cosyvoice.lm_tensors(f"cosyvoice{version}"))
    lm["llm_decoder.weight"][NUM_TOKENS:] = 0  # So that neither side stops early.
    flow = shallow(cosyvoice_decoder.flow_tensors(version, is_tiny=False))
    return {"llm": lm, "flow": flow, "hift": cosyvoice_decoder.vocoder_tensors(version, False)}


class Ours:
    def __init__(self, version: int, tensors: dict[str, dict[str, Tensor]], config: Any) -> None:
        options = EngineOptions(max_streams=NUM_STREAMS, backbone="torch")
        lm, flow, vocoder = (
            Weights(own, claim_device(options), "float32", name) for name, own in tensors.items()
        )
        shape, reader = f"cosyvoice{version}", TokenPerWord()
        self._version, self._reference = version, cosyvoice_decoder.random_reference(VOICE_FRAMES)
        self._lm_voice = torch.tensor(reader.encode(TRANSCRIPT)), self._reference[0]
        self._lm = build_lm(
            cosyvoice.version_of(shape),
            config,
            reader,
            cosyvoice.num_text_tokens(shape),
            lm,
            options,
        )
        self._decoder = FlowEngine(version, flow, vocoder, options, self._reference)

    def speak(self, num_streams: int, num_frames: int, is_voice_new: bool = False) -> Timing:
        """Each chunk is decoded as soon as its frames are there."""
        started, lm_s, times = time.process_time(), 0.0, []
        specs = [StreamSpec("default", "auto", seed=seed) for seed in range(num_streams)]
        pairs = {self._lm.open(spec): self._decoder.open(spec) for spec in specs}
        for text, frames in pairs.items():
            text.voice = self._lm_voice
            text.push(Input([Chunk(TEXT)], end=True))
            if is_voice_new:
                frames.voice = Voice(self._reference, self._version)
        decoding = list(pairs.values())
        while decoding:
            before = time.process_time()
            unfinished = [text for text in pairs if text.num_frames < num_frames]
            for text, output in _step(self._lm, unfinished).items():
                assert not output.finished
                pairs[text].push(Input((), output.data.tobytes(), text.num_frames == num_frames))
            lm_s += time.process_time() - before
            while ready := [stream for stream in decoding if stream.is_ready]:
                for frames, output in _step(self._decoder, ready).items():
                    times += [time.process_time() - started] * bool(output.num_frames)
                    if output.finished:
                        decoding.remove(frames)
        for text, frames in pairs.items():
            self._lm.close(text)
            self._decoder.close(frames)
        return Timing(times[0], times[-1], lm_s)


def _step(engine: Engine[Any], streams: list[Any]) -> dict[Any, Output]:
    results = engine.step(dict.fromkeys(streams, 100))
    outputs = {stream: result for stream, result in results.items() if isinstance(result, Output)}
    assert len(outputs) == len(results)
    return outputs


def run_peer(args: argparse.Namespace, tensors: dict[str, Any], config: Any) -> Timing:
    reader = TokenPerWord()
    job = {
        "version": args.version,
        "num_frames": args.frames,
        "qwen": asdict(config),
        "depths": depths(args.depth_divisor),
        "text": reader.encode(TEXT),
        "transcript": reader.encode(TRANSCRIPT),
        "reference": cosyvoice_decoder.random_reference(VOICE_FRAMES),
    }
    paths = args.peer_checkout, args.peer_checkout / "third_party" / "Matcha-TTS"
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths)), "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        torch.save(job | tensors, path := Path(folder, "job.pt"))
        # Without -P, this file would hide their package of the same name.
        command = [args.peer_python, "-P", Path(__file__).with_name("cosyvoice_peer.py"), path]
        printed = subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE).stdout
    return Timing(*json.loads(printed.splitlines()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True)
    parser.add_argument("--peer-checkout", type=Path, required=True)
    parser.add_argument("--version", type=int, choices=[3, 2], default=3)
    parser.add_argument("--frames", type=int, default=150, help="of each stream, 25 a second")
    parser.add_argument("--depth-divisor", type=int, default=4, help="1 for all the real layers")
    args = parser.parse_args()
    num_layers = depths(args.depth_divisor)["layers"]
    config = replace(
        cosyvoice.qwen_config(f"cosyvoice{args.version}"), num_hidden_layers=num_layers
    )
    tensors = draw_tensors(args.version, args.depth_divisor)
    theirs = run_peer(args, tensors, config)

    ours, past_start = Ours(args.version, tensors, config), SHAPES[args.version].frames_to_start + 1
    ours.speak(1, 1)
    first_s = np.median([ours.speak(1, past_start).first_s for _ in range(3)])
    new_voice_s = ours.speak(1, past_start, is_voice_new=True).first_s
    batch = ours.speak(NUM_STREAMS, args.frames)

    audio_s = args.frames * FRAME_S
    their_rate, our_rate = audio_s / theirs.total_s, NUM_STREAMS * audio_s / batch.total_s
    print(f"CosyVoice {args.version}, 1/{args.depth_divisor} of the layers, {audio_s:g} s a stream")
    print(f"first audio, theirs: {theirs.first_s:.2f} s")
    for label, seconds in (("ours", first_s), ("ours, a voice's first use", new_voice_s)):
        print(f"first audio, {label}: {seconds:.2f} s, {seconds / theirs.first_s:.2f} of theirs")
    for label, rate, timing in (("theirs", their_rate, theirs), ("ours", our_rate, batch)):
        share = timing.lm_s / timing.total_s
        print(f"audio seconds a second, {label}: {rate:.3f} ({share:.0%} of the time in the LM)")
    print(f"throughput at {NUM_STREAMS} streams: {our_rate / their_rate:.2f} times theirs")


if __name__ == "__main__":
    main()
