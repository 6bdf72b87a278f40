"""A voice's three parts, ready to run: on our kernels where they can, or else on ONNX Runtime."""

import logging
import os
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from serve_app.models.piper.graph import VoiceGraph
from serve_app.models.piper.native import library, loading
from serve_app.models.piper.native.library import ONNX_RUNTIME, Kernels, NoKernels
from serve_app.models.piper.net import Floats
from serve_app.models.piper.ort import carry, encoder

T = TypeVar("T")


class Encoder(Protocol):
    def __call__(
        self, ids: Sequence[int], noise: Floats, length_scale: float, speaker: int
    ) -> tuple[NDArray[np.int64], Floats, Floats]:
        """With noise [2, N], gives each id's frames, and each frame's mean and deviation [T, C]."""


class Run(Protocol):
    """One stream's way through a chain, in pieces that equal one pass."""

    @property
    def num_waiting(self) -> int: ...

    def append(self, frames: Floats, beyond: Floats | None = None) -> None:
        """`beyond` stands in for the frames that follow, until they come."""

    def skip(self, count: int) -> None: ...

    def take(self, count: int) -> Floats:
        """The output [positions, C] for the next `count` frames."""


class Chain(Protocol):
    """The flow or the vocoder."""

    width: int
    context: int  # The frames after a frame that its output depends on.

    def start(self, speaker: int, origin: int = 0) -> Run:
        """`origin` frames of the stream come before the first that this run is given."""


def load_acoustic(graph: VoiceGraph, threads: int) -> tuple[str, tuple[Encoder, Chain]]:
    """What they run on, and the encoder and the flow."""
    if native := _on_kernels(loading.acoustic, graph, threads):
        return native
    flow = carry.Chain(graph.flow(), graph.frame_width, threads)
    return ONNX_RUNTIME, (encoder.Encoder(graph.encoder(), threads), flow)


def load_vocoder(graph: VoiceGraph, threads: int) -> tuple[str, Chain]:
    if native := _on_kernels(loading.vocoder, graph, threads):
        return native
    return ONNX_RUNTIME, carry.Chain(graph.vocoder(), graph.frame_width, threads)


def check_machine() -> None:
    """Says here if there are no kernels, so that the replicas started from here need not."""
    if _choose() is None:
        os.environ[library.VARIABLE] = ONNX_RUNTIME


def check_voice(graph: VoiceGraph) -> None:
    """Says here if the kernels do not fit the voice, which its replicas then do not."""
    if os.environ.get(library.VARIABLE) != ONNX_RUNTIME and not loading.fits(graph):
        _warn(graph.name, "the kernels were not written for its layout")


def _choose() -> Kernels | None:
    try:
        return library.choose()
    except NoKernels as reason:
        _warn("Piper", reason)
        return None


def _on_kernels(
    load: Callable[[VoiceGraph, Kernels, int], T | None], graph: VoiceGraph, threads: int
) -> tuple[str, T] | None:
    try:
        if (kernels := _choose()) and (loaded := load(graph, kernels, threads)):
            return kernels.name, loaded
    except NoKernels as reason:
        _warn(graph.name, reason)
    return None


def _warn(subject: str, reason: object) -> None:
    logging.getLogger("firstword").warning(
        "%s runs on ONNX Runtime, which is slower: %s", subject, reason
    )
