"""Qwen3-TTS's LM stage: each step makes one frame for every stream in the batch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from serve_app.errors import RequestError, Status, invalid
from serve_app.models.base import Engine, EngineOptions, Output, StreamSpec
from serve_app.models.qwen3.clones import Clones
from serve_app.models.qwen3.config import FRAME_DTYPE, WEIGHTS, load_config, load_sampling
from serve_app.models.qwen3.lm_stream import LmStream
from serve_app.models.qwen3.predictor import NOT_FINITE, FramePredictor
from serve_app.models.qwen3.prompt import Clone, PromptBuilder
from serve_app.models.qwen3.reference import ReferenceEncoder
from serve_app.models.qwen3.talker import MAX_POSITIONS, Talker
from serve_app.models.qwen3.tokenizer import Tokenizer
from serve_app.models.runtime.device import claim_device
from serve_app.models.runtime.graphs import default_capture
from serve_app.models.runtime.weights import Weights

_LAST_POSITION = MAX_POSITIONS - 2  # Beyond it vLLM would end the request by itself.
_MAX_PROMPT_POSITIONS = MAX_POSITIONS // 2


class LmEngine(Engine[LmStream]):
    def __init__(self, folder: Path, options: EngineOptions) -> None:
        self._config, self._sampling = load_config(folder), load_sampling(folder)
        config = self._config.talker_config
        self._tokenizer = Tokenizer(folder)
        self._device = claim_device(options)
        weights = Weights.load(folder / WEIGHTS, self._device, options.dtype)
        self.talker = Talker(folder, config, weights, options)
        self.max_streams = self.max_batch = self.talker.num_slots
        self._predictor = FramePredictor(config, self._sampling, weights, self.max_streams)
        self._prompts = PromptBuilder(
            self._config, self._tokenizer, weights, self._predictor.first_embedding
        )
        self._clones = None
        if options.voices_dir and self._config.clones_voices:
            encoder = ReferenceEncoder(folder, self._config, self._tokenizer, weights)
            self._clones = Clones(options.voices_dir, self._device, encoder)
        weights.check_all_used(except_under=() if self._clones else ("speaker_encoder.",))
        self._predict = self._predictor.bucketed(self.max_batch, default_capture(self._device))
        self._free_slots = list(range(self.max_streams))

    def prepare(self, spec: StreamSpec) -> None:
        if self._clones and spec.clone:
            self._clones.prepare(spec.clone)

    def open(self, spec: StreamSpec) -> LmStream:
        if spec.clone and not self._clones:
            raise invalid("this model cannot clone a voice")
        awaited = self._clones.request(spec.clone) if self._clones and spec.clone else None
        slot = self._free_slots.pop()
        self._predictor.reset(slot)
        stream = LmStream(slot, spec, self._tokenizer, self._config.tts_eos_token_id)
        stream.awaited = awaited
        stream.take_reference()
        return stream

    def close(self, stream: LmStream) -> None:
        self.talker.stop(stream.slot)
        self._free_slots.append(stream.slot)

    @torch.inference_mode()
    def step(self, batch: Mapping[LmStream, int]) -> dict[LmStream, Output | RequestError]:
        results: dict[LmStream, Output | RequestError] = {}
        rows = [stream for stream in batch if stream.num_positions]
        self._feed(rows)
        if self._clones:
            self._clones.collect(is_idle=all(stream.awaited for stream in batch))
        for stream in [stream for stream in batch if not stream.num_positions]:
            try:
                if failure := stream.take_reference():
                    results[stream] = failure
                elif stream.is_ready and not stream.awaited:
                    self._start(stream)
                    rows.append(stream)
            except RequestError as error:
                results[stream] = error
        if rows:
            for stream, codes in zip(rows, self._make_frames(rows), strict=True):
                results[stream] = self._finish_frame(stream, codes)
        return results

    def _start(self, stream: LmStream) -> None:
        clone = None
        if reference := stream.reference:
            clone = Clone(reference.speaker, self._predictor.embed(reference.codes))
        # In the streaming layout speech speeds up as it goes, so complete text avoids it.
        if stream.is_whole:
            prompt = self._prompts.whole(stream.spec, list(stream.tokens), clone)
            stream.tokens.clear()
        else:
            count = min(1 + stream.num_clip_frames, len(stream.tokens))
            tokens = [stream.tokens.popleft() for _ in range(count)]
            prompt = self._prompts.streaming(stream.spec, tokens, clone)
        if len(prompt) - stream.num_clip_frames > _MAX_PROMPT_POSITIONS:
            what = "the voice's transcript" if stream.num_clip_frames else "style"
            raise invalid(
                f"{what} and text take over {_MAX_PROMPT_POSITIONS} tokens in one segment"
            )
        if stream.spec.done_frames:
            prompt = torch.cat([prompt, self._replay(stream)])
        self.talker.start(stream.slot, prompt)
        stream.num_positions = len(prompt)

    def _replay(self, stream: LmStream) -> Tensor:
        """The inputs that followed each frame which another replica made."""
        frames = np.frombuffer(stream.spec.done_frames, FRAME_DTYPE).reshape(stream.num_frames, -1)
        codes = torch.from_numpy(frames.astype(np.int64)).to(self._device)
        return self._predictor.resume(stream.slot, codes) + self._next_text([stream] * len(codes))

    def _next_text(self, streams: list[LmStream]) -> Tensor:
        pad = self._config.tts_pad_token_id
        return self._prompts.embed_text([s.tokens.popleft() if s.tokens else pad for s in streams])

    def _feed(self, streams: list[LmStream]) -> None:
        if not streams:
            return
        text = self._next_text(streams)
        places = [(stream.slot, stream.num_positions) for stream in streams]
        slots, positions = torch.tensor(places, device=self._device).unbind(1)
        self.talker.feed(slots, positions, self._predictor.frame_embedding[slots] + text)
        for stream in streams:
            stream.num_positions += 1

    def _make_frames(self, streams: list[LmStream]) -> NDArray[Any]:
        slots = [stream.slot for stream in streams]
        num_codes = self._config.talker_config.num_code_groups
        uniforms = [s.spec.rng(s.num_frames).random(num_codes, np.float32) for s in streams]
        codes = self._predict(
            torch.tensor(slots),
            self.talker.step(slots),
            torch.tensor([self._temperatures(s.spec) for s in streams], dtype=torch.float32),
            torch.from_numpy(np.stack(uniforms)),
            torch.tensor([stream.may_end for stream in streams]),
        )
        return codes.numpy().astype(FRAME_DTYPE)

    def _temperatures(self, spec: StreamSpec) -> tuple[float, float]:
        if spec.temperature is None:
            return self._sampling.temperature, self._sampling.subtalker_temperature
        return spec.temperature, spec.temperature

    def _finish_frame(self, stream: LmStream, codes: NDArray[Any]) -> Output | RequestError:
        if codes[0] == NOT_FINITE:
            return RequestError(Status.INTERNAL, "the talker gave a non-finite value")
        if codes[0] == self._config.talker_config.codec_eos_token_id:
            return Output(codes[None][:0], 0, finished=True)
        stream.num_frames += 1
        is_cut = stream.is_over_budget or stream.num_positions >= _LAST_POSITION
        return Output(codes[None], 1, finished=is_cut, truncated=is_cut)
