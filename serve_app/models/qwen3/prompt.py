"""The talker's two input tracks. Each position is a text embedding plus a codec embedding."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.base import StreamSpec
from serve_app.models.qwen3.config import Config
from serve_app.models.qwen3.lm_stream import Layout, LmStream
from serve_app.models.qwen3.voices import language_id, speaker_id
from serve_app.models.runtime.device import upload
from serve_app.models.runtime.products import Linear
from serve_app.models.runtime.text_reader import TextReader
from serve_app.models.runtime.weights import Weights


class PromptBuilder:
    def __init__(
        self, config: Config, reader: TextReader, weights: Weights, codec_embedding: Tensor
    ) -> None:
        self._config, self._reader, self._codec_embedding = config, reader, codec_embedding
        self._text_embedding = weights.take("talker.model.text_embedding.weight")
        self._up = Linear(*weights.with_bias("talker.text_projection.linear_fc1"))
        self._down = Linear(*weights.with_bias("talker.text_projection.linear_fc2"))

    def lay_out(self, stream: LmStream) -> Layout:
        """Whole text lies over padding. Of live text, as much as the start code and a clip's
        frames have room for lies over those, and the rest goes in one token a frame.
        """
        config, talker, encode = self._config, self._config.talker_config, self._reader.encode
        chat = [config.im_start_token_id, config.assistant_token_id, *encode("\n")]
        if instruction := stream.spec.instruction:
            turn = [*encode(f"user\n{instruction}"), config.im_end_token_id, *encode("\n")]
            chat = [config.im_start_token_id, *turn, *chat]
        # In the live layout speech speeds up as it goes, so complete text avoids it.
        tokens = stream.tokens if stream.is_whole else stream.tokens[: 1 + stream.num_clip_frames]
        voice = self._voice_codes(stream.spec)
        speech = [talker.codec_pad_id] * (1 + len(tokens) * stream.is_whole) + [talker.codec_bos_id]
        pad, said = [config.tts_pad_token_id], [config.tts_bos_token_id, *tokens]
        before = chat + pad * (len(voice) + bool(stream.reference))
        after = pad * (len(speech) + stream.num_clip_frames - len(said))
        return Layout(before + said + after, voice, speech, len(tokens))

    def embed_text(self, tokens: Tensor) -> Tensor:
        return self._down(F.silu(self._up(F.embedding(tokens, self._text_embedding))))

    def add_codec_track(
        self, text: Tensor, layout: Layout, speaker: Tensor | None, frames: Sequence[Tensor]
    ) -> None:
        """To the layout's text embeddings, in place. The chat's opening has no such track.

        `speaker` [H] is a clone's. `frames` are embeddings [T, H]: a clip's, and a lead-in's.
        """
        codes = self._look_up([*layout.voice_codes, *layout.speech_codes])
        if speaker is not None:
            voice, speech = codes.tensor_split([len(layout.voice_codes)])
            codes = torch.cat([voice, speaker[None].to(codes.dtype), speech])
        if frames:
            codes = torch.cat([codes, *frames])
        text[-len(codes) :].add_(codes)

    def _look_up(self, codes: Sequence[int]) -> Tensor:
        table = self._codec_embedding
        return F.embedding(upload(np.array(codes), table.device), table)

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
