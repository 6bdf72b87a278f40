"""Hands clips, one at a time, to a process of the lowest priority."""

import asyncio
import json
import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from serve_app.quality.measures import Clip, Score
from serve_app.telemetry.logs import log

_SHORTEST_S = 0.5  # A single word says little.
_PAUSE_AFTER_FAILURE_S = 60


class Scorer:
    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self._thread = ThreadPoolExecutor(1, "scorer")
        self._process: subprocess.Popen[bytes] | None = None  # Started for the first clip.
        self._scoring: asyncio.Task[None] | None = None
        self._free_at = 0.0

    @property
    def is_free(self) -> bool:
        return (not self._scoring or self._scoring.done()) and time.monotonic() >= self._free_at

    def offer(self, clip: Clip, on_score: Callable[[Score], None]) -> None:
        """Dropped if the last one is still being scored."""
        if self.is_free and clip.pcm and clip.expected_s >= _SHORTEST_S:
            self._free_at = time.monotonic() + self._interval_s
            self._scoring = asyncio.create_task(self._score(clip, on_score))

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()

    async def _score(self, clip: Clip, on_score: Callable[[Score], None]) -> None:
        try:
            score = await asyncio.wrap_future(self._thread.submit(self._ask, clip))
        except (OSError, ValueError) as error:
            log(logging.ERROR, f"the quality scorer failed with {type(error).__name__}")
            self._free_at = time.monotonic() + _PAUSE_AFTER_FAILURE_S
            self.close()
        else:
            on_score(score)

    def _ask(self, clip: Clip) -> Score:
        if not (process := self._process):
            command = [sys.executable, "-m", "serve_app.quality.worker"]
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            self._process = process
            os.setpriority(os.PRIO_PROCESS, process.pid, 19)
        assert process.stdin and process.stdout
        header = [len(clip.pcm), clip.sample_rate, clip.audio_s / clip.expected_s]
        process.stdin.write(json.dumps(header).encode() + b"\n" + clip.pcm)
        process.stdin.flush()
        return Score(**json.loads(process.stdout.readline()))
