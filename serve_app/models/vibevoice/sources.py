"""Where the tokenizer and the voices come from: the model's hub repository has neither."""

import hashlib
import secrets
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from serve_app.errors import SetupError
from serve_app.models.files import fetch
from serve_app.models.outages import download_error
from serve_app.models.revisions import MAIN, cached_files
from serve_app.models.runtime.text_reader import MERGES, VOCABULARY

TOKENIZER_REPO = "Qwen/Qwen2.5-0.5B"
TOKENIZER_COMMIT = "060db6499f32faf8b98477b0a26969ef7d8b9987"
VOICES = "voices"
VOICES_URL = (
    "https://raw.githubusercontent.com/microsoft/VibeVoice/"
    "e73d1e17c3754f046352014856a922f8208fb5d3/demo/voices/streaming_model"
)
VOICE_SHA256 = {
    "en-Davis_man": "67561d63bfa2153616e4c02fd967007c182593fc53738a6ad94bf5f84e8832ac",
    "en-Emma_woman": "75b15c481e0d848991f1789620aa9929c583ec2c5f701f8152362cf74498bbf8",
    "en-Frank_man": "acaa8f1a4f46a79f8f5660cfb7a3af06ef473389319df7debc07376fdc840e47",
    "en-Grace_woman": "5f0ef02a3f3cace04cf721608b65273879466bb15fe4044e46ec6842190f6bb1",
    "en-Mike_man": "afb64b580fbc6fab09af04572bbbd2b3906ff8ed35a28731a90b8681e47bdc89",
    "in-Samuel_man": "b6ec5e8cde4006aa3f26fde0422124f3296f83f5738b5b4506268855a305cb06",
    "it-Spk0_woman": "1a838184c0304802c696bac887d15a8143539fbb0b5371fe53de66059a010f3d",
    "it-Spk1_man": "349ce0d28e93ea8b1df55800527f3a8ba8a55bb9e88990841db1bc9ee424519a",
    "kr-Spk0_woman": "c6d15b8d66f8c271655d000b5923cb33a9b564bf84484a82b10431dc1a2fafef",
    "nl-Spk0_man": "70e9221ed11737e2b32af3ccfebb673bd1122f9f9ea8d357efd91e9f3b8e8f72",
    "pl-Spk0_man": "6c06a9e251ab08ade328dfe16e01eb6f5ddc4ba9c66695a73e3aae8a919396bd",
    "pt-Spk0_woman": "40f3a231e011f9c5e1eb4e852599751ce749439edceb36d0fa2bca952387f5a9",
    "pt-Spk1_man": "06a0052170a4ae5217931eb84318a6f86279439b536ad9780c724526d84148e5",
}
_TIMEOUT_S = 30
_MAX_VOICE_BYTES = 32 * 2**20


def cache_folder() -> Path:
    """Beside the downloaded models, so that one volume holds all that a replica needs."""
    from huggingface_hub import constants

    return Path(constants.HF_HOME).absolute() / "firstword-vibevoice"


def tokenizer_folder(model: Path) -> Path:
    """The model's own, if it has the files. Otherwise they are downloaded, once."""
    if (model / VOCABULARY).exists() or (model / MERGES).exists():
        return model
    names = VOCABULARY, MERGES
    paths = (
        cached_files(TOKENIZER_REPO, names, TOKENIZER_COMMIT)
        or cached_files(TOKENIZER_REPO, names, MAIN)  # One fetched with no revision.
        or fetch(TOKENIZER_REPO, names, TOKENIZER_COMMIT)
    )
    return paths[0].parent


def voices_folder(model: Path) -> Path:
    return model / VOICES if (model / VOICES).is_dir() else cache_folder() / VOICES


def fetch_voices(model: Path) -> None:
    """Those that the cache lacks or has damaged, unless the model has voices of its own."""
    if (model / VOICES).is_dir():
        return
    for name, digest in VOICE_SHA256.items():
        path = voices_folder(model) / f"{name}.pt"
        with suppress(OSError):
            if hashlib.sha256(path.read_bytes()).hexdigest() == digest:
                continue
        write_whole(path, _download(f"{VOICES_URL}/{path.name}", digest))


def write_whole(path: Path, content: bytes) -> None:
    """In one rename, since replicas that share a cache start together."""
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.write_bytes(content)
        scratch.replace(path)
    except OSError as error:
        with suppress(OSError):
            scratch.unlink()
        raise SetupError(f"cannot write {path}: {error.strerror}") from None


def _download(url: str, digest: str) -> bytes:
    from huggingface_hub import constants

    try:
        if constants.HF_HUB_OFFLINE:
            raise OSError("HF_HUB_OFFLINE is set")
        with urlopen(url, timeout=_TIMEOUT_S) as response:
            content: bytes = response.read(_MAX_VOICE_BYTES)
            if response.length and len(content) < _MAX_VOICE_BYTES:  # It has promised more.
                raise ConnectionError("the download was cut short")
    except (OSError, HTTPException) as error:
        advice = f"; with no network, give a model folder that has a {VOICES}/ folder"
        raise download_error(url, error, advice) from None
    if hashlib.sha256(content).hexdigest() != digest:
        raise SetupError(f"the download of {url} is damaged: its SHA-256 is not the expected one")
    return content
