"""Writes a seeded random-weight checkpoint, with the tensors that the makers' classes declare."""

import json
from pathlib import Path

import torch
from qwen_tts.core.models import Qwen3TTSConfig, Qwen3TTSForConditionalGeneration
from qwen_tts.core.tokenizer_12hz.configuration_qwen3_tts_tokenizer_v2 import (
    Qwen3TTSTokenizerV2Config,
)
from qwen_tts.core.tokenizer_12hz.modeling_qwen3_tts_tokenizer_v2 import Qwen3TTSTokenizerV2Model
from safetensors.torch import save_file

from serve_app.gpu_check import shapes
from serve_app.gpu_check.random_weights import draw

GENERATION_CONFIG = {
    "do_sample": True,
    "repetition_penalty": 1.05,
    "temperature": 0.9,
    "top_k": 50,
    "top_p": 1.0,
    "subtalker_dosample": True,
    "subtalker_temperature": 0.9,
    "subtalker_top_k": 50,
    "subtalker_top_p": 1.0,
    "max_new_tokens": 8192,
}


def make_checkpoint(folder, vocabulary, shape, kind, size, dtype, end_gain, seed):
    """`end_gain` scales the end code's logit: at 0 the model never stops by itself."""
    folder = Path(folder)
    (folder / "speech_tokenizer").mkdir(parents=True)
    config, codec_config = shapes.model_config(shape, kind, size), shapes.codec_config(shape)
    files = {
        "config.json": config,
        "generation_config.json": GENERATION_CONFIG,
        "preprocessor_config.json": {"processor_class": "Qwen3TTSProcessor"},
        "speech_tokenizer/config.json": codec_config,
        "speech_tokenizer/preprocessor_config.json": {
            "feature_extractor_type": "EncodecFeatureExtractor",
            "sampling_rate": 24_000,
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    _write_tokenizer(folder, Path(vocabulary))

    with torch.device("meta"):
        model = Qwen3TTSForConditionalGeneration(Qwen3TTSConfig(**config))
        codec = Qwen3TTSTokenizerV2Model(Qwen3TTSTokenizerV2Config(**codec_config))
    torch.manual_seed(seed)
    tensors = _randomize(model, getattr(torch, dtype))
    tensors["talker.codec_head.weight"][config["talker_config"]["codec_eos_token_id"]] *= end_gain
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    tensors = _randomize(codec, torch.float32)
    save_file(tensors, folder / "speech_tokenizer/model.safetensors", {"format": "pt"})


def _randomize(model, dtype):
    return {name: draw(name, list(t.shape)).to(dtype) for name, t in model.state_dict().items()}


def _write_tokenizer(folder, gpt2):
    """GPT-2's vocabulary, padded so that `assistant` and the special tokens have their real ids."""
    vocabulary = json.loads((gpt2 / "vocab.json").read_bytes())
    del vocabulary["<|endoftext|>"]
    first_special = min(shapes.SPECIAL_TOKENS.values())
    for index in range(len(vocabulary), first_special):
        vocabulary["assistant" if index == shapes.ASSISTANT_TOKEN else f"<unused{index}>"] = index
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    merges = (gpt2 / "merges.txt").read_text("utf-8") + "ass istant\n"
    (folder / "merges.txt").write_text(merges, "utf-8")
    added = {i: {"content": text, "special": True} for text, i in shapes.SPECIAL_TOKENS.items()}
    settings = {"tokenizer_class": "Qwen2Tokenizer", "added_tokens_decoder": added}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
