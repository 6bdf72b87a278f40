"""A checkpoint's files, and what differs between the versions. This loads no torch."""

from dataclasses import dataclass
from pathlib import Path

from serve_app.errors import SetupError
from serve_app.models.cosyvoice.decoder import shape
from serve_app.models.files import read_json, reading
from serve_app.models.runtime.shape import TransformerConfig
from serve_app.models.runtime.text_reader import MERGES, VOCABULARY

LM_WEIGHTS, QWEN_FOLDER = "llm.pt", "CosyVoice-BlankEN"
QWEN_CONFIG = f"{QWEN_FOLDER}/config.json"

# The makers add these to the text's vocabulary in code. Each is given by its place after the last.
END_OF_PROMPT = 3
TAGS = {
    "breath": 4,
    "noise": 7,
    "laughter": 8,
    "cough": 9,
    "clucking": 10,
    "accent": 11,
    "quick_breath": 12,
    "hissing": 15,
    "sigh": 16,
    "vocalized-noise": 17,
    "lipsmack": 18,
    "mn": 19,
}


@dataclass(frozen=True)
class Version:
    number: int
    repo: str
    languages: tuple[str, ...]
    scripts: tuple[str, ...]
    end_token: int
    fill_token: int  # Asks for more text.
    # Rows of the speech table, or for version 2 of the two-row table that we put after it.
    start_row: int
    task_row: int
    num_speech_rows: int
    system_prompt: str = ""
    silent_tokens: frozenset[int] = frozenset()

    @property
    def marker(self) -> str:
        """Loading this file would run Python, so only its name is read."""
        return f"cosyvoice{self.number}.yaml"

    @property
    def files(self) -> tuple[str, ...]:
        return (
            self.marker,
            QWEN_CONFIG,
            *(f"{QWEN_FOLDER}/{name}" for name in (VOCABULARY, MERGES)),
            shape.SPEAKER_MODEL,
            shape.tokenizer_model(self.number),
            shape.VOCODER_WEIGHTS,
            shape.FLOW_WEIGHTS,
            LM_WEIGHTS,
        )


_SCRIPTS = ("Latin", "Han", "Hiragana", "Katakana", "Hangul")
VERSIONS = {
    3: Version(
        3,
        "FunAudioLLM/Fun-CosyVoice3-0.5B-2512",
        ("en", "zh", "de", "es", "fr", "it", "ja", "ko", "ru"),
        (*_SCRIPTS, "Cyrillic"),
        end_token=6562,
        fill_token=6564,
        start_row=6561,
        task_row=6563,
        num_speech_rows=6761,
        system_prompt="You are a helpful assistant.",
        silent_tokens=frozenset({1, 2, 28, 29, 55, 248, 494, 2241, 2242, 2322, 2323}),
    ),
    2: Version(
        2,
        "FunAudioLLM/CosyVoice2-0.5B",
        ("en", "zh", "ja", "ko"),
        _SCRIPTS,
        end_token=6561,
        fill_token=6563,
        start_row=6564,
        task_row=6565,
        num_speech_rows=6564,
    ),
}


def version_in(folder: Path) -> Version:
    for version in VERSIONS.values():
        if (folder / version.marker).is_file():
            return version
    markers = " or ".join(version.marker for version in VERSIONS.values())
    raise SetupError(f"{folder} is not a CosyVoice 2 or 3 checkpoint: it has no {markers}")


def load_qwen_config(folder: Path) -> TransformerConfig:
    values = read_json(folder / QWEN_CONFIG)
    with reading(folder / QWEN_CONFIG):
        width, num_heads = values["hidden_size"], values["num_attention_heads"]
        return TransformerConfig(
            width,
            values["intermediate_size"],
            values["num_hidden_layers"],
            num_heads,
            values["num_key_value_heads"],
            width // num_heads,
            values["rms_norm_eps"],
            values["rope_theta"],
        )
