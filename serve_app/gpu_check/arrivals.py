"""Runs the two engines under Poisson arrivals, a process each, as a cluster does.

They have the cluster's calibration and scheduler. There is no router, gRPC or RTF limit.
"""

import resource
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

import torch

from serve_app.errors import RequestError, SetupError
from serve_app.gpu_check.hearing import Packet
from serve_app.gpu_check.stand_ins import TEXT
from serve_app.gpu_check.subject import Subject
from serve_app.models.base import EngineOptions, Input, Output, Standing, StreamSpec
from serve_app.stages.scheduler import Pace, scheduler_for
from serve_app.stages.warm_up import tune

SPEECH_S = 5  # Of each utterance, so 100 a second are 500 listeners.
_MAX_LATENESS_S = 5  # Then a run is cut off, and what is unfinished counts as an underrun.

Mail = list[tuple[int, Input]]  # Input, by utterance.
Packets = dict[int, list[Packet]]  # By utterance.


class Stage:
    def __init__(self, name: str, model: Subject, options: EngineOptions, pipe: Connection) -> None:
        """`pipe` carries frames from the LM to the decoder."""
        self._pipe, self._card, self._engine = pipe, model.card, model.load(name, options)
        self._name, self._scheduler = name, scheduler_for(name, self._card.decoder)
        self._costs = tune(self._engine, self._card, self._scheduler, TEXT, options)
        self._num_frames = round(SPEECH_S / self._card.frame_s)

    def describe(self) -> str:
        cost, engine = self._costs.cost, self._engine
        return (
            f"{self._name} on {engine.runs_on}: a step takes "
            f"{1000 * cost.base_rtf * cost.step_s:.2f} ms plus "
            f"{1000 * cost.rtf_per_stream * self._card.frame_s:.3f} a frame, and has up to "
            f"{engine.max_step_frames} frames; room for {engine.num_fitting} streams"
        )

    def peak_gib(self) -> float:
        """Of the GPU's memory if there is one, with the whole KV cache; else the process's."""
        if torch.cuda.is_initialized():
            return torch.cuda.max_memory_reserved() / 2**30
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20

    def speak(self, arrivals: Sequence[float]) -> None:
        """The LM's part."""
        waiting = deque(enumerate(arrivals))

        def receive(is_idle: bool) -> Mail | None:
            if not waiting:
                return None
            time.sleep(is_idle * max(0, waiting[0][1] - time.monotonic()))
            mail: Mail = []
            while waiting and waiting[0][1] <= time.monotonic():
                mail.append((waiting.popleft()[0], Input(TEXT, end=True)))
            return mail

        def send(outputs: dict[int, Output]) -> None:
            self._pipe.send([(n, o.data.tobytes(), o.finished) for n, o in outputs.items()])

        try:
            self._serve(receive, send, arrivals[-1])
        finally:
            self._pipe.send(None)

    def decode(self, arrivals: Sequence[float]) -> Packets:
        """The decoder's part."""
        packets: Packets = defaultdict(list)
        has_ended = False

        def receive(is_idle: bool) -> Mail | None:
            nonlocal has_ended
            mail: Mail = []
            while not has_ended and self._pipe.poll(None if is_idle and not mail else 0):
                has_ended = (message := self._pipe.recv()) is None
                mail += [(n, Input(frames=data, end=end)) for n, data, end in message or ()]
            return mail or (None if has_ended else [])

        def note(outputs: dict[int, Output]) -> None:
            now = time.monotonic()
            for number, output in outputs.items():
                packets[number].append(Packet(now, output.num_frames, output.finished))

        try:
            self._serve(receive, note, arrivals[-1])
        finally:
            while receive(True) is not None:  # Or the LM would block on a full pipe.
                pass
        return dict(packets)

    def _serve(
        self,
        receive: Callable[[bool], Mail | None],
        emit: Callable[[dict[int, Output]], None],
        last_arrival: float,
    ) -> None:
        """`receive` gives None when no more will come. An utterance that finds no room is lost."""
        engine, voice = self._engine, next(iter(self._card.voices.items()))
        streams: dict[int, Any] = {}
        paces: dict[Any, Pace] = {}
        numbers: dict[Any, int] = {}
        refused: set[int] = set()
        engine.standing_of = lambda s: Standing(paces[s].deadline - time.monotonic(), False)
        plan: dict[Any, int] = {}
        while time.monotonic() < last_arrival + SPEECH_S + _MAX_LATENESS_S:
            mail = receive(not plan)
            if mail is None and not plan:
                break
            for number, item in mail or ():
                if number not in streams and number not in refused:
                    if len(streams) >= engine.num_fitting:
                        refused.add(number)
                        continue
                    stream = streams[number] = engine.open(StreamSpec(*voice, seed=number))
                    numbers[stream] = number
                    paces[stream] = Pace(self._card.frame_s, time.monotonic())
                if number in streams:
                    streams[number].push(item)
            ready = (entry for entry in paces.items() if entry[0].is_ready)
            rtf = self._costs.cost.rtf(len(streams))
            if not (plan := self._scheduler.plan(ready, engine.max_batch, time.monotonic(), rtf)):
                continue
            outputs = {}
            for stream, output in engine.step(plan).items():
                if isinstance(output, RequestError):
                    raise SetupError(f"the {self._name} failed: {output.message}")
                paces[stream].advance(output.num_frames, time.monotonic())
                if self._name == "lm" and paces[stream].num_frames == self._num_frames:
                    output = replace(output, finished=True)
                outputs[numbers[stream]] = output
                if output.finished:
                    engine.close(streams.pop(numbers.pop(stream)))
                    del paces[stream]
            emit(outputs)
        for stream in streams.values():
            engine.close(stream)
