"""Chatterbox-Turbo's entry in the registry."""

from pathlib import Path
from typing import Any

from serve_app.models.base import Engine, EngineOptions, ModelCard
from serve_app.models.chatterbox import config
from serve_app.models.files import check_safetensors, fetch
from serve_app.models.runtime import checks
from serve_app.models.runtime.caches import use_compile_caches
from serve_app.models.runtime.naming import name_of

FILES, EXAMPLE = (
    f"a Chatterbox-Turbo folder with a {config.LM_WEIGHTS}",
    "ResembleAI/chatterbox-turbo",
)
_NAMES = (EXAMPLE.lower(), "chatterbox-turbo")


def locate(source: str, revision: str | None = None) -> Path | None:
    path = Path(source).expanduser().absolute()
    if path.exists():
        telltales = config.LM_WEIGHTS, config.DECODER_WEIGHTS
        return path if any((path / name).exists() for name in telltales) else None
    if source.lower() not in _NAMES:
        return None
    return fetch(EXAMPLE, config.ALL_FILES, revision)[0].parent


def read_card(path: Path) -> ModelCard:
    return config.make_card(name_of(path), frozenset(tag[1:-1] for tag in config.load_tags(path)))


def check(path: Path) -> None:
    for name in config.LM_WEIGHTS, config.DECODER_WEIGHTS, config.VOICE_ENCODER_WEIGHTS:
        check_safetensors(path / name)
    checks.check_archive(path / config.BUILT_IN_VOICE)
    checks.check_vocabulary(path)
    config.load_tags(path)


def check_installed() -> None:
    checks.check_installed("Chatterbox")


def load_phonemizer(path: Path) -> None:
    """It reads text."""


def load_lm(path: Path, options: EngineOptions) -> Engine[Any]:
    from serve_app.models.chatterbox import lm

    use_compile_caches()
    return lm.load(path, options)


def load_decoder(path: Path, options: EngineOptions) -> Engine[Any]:
    from serve_app.models.chatterbox.decoder.engine import DecoderEngine

    use_compile_caches()
    return DecoderEngine.load(path, options)
