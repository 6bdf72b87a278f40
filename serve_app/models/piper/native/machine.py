"""Runs a program: over a whole sequence, or in pieces that equal one pass to the bit."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from serve_app.models.piper.native.abi import Array, StepStruct
from serve_app.models.piper.native.layout import Layout
from serve_app.models.piper.native.library import Kernels
from serve_app.models.piper.native.packing import Bytes, aligned_zeros
from serve_app.models.piper.native.program import Program
from serve_app.models.piper.net import Floats

_STEP_BYTES = 2**19  # Of the largest tensor: longer steps fall out of the cache.


class Machine:
    """For one caller at a time, whose steps `threads - 1` more threads share."""

    def __init__(self, program: Program, kernels: Kernels, threads: int) -> None:
        self.layout = layout = Layout(program)
        self.width, self.context = program.input_width, layout.context
        self.output_width = program.output_width
        self.kernels = kernels
        self.step_frames = max(1, _STEP_BYTES // (layout.slot_bytes(2) - layout.slot_bytes(1)))
        self.step_frames *= threads
        self._scratch = aligned_zeros(0)
        self._threads = threads
        self._helpers = ThreadPoolExecutor(threads, thread_name_prefix="kernels")

    def start(self, speaker: int, origin: int = 0) -> "Run":
        return Run(self, speaker, origin)

    def run_whole(self, rows: Floats, speaker: int) -> Floats:
        """In one step, as attention needs."""
        output = np.empty((len(rows) * self.layout.rate, self.output_width), np.float32)
        length, context = len(rows), self.context
        step = StepStruct(speaker=speaker, position=-context, count=context + length, length=length)
        self.run_step(step, aligned_zeros(self.layout.state_bytes), rows, output)
        return output

    def run_step(self, step: StepStruct, state: Bytes, rows: Floats, output: Floats) -> None:
        layout = self.layout
        if layout.num_speakers > 1 and not 0 <= step.speaker < layout.num_speakers:
            raise ValueError(f"the voice has no speaker {step.speaker}")
        assert rows.shape == (step.length - step.input_start, self.width)
        assert rows.dtype == np.float32 and rows.flags.c_contiguous
        step.num_ops, step.slot_bytes = layout.num_ops, layout.slot_bytes(step.count)
        step.num_threads = self._threads
        step.input_width, step.output_width = self.width, self.output_width
        if len(self._scratch) < layout.num_slots * step.slot_bytes:
            self._scratch = aligned_zeros(layout.num_slots * step.slot_bytes)
        arrays: list[Array] = [layout.ops, layout.constants, state, self._scratch, rows, output]
        for _ in range(self._threads - 1):
            self._helpers.submit(self.kernels.run_step, step, arrays)
        self.kernels.run_step(step, arrays)


class Run:
    """One stream's way through a machine."""

    def __init__(self, machine: Machine, speaker: int, origin: int) -> None:
        self._machine, self._speaker, self._origin = machine, speaker, origin
        self._rows = np.zeros((0, machine.width), np.float32)
        self._start = self._num_frames = self._num_done = 0  # `_start` is that of the rows.
        self._state: Bytes | None = None  # If there is one, it goes on from `_num_done`.

    @property
    def num_waiting(self) -> int:
        return self._num_frames - self._num_done

    def append(self, frames: Floats, beyond: Floats | None = None) -> None:
        if self.num_waiting < self._machine.context:
            self._state = None  # It has looked past the frames that it had.
        added = [frames] if beyond is None else [frames, beyond]
        kept = self._rows[: self._num_frames - self._start]
        self._rows = np.ascontiguousarray(np.concatenate([kept, *added]))
        self._num_frames += len(frames)

    def skip(self, count: int) -> None:
        self._state = None
        self._advance(count)

    def take(self, count: int) -> Floats:
        machine, first, stop = self._machine, self._num_done, self._num_done + count
        assert count <= self.num_waiting
        position = first
        if self._state is None:
            self._state = aligned_zeros(machine.layout.state_bytes)
            position = self._start - machine.context
        output = np.empty((count * machine.layout.rate, machine.output_width), np.float32)
        for num_steps in range(-(-(stop - position) // machine.step_frames), 0, -1):
            step = StepStruct(
                speaker=self._speaker,
                position=position,
                count=(stop - position) // num_steps,
                first=first,
                length=self._start + len(self._rows),
                origin=self._origin,
                input_start=self._start,
            )
            machine.run_step(step, self._state, self._rows, output)
            position += step.count
        self._advance(count)
        return output

    def _advance(self, count: int) -> None:
        self._num_done += count
        start = max(0, self._num_done - self._machine.layout.history)
        self._start, self._rows = start, self._rows[start - self._start :]
