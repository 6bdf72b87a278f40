"""VibeVoice's LM stage: each step makes one latent for every stream in the batch."""

from collections.abc import Iterable, Mapping

import numpy as np
import torch

from serve_app.errors import RequestError, Status, invalid, quote
from serve_app.models.base import Engine, EngineOptions, Output, StreamSpec
from serve_app.models.runtime.backbones.build import MAX_BATCH
from serve_app.models.runtime.device import download, upload
from serve_app.models.runtime.graphs import default_capture
from serve_app.models.runtime.text_reader import TextReader
from serve_app.models.runtime.weights import Weights
from serve_app.models.vibevoice.config import Config
from serve_app.models.vibevoice.head import DiffusionHead
from serve_app.models.vibevoice.lm_stream import LmStream
from serve_app.models.vibevoice.parts import NOT_THE_LMS
from serve_app.models.vibevoice.stacks import MAX_STEP_POSITIONS, Stacks
from serve_app.models.vibevoice.voice import Voice

# A step starts streams with up to this many positions in all, or else one alone.
_STEP_START_POSITIONS = 256

Results = dict[LmStream, Output | RequestError]


class LmEngine(Engine[LmStream]):
    makes_one_frame = True

    def __init__(
        self,
        config: Config,
        reader: TextReader,
        voices: Mapping[str, Voice],
        weights: Weights,
        options: EngineOptions,
    ) -> None:
        self._config, self._reader, self._device = config, reader, weights.device
        self._voice_names = set(voices)
        self._stacks = Stacks(config, voices, weights, options)
        self.max_streams = self._stacks.num_slots
        self.max_batch = min(self.max_streams, MAX_BATCH)
        head = DiffusionHead(config, weights)
        weights.check_all_used(except_under=NOT_THE_LMS)
        self._denoise = head.bucketed(self.max_batch, default_capture(self._device))
        self._free_slots = list(range(self.max_streams))
        self.runs_on = f"torch/{self._device.type}/{weights.dtype_name}"

    def open(self, spec: StreamSpec) -> LmStream:
        if spec.clone:
            raise invalid("this model cannot clone a voice")
        if spec.voice not in self._voice_names:  # Its file was added after this replica started.
            raise RequestError(Status.NOT_FOUND, f"unknown voice {quote(spec.voice)}")
        stream = LmStream(self._free_slots[-1], spec, self._reader, self._config.decoder)
        self._free_slots.pop()
        return stream

    def close(self, stream: LmStream) -> None:
        self._stacks.release(stream.slot)
        self._free_slots.append(stream.slot)

    @torch.inference_mode()
    def step(self, batch: Mapping[LmStream, int]) -> Results:
        nothing = np.zeros((0, self._config.decoder.latent_size), np.float32)
        # Only one that resumes can be over already.
        results: Results = {s: Output(nothing, 0, True, True) for s in batch if s.is_over_budget}
        if not (streams := self._choose(stream for stream in batch if stream not in results)):
            return results
        for stream in streams:
            if not stream.has_started:
                self._stacks.start(stream.slot, stream.voice)
        noise = upload(np.stack([stream.draw_noise() for stream in streams]), self._device)
        rows = download(self._denoise(self._stacks.step(streams), noise))
        are_finite, are_ending = np.isfinite(rows).all(1).tolist(), (rows[:, -1] > 0).tolist()
        for stream, latent, is_finite, is_ending in zip(
            streams, rows[:, :-1], are_finite, are_ending, strict=True
        ):
            if not is_finite:
                results[stream] = RequestError(Status.INTERNAL, "the LM gave a non-finite value")
            elif is_ending and stream.may_end:
                results[stream] = Output(nothing, 0, finished=True)
            else:
                stream.latents.append(latent.copy())  # A view would keep the whole batch alive.
                is_cut = stream.is_over_budget
                results[stream] = Output(latent[None], 1, is_cut, is_cut)
        return results

    def _choose(self, ready: Iterable[LmStream]) -> list[LmStream]:
        """The most urgent that fit in one step."""
        chosen: list[LmStream] = []
        num_positions = num_starting = 0
        for stream in ready:
            if len(chosen) == min(self.max_batch, self.max_step_frames):
                break
            own = stream.num_pending
            starting = 0 if stream.has_started else own
            is_crowded = starting and 0 < num_starting > _STEP_START_POSITIONS - starting
            if not is_crowded and num_positions + own <= MAX_STEP_POSITIONS:
                chosen.append(stream)
                num_positions, num_starting = num_positions + own, num_starting + starting
        return chosen
