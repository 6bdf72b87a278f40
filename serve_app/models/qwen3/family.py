"""Qwen3-TTS's entry in the registry."""

import re
from pathlib import Path
from typing import Any

from serve_app.models.base import (
    DecoderShape,
    Engine,
    EngineOptions,
    Feed,
    ModelCard,
    TextMode,
    VoiceNeeds,
)
from serve_app.models.files import check_safetensors, fetch
from serve_app.models.qwen3 import config as files
from serve_app.models.qwen3.config import load_codec_config, load_config
from serve_app.models.qwen3.voices import SCRIPTS, language_tags, voice_languages
from serve_app.models.runtime import checks
from serve_app.models.runtime.caches import use_compile_caches
from serve_app.models.runtime.naming import name_of

FILES, EXAMPLE = "a Qwen3-TTS folder with a config.json", "Qwen/Qwen3-TTS-12Hz-0.6B-CustomVoice"
_HUB_NAME = re.compile(r"[\w][\w.-]*/[\w.-]+")
_LEAD_IN_S = 15  # A long sentence. With its text, that is about 250 positions.
_LEAD_IN_FRAMES = max(files.CODEC_STEP_FRAMES)  # What the decoder takes in one step.


def locate(source: str, revision: str | None = None) -> Path | None:
    path = Path(source).expanduser().absolute()
    if path.exists():
        is_ours = any((path / name).exists() for name in (files.CONFIG, files.CODEC_CONFIG))
        return path if is_ours else None
    repo = f"Qwen/{source}" if source.startswith("Qwen3-TTS") else source
    is_mistyped_path = Path(repo).parent.is_dir() and not repo.startswith("Qwen/")
    if is_mistyped_path or not _HUB_NAME.fullmatch(repo):
        return None
    folder = fetch(repo, [files.CONFIG], revision)[0].parent
    load_config(folder)  # Before gigabytes of some other model are downloaded.
    return fetch(repo, files.ALL_FILES, revision)[0].parent


def read_card(path: Path) -> ModelCard:
    config, codec = load_config(path), load_codec_config(path)
    return ModelCard(
        name=name_of(path),
        sample_rate=codec.output_sample_rate,
        samples_per_frame=codec.decoder_config.samples_per_frame,
        frame_bytes=files.FRAME_DTYPE.itemsize * config.talker_config.num_code_groups,
        voices=voice_languages(config.talker_config),
        languages=language_tags(config.talker_config),
        # Word by word: the talker keeps its own context.
        text_mode=TextMode(Feed.WHOLE_IF_THERE, lead_in_s=_LEAD_IN_S),
        decoder=DecoderShape(step_frames=files.CODEC_STEP_FRAMES, lead_in_frames=_LEAD_IN_FRAMES),
        voice_needs=VoiceNeeds(clones=config.clones_voices),
        scripts=SCRIPTS,
        takes_instruction=config.takes_instruction,
        num_codebooks=config.talker_config.num_code_groups,
        can_use_gpu=True,
        lm_reads_frames=True,
    )


def check(path: Path) -> None:
    check_safetensors(path / files.WEIGHTS)
    check_safetensors(path / files.CODEC_WEIGHTS)
    files.load_sampling(path)
    checks.check_vocabulary(path)


def check_installed() -> None:
    checks.check_installed("Qwen3-TTS")


def load_phonemizer(path: Path) -> None:
    """It reads text."""


def load_lm(path: Path, options: EngineOptions) -> Engine[Any]:
    from serve_app.models.qwen3.lm_engine import LmEngine

    use_compile_caches()
    return LmEngine.load(path, options)


def load_decoder(path: Path, options: EngineOptions) -> Engine[Any]:
    from serve_app.models.qwen3.codec.engine import CodecEngine

    use_compile_caches()
    return CodecEngine.load(path, options)
