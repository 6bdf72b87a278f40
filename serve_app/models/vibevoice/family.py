"""VibeVoice-Realtime's entry in the registry."""

from pathlib import Path
from typing import Any

from serve_app.errors import SetupError
from serve_app.models.base import Engine, EngineOptions, ModelCard
from serve_app.models.files import check_safetensors, fetch, read_json
from serve_app.models.runtime import checks
from serve_app.models.runtime.caches import use_compile_caches
from serve_app.models.vibevoice import sources
from serve_app.models.vibevoice.card import card_for
from serve_app.models.vibevoice.config import CONFIG, WEIGHTS, load_config
from serve_app.models.vibevoice.voice_files import load_voices, voice_paths

FILES, EXAMPLE = "a VibeVoice-Realtime folder", "microsoft/VibeVoice-Realtime-0.5B"
_NAMES = (EXAMPLE.casefold(), EXAMPLE.casefold().partition("/")[2])


def locate(source: str, revision: str | None = None) -> Path | None:
    path = Path(source).expanduser().absolute()
    if path.exists():
        if not _is_ours(path):
            return None
    elif source.casefold() in _NAMES:
        path = fetch(EXAMPLE, [CONFIG, WEIGHTS], revision)[0].parent
    else:
        return None
    load_config(path)  # Nothing more is downloaded for a model that cannot run.
    sources.tokenizer_folder(path)
    sources.fetch_voices(path)
    return path


def _is_ours(folder: Path) -> bool:
    """By its voices if its config cannot be read, so that the error is about that file."""
    try:
        return str(read_json(folder / CONFIG).get("model_type")).startswith("vibevoice")
    except SetupError:
        return (folder / WEIGHTS).exists() and any((folder / sources.VOICES).glob("*.pt"))


def read_card(path: Path) -> ModelCard:
    is_cached = path.parent.name == "snapshots"
    name = path.parent.parent.name.rpartition("--")[2] if is_cached else path.resolve().name
    return card_for(name, load_config(path), voice_paths(sources.voices_folder(path)))


def check(path: Path) -> None:
    """It also converts the voices that have not been converted yet."""
    check_safetensors(path / WEIGHTS)
    checks.check_vocabulary(sources.tokenizer_folder(path))
    load_voices(sources.voices_folder(path), load_config(path))


def check_installed() -> None:
    checks.check_installed("VibeVoice")


def load_phonemizer(path: Path) -> None:
    """It reads text."""


def load_lm(path: Path, options: EngineOptions) -> Engine[Any]:
    from serve_app.models.runtime.tokenizer import QWEN2, Tokenizer
    from serve_app.models.vibevoice.lm_engine import LmEngine
    from serve_app.models.vibevoice.parts import load_weights

    use_compile_caches()
    config, reader = load_config(path), Tokenizer(sources.tokenizer_folder(path), QWEN2)
    voices = load_voices(sources.voices_folder(path), config)
    return LmEngine(config, reader, voices, load_weights(path, options), options)


def load_decoder(path: Path, options: EngineOptions) -> Engine[Any]:
    from serve_app.models.vibevoice.decoder_engine import DecoderEngine
    from serve_app.models.vibevoice.parts import load_weights

    use_compile_caches()
    return DecoderEngine(load_config(path).decoder, load_weights(path, options), options)
