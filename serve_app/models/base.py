"""What a model family provides: a card for the router, and an engine for each stage."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from serve_app.errors import RequestError
from serve_app.text.chunks import Chunk, ChunkPolicy

DEFAULT_GPU_SHARES = {"lm": 0.7, "decoder": 0.3}


def model_id(name: str, version: str) -> str:
    return f"{name}@{version}" if version else name


class Feed(Enum):
    """When an LM can start on a segment. One that reads blocks of tokens gathers them itself."""

    LIVE = auto()  # At its first chunk.
    WHOLE_IF_THERE = auto()  # The same, but it speaks better when the text is all there.
    WHOLE = auto()  # Only once the segment has closed.


@dataclass(frozen=True, slots=True)
class TextMode:
    feed: Feed = Feed.LIVE
    chunking: ChunkPolicy = field(default_factory=ChunkPolicy)
    longest_segment_s: float = math.inf  # Segments are cut by this, if `text.segment_s` is more.
    # The longest `LeadIn` that its LM takes; 0 if it takes none. It needs `lm_reads_frames`.
    lead_in_s: float = 0


@dataclass(frozen=True, slots=True)
class DecoderShape:
    """How a decoder takes frames. Credit, step sizes and replay follow from it."""

    first_frames: int = 1  # The least that it decodes at a segment's start.
    hop_frames: int = 1  # The least that it decodes after that.
    lookahead_frames: int = 0  # What it must have beyond the frames that it decodes.
    context_frames: int | None = None  # How far back a sample depends; None for no limit.
    # Whether its samples are the same however the frames are split into steps. If not, each step
    # is exactly one chunk, `first_frames` and then `hop_frames`, so that they never vary.
    is_exact: bool = True
    step_frames: tuple[int, ...] = ()  # The counts that it takes in one step; empty for any.
    ramp_frames: tuple[int, ...] = ()  # Chunks that its engine puts between the first and the hop.
    lead_in_frames: int = 0  # An exact one hears this much of a `LeadIn`'s end before it starts.

    @property
    def frames_to_start(self) -> int:
        return self.first_frames + self.lookahead_frames

    def chunk_at(self, position: int) -> int:
        return self.hop_frames if position else self.first_frames

    def head_start_frames(self, rtf: float) -> float:
        """How long its first chunk must last, in frames, if the longer ones after it are to be in
        time. 0 if they are no longer.
        """
        later = [*self.ramp_frames, self.hop_frames] if self.hop_frames > self.first_frames else []
        ends = accumulate(later)
        return max(
            (rtf * end - (end - size) for end, size in zip(ends, later, strict=True)), default=0
        )

    def replay_from(self, position: int) -> int:
        """The frame at which another replica must begin, to give the same samples from there."""
        start = 0 if self.context_frames is None else max(0, position - self.context_frames)
        if self.is_exact:
            return start
        past_first = start - self.first_frames
        return 0 if past_first < 0 else start - past_first % self.hop_frames


@dataclass(frozen=True, slots=True)
class VoiceNeeds:
    """What a model asks of a registered voice. Its built-in ones are `ModelCard.voices`."""

    clones: bool = False
    clip_s: tuple[float, float] = (0, math.inf)  # The shortest and the longest.
    needs_transcript: bool = False


@dataclass(frozen=True)
class ModelCard:
    """All that a router knows about a model."""

    name: str
    sample_rate: int
    samples_per_frame: int
    frame_bytes: int
    voices: Mapping[str, str]  # Each voice's own language. The first voice is the default.
    languages: tuple[str, ...]  # BCP 47.
    text_mode: TextMode = field(default_factory=TextMode)
    decoder: DecoderShape = field(default_factory=DecoderShape)
    voice_needs: VoiceNeeds = field(default_factory=VoiceNeeds)
    scripts: tuple[str, ...] = ()  # The Unicode scripts that it can read; empty for any.
    tags: frozenset[str] = frozenset()  # Words that it acts out when they stand in [brackets].
    wants_watermark: bool = False  # Its makers expect its speech to be marked.
    takes_instruction: bool = False
    takes_phonemes: bool = False
    num_codebooks: int = 0  # Of a frame, if its LM can predict fewer.
    marks_words: bool = False  # Its LM says which frames each word has.
    can_use_gpu: bool = False
    lm_reads_frames: bool = False  # To resume, the LM needs its frames and not just their count.
    # A frame whose last byte has its top bit set is for the LM's record alone, and gives no audio.
    # A decoder counts only the others. It must replay from the start: see `context_frames`.
    has_mute_frames: bool = False
    version: str = ""
    commit: str = ""  # Of its files, if they are from the hub.

    @cached_property
    def id(self) -> str:
        return model_id(self.name, self.version)

    @property
    def labels(self) -> dict[str, str]:
        return {"model": self.name, "version": self.version}

    @cached_property
    def frame_s(self) -> float:
        return self.samples_per_frame / self.sample_rate

    def count_audible(self, frames: bytes | bytearray) -> int:
        if not self.has_mute_frames:
            return len(frames) // self.frame_bytes
        return sum(last < 0x80 for last in frames[self.frame_bytes - 1 :: self.frame_bytes])

    def frames_in_a_step(self, most_s: float) -> int:
        """The most frames within that time, and at least one, that the decoder takes at once."""
        count = max(1, int(most_s / self.frame_s + 1e-6))
        return max((size for size in self.decoder.step_frames if size <= count), default=count)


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
    codebooks: int | None = None  # How many an LM predicts; None for all.


class LeadIn(NamedTuple):
    """The speech just before a segment, which an LM continues as it would a voice's clip.

    Only a segment whose text comes whole has one. With live text, these models must read some
    seconds ahead of a clip, and the first audio would wait for that.
    """

    text: str  # With the space, if any, that goes before the segment's own.
    frames: bytes


@dataclass(frozen=True, slots=True)
class StreamSpec:
    voice: str
    language: str
    instruction: str = ""
    seed: int = 0
    segment: int = 0
    temperature: float | None = None
    # An LM that takes over is given all the text again, and goes on after this many frames. A
    # decoder is given the frames from `DecoderShape.replay_from` of it.
    num_done_frames: int = 0
    done_frames: bytes = b""  # See ModelCard.lm_reads_frames.
    clone: str = ""  # The id of a registered voice.
    lead_in: LeadIn | None = None  # It follows the clip. An LM with no room for it leaves it out.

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
        """Whether a step would advance it. False while it waits for input.

        Only a push, or a step that it is offered to, may change the answer.
        """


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

    FILES: str  # For errors: what its files are, and the name of one of its models.
    EXAMPLE: str

    def locate(self, source: str, revision: str | None = None) -> Path | None:
        """The model's files, downloaded if need be; None if `source` is of another family."""

    def read_card(self, path: Path) -> ModelCard: ...

    def check(self, path: Path) -> None:
        """Raises SetupError if the files are damaged."""

    def check_installed(self) -> None:
        """Raises SetupError if a package that the engines need is missing."""

    def load_phonemizer(self, path: Path) -> Callable[[Sequence[Chunk]], str] | None:
        """What shows the phonemes that the LM gets for some chunks, if it `takes_phonemes`."""

    def load_lm(self, path: Path, options: EngineOptions) -> Engine[Any]: ...

    def load_decoder(self, path: Path, options: EngineOptions) -> Engine[Any]: ...
