"""The programs that Piper's figures are ratios to. Each speaks whole sentences, in process."""

import json
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
import sherpa_onnx
from piper import PiperVoice, SynthesisConfig

from serve_app.models.piper.phonemes import Phonemizer
from serve_app.models.piper.voice import config_path
from serve_app.verify.recording import leading_silence_s

ONE_THREAD = "piper-tts, one thread"
_SETTLE_S = 0.15  # A pool's threads spin on after a sentence, which nobody is charged for.


@dataclass(frozen=True)
class Spoken:
    audio_s: float
    cpu_s: float
    first_audio_s: float


Speaker = Callable[[str], Spoken]
_Synthesize = Callable[[str], tuple[np.ndarray, int]]  # Samples, and their rate.


def peers(path: Path) -> dict[str, Speaker]:
    """One thread makes the most audio of a CPU second, and all the cores make it soonest."""
    cores = os.cpu_count() or 1
    return {
        ONE_THREAD: _timed(_piper_tts(path, 1)),
        "piper-tts as it comes": _timed(_piper_tts(path, None)),
        "sherpa-onnx, one thread": _timed(_sherpa_onnx(path, 1)),
        f"sherpa-onnx, {cores} threads": _timed(_sherpa_onnx(path, cores)),
    }


def speed(spoken: list[Spoken]) -> float:
    """Seconds of audio for a second of CPU."""
    return sum(one.audio_s for one in spoken) / sum(one.cpu_s for one in spoken)


def _timed(synthesize: _Synthesize) -> Speaker:
    def speak(text: str) -> Spoken:
        wall, cpu = time.perf_counter(), time.process_time()
        samples, rate = synthesize(text)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        time.sleep(_SETTLE_S)
        return Spoken(len(samples) / rate, cpu, wall + leading_silence_s(samples, rate))

    speak("This warms it up.")
    return speak


def _piper_tts(path: Path, threads: int | None) -> _Synthesize:
    voice = PiperVoice.load(path)
    if threads:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        voice.session = onnxruntime.InferenceSession(path, options)

    def synthesize(text: str) -> tuple[np.ndarray, int]:
        # At the same gain as ours, so that "audible" means the same.
        (chunk,) = voice.synthesize(text, SynthesisConfig(normalize_audio=False))
        return chunk.audio_float_array, chunk.sample_rate

    return synthesize


def _sherpa_onnx(path: Path, threads: int) -> _Synthesize:
    """It reads a voice's settings from the graph's metadata, and its phonemes from a table."""
    config, model = json.loads(config_path(path).read_bytes()), onnx.load(path)
    settings = {
        "model_type": "vits",
        "comment": "piper",
        "has_espeak": 1,
        "language": config["language"]["name_english"],
        "voice": config["espeak"]["voice"],
        "n_speakers": config["num_speakers"],
        "sample_rate": config["audio"]["sample_rate"],
    }
    onnx.helper.set_model_props(model, {key: str(value) for key, value in settings.items()})
    ids = {phoneme: n[0] for phoneme, n in config["phoneme_id_map"].items() if len(phoneme) == 1}
    with tempfile.TemporaryDirectory() as folder:
        graph, tokens = Path(folder, "voice.onnx"), Path(folder, "tokens.txt")
        onnx.save(model, graph)
        tokens.write_text("".join(f"{phoneme} {n}\n" for phoneme, n in ids.items()), "utf-8")
        vits = sherpa_onnx.OfflineTtsVitsModelConfig(
            model=str(graph),
            tokens=str(tokens),
            noise_scale=config["inference"]["noise_scale"],
            noise_scale_w=config["inference"]["noise_w"],
            length_scale=config["inference"]["length_scale"],
        )
        models = sherpa_onnx.OfflineTtsModelConfig(vits=vits, num_threads=threads)
        tts = sherpa_onnx.OfflineTts(sherpa_onnx.OfflineTtsConfig(model=models))
    phonemizer = Phonemizer(config_path(path))  # It has none of its own.

    def synthesize(text: str) -> tuple[np.ndarray, int]:
        request = sherpa_onnx.GenerationConfig()
        request.phoneme_codepoints = [list(map(ord, phonemizer.phonemes(text)))]
        request.silence_scale = 1  # Or it cuts pauses short, after it has paid for them.
        audio = tts.generate(text, request)
        return np.array(audio.samples, np.float32), audio.sample_rate

    return synthesize
