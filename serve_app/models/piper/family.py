"""Piper's entry in the registry."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from serve_app.models.base import DecoderShape, Engine, EngineOptions, ModelCard, TextMode
from serve_app.models.files import fetch, read_json, reading
from serve_app.models.piper.voice import config_path, speaker_ids
from serve_app.text.chunks import Chunk, ChunkPolicy

FILES, EXAMPLE = "a Piper .onnx file", "en_US-ljspeech-medium"
REPO = "rhasspy/piper-voices"
_NAME = re.compile(
    rf"(?:{REPO}[/:])?(?P<name>(?P<locale>(?P<language>[a-z]{{2,3}})_[A-Z]{{2}})"
    r"-(?P<dataset>[^/]+)-(?P<quality>x_low|low|medium|high))"
)
# A cut with no look-ahead is heard as a sentence end, and stretches the words before it.
_CHUNKING = ChunkPolicy(sizes=(3, 6, 12, 20), lookahead=2)


def locate(source: str, revision: str | None = None) -> Path | None:
    path = Path(source).expanduser().absolute()
    if path.suffix == ".onnx":
        return path
    if path.is_dir():
        voices = list(path.glob("*.onnx"))
        return voices[0] if len(voices) == 1 else None
    if name := _NAME.fullmatch(source):
        file = "{language}/{locale}/{dataset}/{quality}/{name}.onnx".format(**name.groupdict())
        return fetch(REPO, [f"{file}.json", file], revision)[1]
    return None


def read_card(path: Path) -> ModelCard:
    from serve_app.models.piper.graph import VoiceGraph

    graph = VoiceGraph(path)
    config = read_json(config_path(path))
    with reading(config_path(path)):
        code = config.get("language", {}).get("code") or config["espeak"]["voice"]
        language = code.replace("_", "-")
        return ModelCard(
            name=path.stem,
            sample_rate=int(config["audio"]["sample_rate"]),
            samples_per_frame=graph.samples_per_frame,
            frame_bytes=4 * graph.frame_width,
            voices=dict.fromkeys(speaker_ids(path), language),
            languages=(language,),
            text_mode=TextMode(chunking=_CHUNKING),
            decoder=DecoderShape(
                lookahead_frames=graph.lookahead_frames, context_frames=graph.replay_frames
            ),
            takes_phonemes=config.get("phoneme_type", "espeak") == "espeak",
            marks_words=True,
        )


def check(path: Path) -> None:
    from serve_app.models.piper.graph import VoiceGraph
    from serve_app.models.piper.parts import check_voice
    from serve_app.models.piper.phonemes import Phonemizer

    Phonemizer(config_path(path))
    check_voice(VoiceGraph(path))


def check_installed() -> None:
    """Piper's packages are part of every install, and it can do without its kernels."""
    from serve_app.models.piper.parts import check_machine

    check_machine()


def load_phonemizer(path: Path) -> Callable[[Sequence[Chunk]], str]:
    from serve_app.models.piper.phonemes import Phonemizer

    return Phonemizer(config_path(path)).show


def load_lm(path: Path, options: EngineOptions) -> Engine[Any]:
    from serve_app.models.piper.acoustic import AcousticEngine

    return AcousticEngine(path, options)


def load_decoder(path: Path, options: EngineOptions) -> Engine[Any]:
    from serve_app.models.piper.vocoder import VocoderEngine

    return VocoderEngine(path, options)
