"""The talker's two input tracks. Each position is a text embedding plus a codec embedding."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.base import StreamSpec
from serve_app.models.qwen3.config import Config
from serve_app.models.qwen3.products import Linear
from serve_app.models.qwen3.tokenizer import Tokenizer
from serve_app.models.qwen3.voices import language_id, speaker_id
from serve_app.models.qwen3.weights import Weights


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

    def streaming(self, spec: StreamSpec, first_token: int) -> Tensor:
        """The other tokens then go in one a frame."""
        return self._build(spec, [first_token], [self._config.talker_config.codec_bos_id])

    def whole(self, spec: StreamSpec, tokens: Sequence[int]) -> Tensor:
        """`tokens` end with the end-of-text token."""
        talker = self._config.talker_config
        codes = [talker.codec_pad_id] * len(tokens) + [talker.codec_bos_id]
        return self._build(spec, [*tokens, self._config.tts_pad_token_id], codes)

    def _build(self, spec: StreamSpec, tokens: list[int], codes: list[int]) -> Tensor:
        config, encode = self._config, self._tokenizer.encode
        chat = [config.im_start_token_id, config.assistant_token_id, *encode("\n")]
        if spec.instruction:
            turn = [*encode(f"user\n{spec.instruction}"), config.im_end_token_id, *encode("\n")]
            chat = [config.im_start_token_id, *turn, *chat]
        voice = self._voice_codes(spec)
        pads = [config.tts_pad_token_id] * len(voice)
        prompt = self.embed_text([*chat, *pads, config.tts_bos_token_id, *tokens])
        codes = [*voice, config.talker_config.codec_pad_id, *codes]
        prompt[len(chat) :] += _look_up(self._codec_embedding, codes)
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
