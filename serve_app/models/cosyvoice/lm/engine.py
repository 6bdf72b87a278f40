"""Builds the LM stage from a checkpoint's tensors."""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from serve_app.errors import SetupError
from serve_app.models.base import EngineOptions
from serve_app.models.cosyvoice import config as files
from serve_app.models.cosyvoice.config import Version
from serve_app.models.cosyvoice.lm.sampler import RepetitionAware
from serve_app.models.cosyvoice.lm.stream import BLOCK_TOKENS, MAX_POSITIONS, Alphabet, SpeechStream
from serve_app.models.runtime.backbones.build import plan_backbone
from serve_app.models.runtime.device import claim_device
from serve_app.models.runtime.lm.tokens import TokenEngine
from serve_app.models.runtime.products import Linear
from serve_app.models.runtime.prompt_cache import Prompt
from serve_app.models.runtime.shape import TransformerConfig
from serve_app.models.runtime.text_reader import TextReader
from serve_app.models.runtime.weights import Weights

QWEN = "llm.model.model"
_TYPICAL_POSITIONS = 700  # A clip of 10 s and 15 s of speech, with their text.
_UNUSED = ("llm.model.lm_head.",)


def load_lm(folder: Path, options: EngineOptions) -> TokenEngine:
    # Each of these brings in a library that the GPU check does without.
    from serve_app.models.cosyvoice.decoder.reference import SpeechTokenizer
    from serve_app.models.runtime.clones import Clones
    from serve_app.models.runtime.tokenizer import QWEN2, Tokenizer

    version, config = files.version_in(folder), files.load_qwen_config(folder)
    tokenizer = Tokenizer(folder / files.QWEN_FOLDER, QWEN2)
    num_tokens = tokenizer.num_tokens
    tokenizer.use_tags({f"[{tag}]": num_tokens + place for tag, place in files.TAGS.items()})
    weights = Weights.load(folder / files.LM_WEIGHTS, claim_device(options), options.dtype)
    engine = build_lm(version, config, tokenizer, num_tokens, weights, options)
    if options.voices_dir:
        speech_tokens = SpeechTokenizer(folder, version.number)

        def encode(samples: Tensor, transcript: str) -> Prompt:
            """Speech without its text would mislead the LM, so then only the decoder clones."""
            text = torch.tensor(tokenizer.encode(transcript), dtype=torch.long)
            return text, speech_tokens(samples) if transcript else text

        engine.clones = Clones(options.voices_dir, torch.device("cpu"), encode)
    return engine


def build_lm(
    version: Version,
    config: TransformerConfig,
    reader: TextReader,
    num_text_tokens: int,
    weights: Weights,
    options: EngineOptions,
) -> TokenEngine:
    """`num_text_tokens` counts the vocabulary's own, without those that the makers add."""
    text_table = f"{QWEN}.embed_tokens.weight"
    _check_sizes(version, config, weights)
    if weights.shape(text_table)[0] <= num_text_tokens + max(files.TAGS.values()):
        raise SetupError(f"model file {weights.origin} has too few rows for its vocabulary")
    names = ["speech_embedding.weight", *["llm_embedding.weight"] * (version.number == 2)]
    tables = [weights.claim(name) for name in (*names, text_table)]
    table = torch.cat(tables).to(weights.device, weights.dtype)
    bias = weights.take("llm_decoder.bias") if version.number == 2 else None
    head = Linear(weights.take("llm_decoder.weight"), bias)

    first_text_row = len(table) - len(tables[-1])
    alphabet = Alphabet(version, reader, first_text_row, num_text_tokens + files.END_OF_PROMPT)
    spec = plan_backbone(
        config,
        QWEN,
        MAX_POSITIONS,
        weights,
        options,
        architecture="qwen2",
        stream_step_positions=1 + BLOCK_TOKENS,
    )
    sampler, new_stream = RepetitionAware(version, weights.device), partial(SpeechStream, alphabet)
    engine = TokenEngine(
        spec, weights, options, table, head, sampler, new_stream, _TYPICAL_POSITIONS
    )
    weights.check_all_used(except_under=_UNUSED)
    return engine


def _check_sizes(version: Version, config: TransformerConfig, weights: Weights) -> None:
    width, layer = config.hidden_size, f"{QWEN}.layers.0"
    expected = {
        "speech_embedding.weight": version.num_speech_rows,
        "llm_decoder.weight": version.num_speech_rows,
        f"{layer}.self_attn.k_proj.weight": config.num_key_value_heads * config.head_dim,
        f"{layer}.mlp.up_proj.weight": config.intermediate_size,
    }
    for name, num_rows in expected.items():
        if (found := tuple(weights.shape(name))) != (num_rows, width):
            raise SetupError(
                f"model file {weights.origin} does not match {version.marker} and "
                f"{files.QWEN_CONFIG}: {name} is {found}, not {(num_rows, width)}"
            )
