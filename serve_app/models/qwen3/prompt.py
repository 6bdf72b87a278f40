"""The talker's two input tracks. Each position is a text embedding plus a codec embedding."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.base import StreamSpec
from serve_app.models.qwen3.config import Config
from serve_app.models.qwen3.tokenizer import Tokenizer
from serve_app.models.qwen3.voices import language_id, speaker_id
from serve_app.models.runtime.products import Linear
from serve_app.models.runtime.weights import Weights


class Clone(NamedTuple):
    speaker: Tensor  # [H]
    frames: Tensor  # The clip's embeddings [T, H]; none without a transcript.


class PromptBuilder:
    def __init__(
        self, config: Config, tokenizer: Tokenizer, weights: Weights, codec_embedding: Tensor
    ) -> None:
        self._config, self._tokenizer, self._codec_embedding = config, tokenizer, codec_embedding
        self._text_embedding = weights.take("talker.model.text_embedding.weight")
        self._up = Linear(*weights.with_bias("talker.text_projection.linear_fc1"))
        self._down = Linear(*weights.with_bias("talker.text_projection.linear_fc2"))

    def embed_text(self, tokens: Sequence[int]) -> Tensor:
        x = _look_up(self._text_embedding, tokens)
        return self._down(F.silu(self._up(x)))

    def streaming(self, spec: StreamSpec, tokens: Sequence[int], clone: Clone | None) -> Tensor:
        """`tokens` lie over the start code and the clip's frames. The rest go in one a frame."""
        return self._build(spec, tokens, [], clone)

    def whole(self, spec: StreamSpec, tokens: Sequence[int], clone: Clone | None) -> Tensor:
        """`tokens` end with the end-of-text token."""
        codes = [self._config.talker_config.codec_pad_id] * len(tokens)
        return self._build(spec, tokens, codes, clone)

    def _build(
        self, spec: StreamSpec, tokens: Sequence[int], codes: list[int], clone: Clone | None
    ) -> Tensor:
        config, encode = self._config, self._tokenizer.encode
        chat = [config.im_start_token_id, config.assistant_token_id, *encode("\n")]
        if spec.instruction:
            turn = [*encode(f"user\n{spec.instruction}"), config.im_end_token_id, *encode("\n")]
            chat = [config.im_start_token_id, *turn, *chat]
        voice = _look_up(self._codec_embedding, self._voice_codes(spec))
        codes = [config.talker_config.codec_pad_id, *codes, config.talker_config.codec_bos_id]
        speech = _look_up(self._codec_embedding, codes)
        if clone:
            voice = torch.cat([voice, clone.speaker[None].to(voice.dtype)])
            speech = torch.cat([speech, clone.frames])
        pad = [config.tts_pad_token_id]
        text = [config.tts_bos_token_id, *tokens]
        prompt = self.embed_text(chat + pad * len(voice) + text + pad * (len(speech) - len(text)))
        prompt[len(chat) :] += torch.cat([voice, speech])
        return prompt

    def _voice_codes(self, spec: StreamSpec) -> list[int]:
        talker = self._config.talker_config
        language = language_id(talker, spec.voice, spec.language)
        codes = (
            talker.codec_nothink_id if language is None else talker.codec_think_id,
            talker.codec_think_bos_id,
            language,
            talker.codec_think_eos_id,
            speaker_id(talker, spec.voice),
        )
        return [code for code in codes if code is not None]


def _look_up(table: Tensor, ids: Sequence[int]) -> Tensor:
    return F.embedding(torch.tensor(ids, device=table.device), table)
