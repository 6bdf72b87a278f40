"""CosyVoice's entry in the registry."""

from pathlib import Path
from typing import Any

from serve_app.models.base import Engine, EngineOptions, Feed, ModelCard, TextMode, VoiceNeeds
from serve_app.models.cosyvoice import config
from serve_app.models.cosyvoice.config import VERSIONS, Version, version_in
from serve_app.models.cosyvoice.decoder import shape
from serve_app.models.cosyvoice.decoder.files import check_files
from serve_app.models.files import fetch
from serve_app.models.runtime import checks
from serve_app.models.runtime.caches import use_compile_caches
from serve_app.models.runtime.lm.frames import FRAME_DTYPE
from serve_app.models.runtime.naming import name_of

FILES, EXAMPLE = "a CosyVoice folder with a cosyvoice3.yaml", VERSIONS[3].repo
_SAMPLE_RATE = 24_000
_NO_CLIP, _AUTO = "default", "auto"  # The checkpoints have no voices, and are told no language.
_LONGEST_SEGMENT_S = 20  # Half of what the decoder's cache allows, since this is an estimate.
_LEAD_IN_S = 15  # A long sentence.
_CLIP_S = (1, 29.5)  # The speech tokenizer takes 30 s, and half a second of silence is added.


def locate(source: str, revision: str | None = None) -> Path | None:
    path = Path(source).expanduser().absolute()
    if path.exists():
        signs = config.QWEN_FOLDER, *(version.marker for version in VERSIONS.values())
        return path if any((path / name).exists() for name in signs) else None
    for version in VERSIONS.values():
        names = version.repo, version.repo.partition("/")[2], f"cosyvoice{version.number}"
        if source.lower() in map(str.lower, names):
            return fetch(version.repo, version.files, revision)[0].parent
    return None


def read_card(path: Path) -> ModelCard:
    return card_of(version_in(path), name_of(path))


def card_of(version: Version, name: str) -> ModelCard:
    return ModelCard(
        name=name,
        sample_rate=_SAMPLE_RATE,
        samples_per_frame=shape.SAMPLES_PER_FRAME,
        frame_bytes=FRAME_DTYPE.itemsize,
        voices={_NO_CLIP: _AUTO},
        languages=(*version.languages, _AUTO),
        text_mode=TextMode(
            Feed.WHOLE_IF_THERE, longest_segment_s=_LONGEST_SEGMENT_S, lead_in_s=_LEAD_IN_S
        ),
        decoder=shape.SHAPES[version.number],
        voice_needs=VoiceNeeds(clones=True, clip_s=_CLIP_S),
        scripts=version.scripts,
        tags=frozenset(config.TAGS),
        takes_instruction=True,
        can_use_gpu=True,
        lm_reads_frames=True,
        has_mute_frames=bool(version.silent_tokens),
    )


def check(path: Path) -> None:
    config.load_qwen_config(path)
    checks.check_vocabulary(path / config.QWEN_FOLDER)
    checks.check_archive(path / config.LM_WEIGHTS)
    check_files(path, version_in(path).number)


def check_installed() -> None:
    checks.check_installed("CosyVoice")


def load_phonemizer(path: Path) -> None:
    """It reads text."""


def load_lm(path: Path, options: EngineOptions) -> Engine[Any]:
    from serve_app.models.cosyvoice.lm import engine

    use_compile_caches()
    return engine.load_lm(path, options)


def load_decoder(path: Path, options: EngineOptions) -> Engine[Any]:
    from serve_app.models.cosyvoice.decoder.engine import FlowEngine

    use_compile_caches()
    return FlowEngine.load(path, version_in(path).number, options)
