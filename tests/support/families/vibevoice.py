"""A random VibeVoice-Realtime checkpoint in the published layout, with a tokenizer and voices."""

import io
import json
import shutil
import zipfile
from collections import OrderedDict
from pathlib import Path

import torch
from safetensors.torch import save_file

from serve_app.gpu_check.families.vibevoice import SHAPES, VOICE, draw, draw_voice, tensor_sizes
from serve_app.models.vibevoice.config import CONFIG, WEIGHTS, parse_config
from serve_app.models.vibevoice.parts import STOP
from tests.support.downloads import gpt2_vocabulary

OTHER_VOICE = "sp-Random_man"


def checkpoint(folder: Path, shape: str = "vibevoice-tiny", stop_bias: float = -1.25) -> Path:
    """With the default bias it ends a few frames after it has read all its text."""
    (folder / "voices").mkdir(parents=True, exist_ok=True)
    (folder / CONFIG).write_text(json.dumps(SHAPES[shape]))
    tensors = {name: draw(name, size) for name, size in tensor_sizes(shape).items()}
    tensors[f"{STOP}.fc2.bias"].fill_(stop_bias)
    save_file(tensors, folder / WEIGHTS, {"format": "pt"})
    for name in ("vocab.json", "merges.txt"):
        shutil.copyfile(gpt2_vocabulary() / name, folder / name)
    for name in (VOICE, OTHER_VOICE):
        voice = draw_voice(parse_config(SHAPES[shape]), name)
        (folder / "voices" / f"{name}.pt").write_bytes(pickled(voice))
    return folder


class BaseModelOutputWithPast(OrderedDict):
    def __reduce__(self):
        return type(self), tuple(self.values()), dict(self), None, iter(self.items())


class DynamicCache:
    def __init__(self, cache):
        keys, values = torch.tensor(cache).bfloat16().permute(1, 0, 3, 2, 4)
        self._seen_tokens = cache.shape[2]
        self.key_cache = [layer[None].clone() for layer in keys]
        self.value_cache = [layer[None].clone() for layer in values]


def pickled(voice, cache_class="transformers.cache_utils\nDynamicCache") -> bytes:
    """As the makers' files are: objects of two classes of transformers, saved by torch."""

    def output(cache):
        hidden = torch.tensor(voice.unguided_hidden).bfloat16().repeat(1, cache.shape[2], 1)
        return BaseModelOutputWithPast(
            last_hidden_state=hidden, past_key_values=DynamicCache(cache)
        )

    caches = voice.lower, voice.upper, voice.lower[:, :, :1], voice.unguided
    names = "lm", "tts_lm", "neg_lm", "neg_tts_lm"
    torch.save(dict(zip(names, map(output, caches), strict=True)), saved := io.BytesIO())
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(renamed := io.BytesIO(), "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name.endswith("data.pkl"):
                content = content.replace(
                    f"{__name__}\nDynamicCache".encode(), cache_class.encode()
                )
                content = content.replace(__name__.encode(), b"transformers.modeling_outputs")
            if not name.endswith("serialization_id"):  # So that the bytes are the same each time.
                new.writestr(zipfile.ZipInfo(name), content)
    return renamed.getvalue()
