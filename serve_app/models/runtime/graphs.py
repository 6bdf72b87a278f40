"""Fixed-shape steps, captured as CUDA graphs per batch bucket. Not yet run on a GPU."""

import os
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Step = Callable[..., Tensor]
# Records a step on tensors that will be overwritten in place. Returns what replays it.
Capture = Callable[[Step, Sequence[Tensor]], Callable[[], Tensor]]


def batch_buckets(max_batch: int) -> list[int]:
    """Powers of two, and from 16 on also the sizes half way, where padding starts to cost."""
    powers = [2**n for n in range(max_batch.bit_length())]
    sizes = {*powers, *(3 * size // 2 for size in powers if size >= 16), max_batch}
    return sorted(size for size in sizes if size <= max_batch)


class CudaCapture:
    """Its graphs share one memory pool, so a result must be read before any other replay."""

    def __init__(self) -> None:
        self._pool: Any = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream()  # One for all, since cuBLAS keeps memory for each.

    def __call__(self, step: Step, inputs: Sequence[Tensor]) -> Callable[[], Tensor]:
        # cuBLAS and cuDNN set themselves up on first use, which must not be recorded.
        side = self._stream
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            step(*inputs)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, side, capture_error_mode="thread_local"):
            output = step(*inputs)

        def replay() -> Tensor:
            graph.replay()
            return output

        return replay


def default_capture(device: torch.device) -> Capture | None:
    """FIRSTWORD_EAGER=1 turns our graphs off, so that they can be compared with plain steps."""
    is_eager = device.type != "cuda" or os.environ.get("FIRSTWORD_EAGER") == "1"
    return None if is_eager else CudaCapture()


class BucketedStep:
    """Runs a step whose inputs and output all have the batch as their first axis.

    A batch is padded to its bucket with copies of `padding`, one row per input, which must write
    to no slot that a stream owns. With no `capture` the step runs as it is, unpadded.
    """

    def __init__(
        self, step: Step, padding: Sequence[Tensor], max_batch: int, capture: Capture | None
    ) -> None:
        self._step, self._padding = step, padding
        self._sizes = batch_buckets(max_batch)
        self._graphs: dict[int, tuple[list[Tensor], Callable[[], Tensor]]] = {}
        if capture:
            # The largest first, so that the others reuse its memory.
            for size in reversed(self._sizes):
                inputs = [row.expand(size, *row.shape).clone() for row in padding]
                self._graphs[size] = inputs, capture(step, inputs)

    def __call__(self, *inputs: Tensor) -> Tensor:
        """Inputs are on the device. The result must be read before another graph is replayed."""
        if not self._graphs:
            return self._step(*inputs)
        count = len(inputs[0])
        size = self._sizes[bisect_left(self._sizes, count)]
        buffers, replay = self._graphs[size]
        for buffer, tensor, row in zip(buffers, inputs, self._padding, strict=True):
            buffer[:count] = tensor
            if count < size:
                buffer[count:] = row
        return replay()[:count]
