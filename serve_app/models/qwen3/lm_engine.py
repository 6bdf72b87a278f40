"""Qwen3-TTS's LM stage: each step makes one frame for every stream in the batch."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from serve_app.errors import RequestError, Status, invalid
from serve_app.models.base import EngineOptions, Output, StreamSpec
from serve_app.models.qwen3.config import (
    FRAME_DTYPE,
    WEIGHTS,
    Config,
    Sampling,
    load_config,
    load_sampling,
)
from serve_app.models.qwen3.lm_stream import LmStream
from serve_app.models.qwen3.predictor import NOT_FINITE, FramePredictor
from serve_app.models.qwen3.prompt import PromptBuilder
from serve_app.models.qwen3.reference import ReferenceEncoder
from serve_app.models.runtime.backbones.build import plan_backbone
from serve_app.models.runtime.device import claim_device, download, upload
from serve_app.models.runtime.graphs import BucketedStep, default_capture
from serve_app.models.runtime.lm.slots import AwaitedVoice, SlotEngine
from serve_app.models.runtime.text_reader import TextReader
from serve_app.models.runtime.weights import Weights

TALKER = "talker.model"
MAX_POSITIONS = 1280  # Prompt and frames. The longest segment has about 200 tokens and 450 frames.
_MAX_PROMPT_POSITIONS = MAX_POSITIONS // 2

Results = dict[LmStream, Output | RequestError]


class LmEngine(SlotEngine[LmStream]):
    def __init__(
        self,
        config: Config,
        sampling: Sampling,
        reader: TextReader,
        weights: Weights,
        options: EngineOptions,
    ) -> None:
        self._config, self._reader = config, reader
        talker = config.talker_config
        # An ordinary Qwen3: the talker's three rotary axes always carry the same position.
        spec = plan_backbone(talker, TALKER, MAX_POSITIONS, weights, options)
        super().__init__(spec, weights, options)
        self.predictor = FramePredictor(
            talker, sampling, weights, self.max_streams, options.codebooks
        )
        self._prompts = PromptBuilder(config, reader, weights, self.predictor.first_embedding)
        capture, padding = default_capture(self._device), [upload(np.array([0, 0]), self._device)]
        self._predict = self.predictor.bucketed(self.max_batch, capture)
        self._embed = BucketedStep(self.next_inputs, padding, self.max_batch, capture)

    @classmethod
    def load(cls, folder: Path, options: EngineOptions) -> "LmEngine":
        from serve_app.models.runtime.clones import Clones
        from serve_app.models.runtime.tokenizer import QWEN3_TTS, Tokenizer

        config, tokenizer = load_config(folder), Tokenizer(folder, QWEN3_TTS)
        weights = Weights.load(folder / WEIGHTS, claim_device(options), options.dtype)
        engine = cls(config, load_sampling(folder), tokenizer, weights, options)
        if options.voices_dir and config.clones_voices:
            encoder = ReferenceEncoder(folder, config, tokenizer.encode, weights)
            engine.clones = Clones(options.voices_dir, weights.device, encoder)
        weights.check_all_used(except_under=() if engine.clones else ("speaker_encoder.",))
        return engine

    def _open(self, slot: int, spec: StreamSpec, awaited: AwaitedVoice | None) -> LmStream:
        stream = LmStream(slot, spec, self._reader, self._config)
        stream.awaited = awaited
        stream.take_reference()
        return stream

    def _advance(self, streams: list[LmStream], results: Results) -> None:
        streams.sort(key=lambda stream: not stream.num_positions)  # Prompts go last.
        self._finish_frames(streams, self._make_frames(streams), results)

    def _laid_out(self, batch: Mapping[LmStream, int], results: Results) -> Iterator[LmStream]:
        for stream in batch:
            if stream.layout is None and (failure := self._lay_out(stream)):
                results[stream] = failure
            elif stream.layout is not None:
                yield stream

    def _lay_out(self, stream: LmStream) -> RequestError | None:
        if (failure := stream.take_reference()) or stream.awaited or not stream.is_ready:
            return failure
        layout = self._prompts.lay_out(stream)
        if len(layout.text) - stream.num_clip_frames > _MAX_PROMPT_POSITIONS:
            what = "the voice's transcript" if stream.num_clip_frames else "style"
            return invalid(
                f"{what} and text take over {_MAX_PROMPT_POSITIONS} tokens in one segment"
            )
        room = MAX_POSITIONS - len(layout.text) - stream.max_frames
        stream.layout = self._prompts.lay_out(stream) if stream.take_lead_in(room) else layout
        return None

    def next_inputs(self, rows: Tensor) -> Tensor:
        """`rows` [B, 2] has each stream's slot and text token."""
        return self._prompts.embed_text(rows[:, 1]) + self.predictor.frame_embedding[rows[:, 0]]

    def _make_frames(self, streams: list[LmStream]) -> NDArray[Any]:
        """Those that go on take one position each, and the rest their whole prompts."""
        tokens = [s.token_after(len(s.frames)) if s.num_positions else 0 for s in streams]
        slots, may_end = [s.slot for s in streams], [s.may_end for s in streams]
        rows = upload(np.array([slots, may_end, tokens]).T, self._device)
        prompts = [self._start(stream) for stream in streams if not stream.num_positions]
        num_going_on = len(streams) - len(prompts)
        inputs = [self._embed(rows[:num_going_on, ::2]), *prompts] if num_going_on else prompts
        counts = [1] * num_going_on + [len(prompt) for prompt in prompts]
        hidden = self.backbone.step(slots, counts, torch.cat(inputs) if prompts else inputs[0])
        for stream, count in zip(streams, counts, strict=True):
            stream.num_positions += count
        return download(self._predict(rows[:, :2], hidden)).astype(FRAME_DTYPE)

    def _start(self, stream: LmStream) -> Tensor:
        """Its prompt, and then the inputs that followed each frame that it has already made."""
        layout = stream.layout
        assert layout is not None
        replayed = [stream.token_after(count + 1) for count in range(len(stream.frames))]
        prompt = self._prompts.embed_text(upload(np.array(layout.text + replayed), self._device))
        speaker = done = None
        heard = []
        if reference := stream.reference:
            speaker, heard = reference.speaker, [reference.codes]
        if stream.lead_in is not None:
            heard.append(upload(stream.lead_in.astype(np.int64), self._device))
        frames = [self.predictor.embed(codes) for codes in heard]
        self._prompts.add_codec_track(prompt[: len(layout.text)], layout, speaker, frames)
        if stream.frames:
            done = upload(np.concatenate(stream.frames, dtype=np.int64), self._device)
            prompt[len(layout.text) :].add_(self.predictor.embed(done))
        seed = int(stream.spec.rng().integers(2**63))
        self.predictor.start(stream.slot, seed, stream.spec.temperature, done)
        return prompt

    def _finish_frames(
        self, streams: list[LmStream], codes: NDArray[Any], results: Results
    ) -> None:
        end_code = self._config.talker_config.codec_eos_token_id
        for stream, frame, first in zip(streams, codes[:, None], codes[:, 0].tolist(), strict=True):
            if first == NOT_FINITE:
                results[stream] = RequestError(
                    Status.INTERNAL, "the talker gave a non-finite value"
                )
            elif first == end_code:
                results[stream] = Output(frame[:0], 0, finished=True)
            else:
                stream.frames.append(frame)
                is_over_budget = len(stream.frames) >= stream.max_frames
                is_cut = is_over_budget or stream.num_positions >= MAX_POSITIONS
                results[stream] = Output(frame, 1, is_cut, is_cut)
