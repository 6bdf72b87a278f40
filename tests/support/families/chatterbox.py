"""A random Chatterbox-Turbo checkpoint, in the real layout."""

import json
import re
import shutil

import torch
from safetensors.torch import save_file

from serve_app.gpu_check.families import chatterbox as tables
from serve_app.models.chatterbox import config
from serve_app.models.runtime.flow.features import mel_filters
from tests.support.downloads import gpt2_vocabulary

SHORT_VOICE_FRAMES = 20  # A real one makes every step slower.
TAGS = (
    "[angry] [fear] [surprised] [whispering] [advertisement] [dramatic] [narration] [crying] "
    "[happy] [sarcastic] [clear throat] [sigh] [shush] [cough] [groan] [sniff] [gasp] [chuckle] "
    "[laugh]"
)


def checkpoint(folder, shape="chatterbox-tiny", num_lm_frames=SHORT_VOICE_FRAMES):
    folder.mkdir(parents=True, exist_ok=True)
    sizes = tables.SHAPES[shape]
    lm = tables.random_lm(sizes)
    for name, size in tables.lm_shapes(sizes).items():
        if name not in lm:
            lm[name] = torch.zeros(size, dtype=torch.bfloat16)
    save_file(lm, folder / config.LM_WEIGHTS)

    decoder = tables.random_tensors(tables.decoder_shapes(sizes) | tables.cloning_shapes(sizes))
    decoder["tokenizer._mel_filters"] = mel_filters(16_000, 400, 128, 8000)
    decoder["tokenizer.window"] = torch.hann_window(400)
    save_file(decoder, folder / config.DECODER_WEIGHTS)
    encoder = tables.random_tensors(tables.voice_encoder_shapes(sizes))
    save_file(encoder, folder / config.VOICE_ENCODER_WEIGHTS)

    torch.save(saved_voice(*tables.random_voice(num_lm_frames)), folder / config.BUILT_IN_VOICE)
    for name in config.VOCABULARY, config.MERGES:
        shutil.copyfile(gpt2_vocabulary() / name, folder / name)
    tags = {tag: token for token, tag in enumerate(re.findall(r"\[.*?]", TAGS), 50_257)}
    (folder / config.TAGS).write_text(json.dumps(tags))
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "GPT2Tokenizer"}')
    return folder


def saved_voice(lm, flow):
    return {
        "t3": {
            "speaker_emb": lm.speaker[None],
            "clap_emb": None,
            "cond_prompt_speech_tokens": lm.tokens[None],
            "cond_prompt_speech_emb": None,
            "emotion_adv": torch.full((1, 1, 1), 0.5),
        },
        "gen": {
            "prompt_token": flow.tokens[None],
            "prompt_token_len": torch.tensor([len(flow.tokens)]),
            "prompt_feat": flow.mel[None],
            "prompt_feat_len": None,
            "embedding": flow.speaker[None],
        },
    }
