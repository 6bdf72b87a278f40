"""Fixed-shape steps, captured as CUDA graphs per batch bucket. Not yet run on a GPU."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Step = Callable[..., Tensor]
# Records a step on tensors that will be overwritten in place. Returns what replays it.
Capture = Callable[[Step, Sequence[Tensor]], Callable[[], Tensor]]


def batch_buckets(max_batch: int) -> list[int]:
    return [*(2**n for n in range(max_batch.bit_length()) if 2**n < max_batch), max_batch]


class CudaCapture:
    """Its graphs share one memory pool, so a result must be read before any other replay."""

    def __init__(self) -> None:
        self._pool: Any = torch.cuda.graph_pool_handle()

    def __call__(self, step: Step, inputs: Sequence[Tensor]) -> Callable[[], Tensor]:
        # cuBLAS and cuDNN set themselves up on first use, which must not be recorded.
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            step(*inputs)
        torch.cuda.current_stream().wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self._pool, capture_error_mode="thread_local"):
            output = step(*inputs)

        def replay() -> Tensor:
            graph.replay()
            return output

        return replay


def default_capture(device: torch.device) -> Capture | None:
    return CudaCapture() if device.type == "cuda" else None


class BucketedStep:
    """Runs a step whose inputs and output all have the batch as their first axis.

    A batch is padded to its bucket with copies of `padding`, one row per input, which must point
    at a slot that no stream owns. With no `capture` the step runs as it is, unpadded.
    """

    def __init__(
        self, step: Step, padding: Sequence[Tensor], max_batch: int, capture: Capture | None
    ) -> None:
        self._step, self._padding = step, padding
        self._graphs: dict[int, tuple[list[Tensor], Callable[[], Tensor]]] = {}
        if capture:
            # The largest first, so that the others reuse its memory.
            for size in reversed(batch_buckets(max_batch)):
                inputs = [row.expand(size, *row.shape).clone() for row in padding]
                self._graphs[size] = inputs, capture(step, inputs)

    def __call__(self, *inputs: Tensor) -> Tensor:
        """Inputs may be on any device. The result is on the CPU: this is the step's one sync."""
        if not self._graphs:
            device = self._padding[0].device
            return self._step(*(tensor.to(device) for tensor in inputs)).cpu()
        count = len(inputs[0])
        buffers, replay = self._graphs[min(size for size in self._graphs if size >= count)]
        for buffer, tensor, row in zip(buffers, inputs, self._padding, strict=True):
            buffer[:count].copy_(tensor, non_blocking=True)
            buffer[count:] = row
        return replay()[:count].to("cpu", copy=True)
