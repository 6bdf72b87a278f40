"""A tiny CosyVoice checkpoint with random weights, in the real layout."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import torch

from serve_app.gpu_check.families import cosyvoice as random_model
from serve_app.models.cosyvoice.config import LM_WEIGHTS, QWEN_CONFIG, QWEN_FOLDER, VERSIONS
from serve_app.models.cosyvoice.decoder.shape import NUM_TOKENS
from serve_app.models.cosyvoice.lm.engine import QWEN
from tests.support.downloads import gpt2_vocabulary
from tests.support.families.cosyvoice_decoder import write_decoder

NUM_COUNTED = 48  # It ends this many frames after its last text, if it may.


def checkpoint(folder: Path, version: int = 3) -> Path:
    shape = f"cosyvoice{version}-tiny"
    (folder / QWEN_FOLDER).mkdir(parents=True)
    (folder / VERSIONS[version].marker).touch()
    (folder / "config.json").write_text("{}")
    config = asdict(random_model.qwen_config(shape))
    del config["head_dim"]
    (folder / QWEN_CONFIG).write_text(json.dumps(config | {"model_type": "qwen2"}))
    for name in ("vocab.json", "merges.txt"):
        shutil.copyfile(gpt2_vocabulary() / name, folder / QWEN_FOLDER / name)
    torch.save(counting(random_model.lm_tensors(shape), version), folder / LM_WEIGHTS)
    write_decoder(folder, version)
    return folder


def counting(tensors, version):
    """Gives the first channels to a counter, so that speech has a length and an end.

    Token t is followed by one that is t + 1 modulo the count. The other channels choose which.
    """
    for name, tensor in tensors.items():
        if name.endswith(("o_proj.weight", "down_proj.weight")):
            tensor[:NUM_COUNTED] = 0
        elif "embed" in name or name == "llm_decoder.weight":
            tensor[:, :NUM_COUNTED] = 0
            tensor[:, 0] = 8 * ("embed" in name)
    tensors[f"{QWEN}.norm.weight"][:NUM_COUNTED] = 1
    tokens, head = torch.arange(NUM_TOKENS), tensors["llm_decoder.weight"]
    tensors["speech_embedding.weight"][tokens, 0] = 0
    tensors["speech_embedding.weight"][tokens, tokens % NUM_COUNTED] = 8
    head[tokens, (tokens - 1) % NUM_COUNTED] = 8
    head[VERSIONS[version].end_token, NUM_COUNTED - 1] = 16
    return tensors
