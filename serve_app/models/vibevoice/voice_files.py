"""Reads the makers' voice pickles: once, with a reader that runs none of their code.

They come only from a folder of the operator's. A client can name a voice, but never send one.
"""

import contextlib
import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save

from serve_app.errors import SetupError
from serve_app.models.files import reading
from serve_app.models.vibevoice.config import Config
from serve_app.models.vibevoice.sources import cache_folder, write_whole
from serve_app.models.vibevoice.voice import Floats, Voice
from serve_app.torch_archive import read_archive


class _Inert(dict[str, Any]):
    """In place of a class of transformers. It only holds what it is given."""

    def __init__(self, *_: object) -> None:
        super().__init__()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.update(state)


_STAND_INS: dict[tuple[str, str], type] = {
    ("transformers.modeling_outputs", "BaseModelOutputWithPast"): _Inert,
    ("transformers.cache_utils", "DynamicCache"): _Inert,
}


def voice_paths(folder: Path) -> dict[str, Path]:
    if paths := {path.stem: path for path in sorted(folder.glob("[!.]*.pt"))}:
        return paths
    raise SetupError(f"{folder} has no voice: expected files such as en-Emma_woman.pt")


def load_voices(folder: Path, config: Config) -> dict[str, Voice]:
    voices = {}
    for name, path in voice_paths(folder).items():
        voices[name] = load_voice(path)
        if not voices[name].fits(config):
            raise SetupError(f"voice file {path} was made for a model of another size")
    return voices


def load_voice(path: Path) -> Voice:
    """The safetensors file is named after the pickle's content, so it is never stale."""
    with reading(path):
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
    converted = cache_folder() / "converted" / f"{digest}.safetensors"
    with contextlib.suppress(SetupError, OSError), reading(converted):
        return Voice(**load_file(converted))
    with reading(path):
        voice = _unpickle(path)
    with contextlib.suppress(SetupError):  # With a read-only cache, each start converts it.
        write_whole(converted, save(voice._asdict()))
    return voice


def _unpickle(path: Path) -> Voice:
    parts = read_archive(path, _STAND_INS)
    caches = [_stacked(parts[name]["past_key_values"]) for name in ("lm", "tts_lm", "neg_tts_lm")]
    lower, upper, unguided = caches
    hidden = np.ascontiguousarray(parts["neg_tts_lm"]["last_hidden_state"][0, -1], np.float32)
    voice = Voice(lower, upper, unguided, hidden)
    if not all(part.size and np.isfinite(part).all() for part in voice):
        raise ValueError("its tensors are empty or not finite")
    return voice


def _stacked(cache: _Inert) -> Floats:
    """From a list of [1, key heads, T, D] for the keys, and one for the values."""
    both = np.array([cache["key_cache"], cache["value_cache"]], np.float32)[:, :, 0]
    return np.ascontiguousarray(both.transpose(1, 0, 3, 2, 4))
