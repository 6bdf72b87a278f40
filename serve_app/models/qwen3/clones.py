"""Turns registered voices into one stage's prompts, without holding up its other streams."""

from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.errors import RequestError, report_bug
from serve_app.models.qwen3.prompt_cache import Prompt, PromptCache
from serve_app.telemetry.metrics import metrics
from serve_app.voices.store import SAMPLE_RATE, VoiceStore

_DEVICE_BYTES, _HOST_BYTES = 128 * 2**20, 512 * 2**20
_IDLE_WAIT_S = 0.005
# A clip that stops abruptly leaks its last sound into the speech that continues it.
_CLOSING_SILENCE = SAMPLE_RATE // 2

Encode = Callable[[Tensor, str], Prompt]  # From the samples and the transcript.
Pieces = Generator[None, None, Prompt]  # Work that yields whenever the engine should have a turn.


@dataclass
class _Job:
    encoded: Future[Prompt]
    result: Future[Prompt | RequestError]
    pieces: Pieces | None = None


class Clones:
    """`encode` runs on a thread of its own; `finish` on the engine's, for one voice at a time."""

    def __init__(
        self,
        folder: Path,
        device: torch.device,
        encode: Encode,
        finish: Callable[[Prompt], Pieces] | None = None,
    ) -> None:
        self._store, self._encode, self._finish = VoiceStore(folder), encode, finish
        self._cache = PromptCache(device, _DEVICE_BYTES, _HOST_BYTES)
        self._worker = ThreadPoolExecutor(1, "clones")
        self._jobs: dict[str, _Job] = {}

    def request(self, voice_id: str) -> Future[Prompt | RequestError]:
        """Done at once if it is cached, and otherwise by some later `advance`."""
        prompt, found = self._cache.get(voice_id)
        metrics.count("voice_prompts", found=found)
        result: Future[Prompt | RequestError] = Future()
        if prompt is not None:
            result.set_result(prompt)
            return result
        if voice_id not in self._jobs:
            self._jobs[voice_id] = _Job(self._worker.submit(self._read, voice_id), result)
        return self._jobs[voice_id].result

    def advance(self, is_idle: bool) -> None:
        """One piece of the oldest job. An idle engine waits a little, so as not to spin."""
        if not self._jobs:
            return
        voice_id, job = next(iter(self._jobs.items()))
        if not wait([job.encoded], _IDLE_WAIT_S * is_idle).done:
            return
        try:
            if (prompt := self._continue(job)) is None:
                return
            job.result.set_result(self._cache.put(voice_id, prompt))
        except RequestError as error:
            job.result.set_result(error)
        except Exception as error:
            job.result.set_result(report_bug(error, "preparing a voice"))
        del self._jobs[voice_id]

    def _continue(self, job: _Job) -> Prompt | None:
        if not self._finish:
            return job.encoded.result()
        job.pieces = job.pieces or self._finish(job.encoded.result())
        try:
            next(job.pieces)
        except StopIteration as end:
            return tuple(end.value)
        return None

    @torch.inference_mode()
    def _read(self, voice_id: str) -> Prompt:
        voice, pcm = self._store.load(voice_id)
        samples = torch.tensor(pcm) / 32768
        if voice.transcript:
            samples = F.pad(samples, (0, _CLOSING_SILENCE))
        return self._encode(samples, voice.transcript)
