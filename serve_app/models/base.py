"""What a model family provides: a card for the router, and an engine for each stage."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from serve_app.errors import RequestError
from serve_app.text.chunks import Chunk, ChunkPolicy

DEFAULT_GPU_SHARES = {"lm": 0.7, "decoder": 0.3}


def model_id(name: str, version: str) -> str:
    return f"{name}@{version}" if version else name


@dataclass(frozen=True)
class ModelCard:
    """All that a router knows about a model."""

    name: str
    sample_rate: int
    samples_per_frame: int
    frame_bytes: int
    voices: Mapping[str, str]  # Each voice's own language. The first voice is the default.
    languages: tuple[str, ...]  # BCP 47.
    chunking: ChunkPolicy
    scripts: tuple[str, ...] = ()  # The Unicode scripts that it can read; empty for any.
    takes_instruction: bool = False
    prefers_whole_text: bool = False  # It speaks better when a segment's text is all there.
    clones_voices: bool = False
    marks_words: bool = False  # Its LM says which frames each word has.
    can_use_gpu: bool = False
    lm_reads_frames: bool = False  # To resume, the LM needs its frames and not just their count.
    decoder_context_frames: int | None = None  # How far back a sample depends; None for no limit.
    decoder_step_frames: tuple[int, ...] = ()  # What it decodes in one step; empty for any count.
    version: str = ""

    @property
    def id(self) -> str:
        return model_id(self.name, self.version)

    @property
    def labels(self) -> dict[str, str]:
        return {"model": self.name, "version": self.version}

    @property
    def frame_s(self) -> float:
        return self.samples_per_frame / self.sample_rate

    def frames_in_a_step(self, most_s: float) -> int:
        """The most frames within that time, and at least one, that the decoder takes at once."""
        count = max(1, int(most_s / self.frame_s + 1e-6))
        return max((size for size in self.decoder_step_frames if size <= count), default=count)


@dataclass(frozen=True, slots=True)
class EngineOptions:
    threads: int = 1
    gpu_share: float = 0  # 0 runs on the CPU.
    max_streams: int | None = None
    dtype: str = "auto"
    voices_dir: Path | None = None
    backbone: str = "vllm"
    kv_cache_mib: float | None = None
    max_step_s: float = 0.01


@dataclass(frozen=True, slots=True)
class StreamSpec:
    voice: str
    language: str
    instruction: str = ""
    seed: int = 0
    segment: int = 0
    temperature: float | None = None
    # An LM that takes over is given all the text again, and goes on after this many frames.
    num_done_frames: int = 0
    done_frames: bytes = b""  # See ModelCard.lm_reads_frames.
    clone: str = ""  # The id of a registered voice.

    def rng(self, *position: int) -> np.random.Generator:
        """Randomness depends on the seed and the position alone, never on batch or timing."""
        return np.random.default_rng([self.seed, self.segment, *position])


@dataclass(frozen=True, slots=True)
class Input:
    chunks: Sequence[Chunk] = ()  # For an LM.
    frames: bytes = b""  # For a decoder.
    end: bool = False


Mark = tuple[int, int, int]  # A word's number in its segment, its first frame, and its end.


@dataclass(slots=True)  # Not frozen, which takes four times as long, for each stream of each step.
class Output:
    data: NDArray[Any]  # Frames [T, width] from an LM; float32 samples from a decoder.
    num_frames: int
    finished: bool = False
    truncated: bool = False
    marks: Sequence[Mark] = ()


class EngineStream(Protocol):
    """One segment's state at one stage. Its methods are quick; the work is in `Engine.step`."""

    def push(self, item: Input) -> None: ...

    @property
    def is_ready(self) -> bool:
        """Whether a step would advance it. False while it waits for input."""


class Standing(NamedTuple):
    """How badly a stream's listener needs its next step."""

    in_hand_s: float
    is_paused: bool  # It cannot be stepped now: it waits for input, or for its listener.


S = TypeVar("S", bound=EngineStream)


class Engine(ABC, Generic[S]):
    """Advances a batch of streams by one step. It is built and used on one thread."""

    max_streams: int
    max_batch: int
    makes_one_frame: bool = False  # For each stream in a step, whatever it is allowed.
    runs_on: str = ""  # The code that does its arithmetic, for `firstword status`.
    # The stage sets these two. The first bounds the time of a step that has several streams.
    max_step_frames: int = sys.maxsize
    standing_of: Callable[[S], Standing] = staticmethod(lambda s: Standing(0, not s.is_ready))

    @property
    def num_fitting(self) -> int:
        """How many streams its memory has room for now, with those that it has."""
        return self.max_streams

    @abstractmethod
    def open(self, spec: StreamSpec) -> S: ...

    @abstractmethod
    def step(self, batch: Mapping[S, int]) -> Mapping[S, Output | RequestError]:
        """`batch` holds ready streams, most urgent first, with the most frames each may advance.

        Any may be left out of the result, and is offered again.
        """

    def prepare(self, spec: StreamSpec) -> None:
        """A quick hint that such a stream will open soon, while its text is on its way."""

    def close(self, stream: S) -> None:
        """Frees what the engine holds for a stream, in any state."""


class Family(Protocol):
    """A family's `family` module. Importing it loads no engine."""

    def locate(self, source: str) -> Path | None:
        """The model's files, downloaded if need be; None if `source` is of another family."""

    def read_card(self, path: Path) -> ModelCard: ...

    def check(self, path: Path) -> None:
        """Raises SetupError if the files are damaged."""

    def check_installed(self) -> None:
        """Raises SetupError if a package that the engines need is missing."""

    def load_lm(self, path: Path, options: EngineOptions) -> Engine[Any]: ...

    def load_decoder(self, path: Path, options: EngineOptions) -> Engine[Any]: ...
