"""Turns registered voices into one stage's prompts, without holding up its other streams."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.errors import RequestError, report_bug
from serve_app.models.runtime.prompt_cache import Prompt, PromptCache
from serve_app.telemetry.metrics import metrics
from serve_app.voices.store import SAMPLE_RATE, VoiceStore

_DEVICE_BYTES, _HOST_BYTES = 128 * 2**20, 512 * 2**20
_IDLE_WAIT_S = 0.005
_MAX_JOBS_FOR_HINTS = 4  # A stream's own job queues behind them.
# A clip that stops abruptly leaks its last sound into the speech that continues it.
_CLOSING_SILENCE = SAMPLE_RATE // 2

Encode = Callable[[Tensor, str], Prompt]  # From the samples and the transcript.


@dataclass
class _Job:
    encoded: Future[Prompt]
    result: Future[Prompt | RequestError]


class Clones:
    """`encode` runs on a thread of its own, for one voice at a time. The rest, on the engine's."""

    def __init__(self, folder: Path, device: torch.device, encode: Encode) -> None:
        self._store, self._encode = VoiceStore(folder), encode
        self._cache = PromptCache(device, _DEVICE_BYTES, _HOST_BYTES)
        self._worker = ThreadPoolExecutor(1, "clones")
        self._jobs: dict[str, _Job] = {}

    def prepare(self, voice_id: str) -> None:
        """Starts on a prompt, or brings it back to the device. It needs no later call."""
        self.collect()
        if self._cache.get(voice_id)[0] is None and len(self._jobs) < _MAX_JOBS_FOR_HINTS:
            self._job(voice_id)

    def request(self, voice_id: str) -> Future[Prompt | RequestError]:
        """Done at once if it is cached, and otherwise by some later `collect`."""
        self.collect()
        prompt, found = self._cache.get(voice_id)
        metrics.count("voice_prompts", found=found)
        if prompt is None:
            return self._job(voice_id).result
        result: Future[Prompt | RequestError] = Future()
        result.set_result(prompt)
        return result

    def collect(self, is_idle: bool = False) -> None:
        """Caches what the thread has finished. An idle engine waits a little, so as not to spin."""
        for voice_id, job in list(self._jobs.items()):
            if not wait([job.encoded], _IDLE_WAIT_S * is_idle).done:
                return
            is_idle = False
            try:
                job.result.set_result(self._cache.put(voice_id, job.encoded.result()))
            except RequestError as error:
                job.result.set_result(error)
            except Exception as error:
                job.result.set_result(report_bug(error, "preparing a voice"))
            del self._jobs[voice_id]

    def _job(self, voice_id: str) -> _Job:
        if voice_id not in self._jobs:
            self._jobs[voice_id] = _Job(self._worker.submit(self._read, voice_id), Future())
        return self._jobs[voice_id]

    @torch.inference_mode()
    def _read(self, voice_id: str) -> Prompt:
        voice, pcm = self._store.load(voice_id)
        samples = torch.tensor(pcm) / 32768
        if voice.transcript:
            samples = F.pad(samples, (0, _CLOSING_SILENCE))
        return self._encode(samples, voice.transcript)
