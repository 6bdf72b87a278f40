"""The public models that the tests use. Run as a module, it downloads them."""

from serve_app.config import DEFAULT_MODEL
from serve_app.models.files import fetch
from serve_app.models.registry import locate

_WHISPER_JSON = (
    "config",
    "generation_config",
    "preprocessor_config",
    "tokenizer_config",
    "tokenizer",
)


def piper_voice():
    return locate(DEFAULT_MODEL)[1]


def high_piper_voice():
    return locate("en_GB-cori-high")[1]


def gpt2_vocabulary():
    """Stands in for Qwen's, which comes only with the weights."""
    return fetch("openai-community/gpt2", ["vocab.json", "merges.txt"])[0].parent


def whisper():
    files = [f"{name}.json" for name in _WHISPER_JSON] + ["merges.txt", "model.safetensors"]
    return fetch("openai/whisper-base", files)[0].parent


def wav2vec2():
    files = ["config.json", "vocab.json", "model.safetensors"]
    return fetch("facebook/wav2vec2-base-960h", files)[0].parent


if __name__ == "__main__":
    for download in (piper_voice, high_piper_voice, gpt2_vocabulary, whisper, wav2vec2):
        download()
