"""Chatterbox's LM stage. Its sampler is made for CUDA graphs, but has not run on a GPU."""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from serve_app.errors import SetupError
from serve_app.models.base import EngineOptions
from serve_app.models.chatterbox.config import LM_WEIGHTS, START, TAGS, load_tags
from serve_app.models.chatterbox.lm_stream import FIRST_TEXT_ROW, NO_TOKEN, LmStream
from serve_app.models.chatterbox.voices import LmVoice, load_built_in
from serve_app.models.runtime.backbones.build import plan_backbone
from serve_app.models.runtime.device import claim_device
from serve_app.models.runtime.flow.layers import linear, numbered
from serve_app.models.runtime.lm.tokens import Sampler, TokenEngine
from serve_app.models.runtime.sampling import penalize_repeats
from serve_app.models.runtime.shape import TransformerConfig
from serve_app.models.runtime.text_reader import TextReader
from serve_app.models.runtime.weights import Weights

_HEAD_DIM = 64
_MAX_POSITIONS, _TYPICAL_POSITIONS = 2048, 550  # The voice alone takes 376.
_TOP_K, _TOP_P, _REPETITION_PENALTY = 1000, 0.95, 1.2
_UNUSED = ("tfmr.wte.", "text_head.")


def chances(logits: Tensor, temperature: Tensor, is_seen: Tensor) -> Tensor:
    """[B, V]. The penalty comes last, so it only weighs the tokens that top-k and top-p leave."""
    scores, tokens = (logits / temperature.clamp(min=1e-5)[:, None]).topk(_TOP_K)
    plain = scores.softmax(1)
    is_kept = plain.cumsum(1) - plain < _TOP_P
    scores = penalize_repeats(scores, is_seen.gather(1, tokens), _REPETITION_PENALTY)
    kept = scores.masked_fill(~is_kept, -torch.inf).softmax(1)
    return torch.zeros_like(logits).scatter(1, tokens, kept)


class SpeechSampler(Sampler):
    temperature = 0.8
    num_rules = 3

    def __init__(self, num_slots: int, device: torch.device) -> None:
        self._tokens = torch.arange(FIRST_TEXT_ROW, device=device)
        self._is_seen = torch.zeros(num_slots + 1, FIRST_TEXT_ROW, dtype=torch.bool, device=device)

    def start(self, slot: int, drawn: Tensor) -> None:
        self._is_seen[slot].zero_().index_fill_(0, drawn, True)

    def __call__(
        self, logits: Tensor, slots: Tensor, rules: Tensor, temperature: Tensor, uniforms: Tensor
    ) -> Tensor:
        is_first, may_start, forced = rules[:, :1] > 0, rules[:, 1:2] > 0, rules[:, 2]
        is_start, is_seen = self._tokens == START, self._is_seen[slots]
        logits = logits.masked_fill(is_start & ~may_start, -torch.inf)
        # Until there is a draw to hold against it, the makers count the start token as a repeat.
        cumulative = chances(logits, temperature, is_seen | (is_start & is_first)).cumsum(1)
        tokens = (cumulative <= uniforms * cumulative[:, -1:]).sum(1)
        self._is_seen[slots] = is_seen | (self._tokens == tokens[:, None])
        return torch.where(forced == NO_TOKEN, tokens, forced)


def build(
    weights: Weights, reader: TextReader, voice: LmVoice, options: EngineOptions
) -> TokenEngine:
    width, inner = weights.shape("tfmr.h.0.mlp.c_fc.weight")
    num_layers, num_heads = len(numbered(weights, "tfmr.h", "ln_1.weight")), width // _HEAD_DIM
    config = TransformerConfig(width, inner, num_layers, num_heads, num_heads, _HEAD_DIM, 1e-5, 0)
    spec = plan_backbone(config, "tfmr", _MAX_POSITIONS, weights, options, architecture="gpt2")
    table = torch.cat([weights.take(f"{kind}_emb.weight") for kind in ("speech", "text")])
    project = linear(weights, "cond_enc.spkr_enc")

    def embed_speaker(vector: Tensor) -> Tensor:
        return project(vector.to(table)[None])

    built_in = LmVoice(voice.speaker.to(weights.device), voice.tokens)
    engine = TokenEngine(
        spec,
        weights,
        options,
        table,
        linear(weights, "speech_head"),
        SpeechSampler(spec.num_slots, weights.device),
        partial(LmStream, reader=reader, embed_speaker=embed_speaker, built_in=built_in),
        _TYPICAL_POSITIONS,
    )
    weights.check_all_used(except_under=_UNUSED)
    return engine


def load(folder: Path, options: EngineOptions) -> TokenEngine:
    from serve_app.models.runtime.tokenizer import GPT2, Tokenizer  # `build` needs torch alone.

    device, tags = claim_device(options), load_tags(folder)
    weights = Weights.load(folder / LM_WEIGHTS, device, options.dtype)
    tokenizer = Tokenizer(folder, GPT2, tags)
    if max([tokenizer.num_tokens - 1, *tags.values()]) >= weights.shape("text_emb.weight")[0]:
        raise SetupError(f"model file {folder / TAGS} or the vocabulary does not fit {LM_WEIGHTS}")
    engine = build(weights, tokenizer, load_built_in(folder)[0], options)
    if options.voices_dir:
        from serve_app.models.chatterbox.cloning.reference import LmVoiceEncoder
        from serve_app.models.runtime.clones import Clones

        encode = LmVoiceEncoder(folder)
        # Its prompts stay on the host, where a stream lays its tokens out.
        engine.clones = Clones(
            options.voices_dir, torch.device("cpu"), lambda clip, _: encode(clip)
        )
    return engine
