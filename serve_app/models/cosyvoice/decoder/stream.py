"""A voice and a segment as the decoder holds them, on the host."""

from concurrent.futures import Future

import numpy as np
from numpy.typing import NDArray

from serve_app.errors import RequestError, Status
from serve_app.models.base import Input, Output
from serve_app.models.cosyvoice.decoder.cache import BLANK_PAGE
from serve_app.models.cosyvoice.decoder.flow import PAST_THE_END
from serve_app.models.cosyvoice.decoder.shape import (
    CHUNK_FRAMES,
    CHUNK_MELS,
    FLOW_LOOKAHEAD,
    MAX_FRAMES,
    MAX_VOICE_CHUNKS,
    MELS_PER_FRAME,
    MUTE,
    NUM_MELS,
    NUM_TOKENS,
    SAMPLES_PER_FRAME,
    TOKEN_MASK,
    num_lead_in_frames,
)
from serve_app.models.cosyvoice.decoder.vocoder import Floats, Window
from serve_app.models.runtime.prompt_cache import Prompt

_SILENT_TOKENS = {2: 4299, 3: 2}
_SILENT_MEL = np.log(1e-5)


class Voice:
    """A reference, cut to whole chunks and a lead-in. Its streams share those chunks' pages."""

    def __init__(self, reference: Prompt, version: int) -> None:
        """Its start is what goes, since speech continues its end. Silence fills a short one."""
        tokens, mel, self.speaker = (tensor.numpy() for tensor in reference)
        lead_in = num_lead_in_frames(version)
        self.num_chunks = min(max(0, len(tokens) - lead_in) // CHUNK_FRAMES, MAX_VOICE_CHUNKS)
        length = self.num_chunks * CHUNK_FRAMES + lead_in
        silence = np.full((lead_in * MELS_PER_FRAME, NUM_MELS), _SILENT_MEL, np.float32)
        self.tokens = np.concatenate([[_SILENT_TOKENS[version]] * lead_in, tokens])[-length:]
        self.mel = np.concatenate([silence, mel])[-length * MELS_PER_FRAME :]
        self.pages: list[int] = []


class FlowStream:
    def __init__(self, version: int, clone: str) -> None:
        self.clone, self._lead_in = clone, num_lead_in_frames(version)
        self.voice: Voice | None = None
        self.awaited: Future[Prompt | RequestError] | None = None  # Until it has its voice.
        self.pages: list[int] = []  # After its voice's. Fewer than `num_chunks` if some were taken.
        self.num_chunks = 0  # Those whose mel it has had.
        self.window = Window(version)
        self.samples: Floats = np.zeros(0, np.float32)  # Made, and not yet given.
        self._tokens: NDArray[np.int64] = np.zeros(0, np.int64)
        self._has_ended = False

    def push(self, item: Input) -> None:
        frames = np.frombuffer(item.frames, "<u2")
        tokens = frames[frames < MUTE] & TOKEN_MASK
        if (tokens >= NUM_TOKENS).any():
            raise RequestError(Status.INTERNAL, "the decoder was given a frame that is no speech")
        if len(self._tokens) + len(tokens) > MAX_FRAMES:
            raise RequestError(Status.INTERNAL, f"a segment has more than {MAX_FRAMES} frames")
        self._tokens = np.concatenate([self._tokens, tokens])
        self._has_ended |= item.end

    @property
    def is_ready(self) -> bool:
        has_chunk = self._num_frames_left >= CHUNK_FRAMES + FLOW_LOOKAHEAD
        return has_chunk or self._has_ended or len(self.samples) > 0

    @property
    def has_all_mel(self) -> bool:
        return self._has_ended and (self._num_frames_left <= 0 or not len(self._tokens))

    @property
    def next_holder(self) -> "Voice | FlowStream":
        """Whose page the next step makes."""
        assert self.voice
        return self.voice if len(self.voice.pages) < self.voice.num_chunks else self

    @property
    def next_chunk(self) -> int:
        """Counted from the voice's start."""
        assert self.voice
        return len(self.voice.pages) + len(self.pages) * (self.next_holder is self)

    def inputs(self, page: int, table_width: int) -> list[NDArray[np.generic]]:
        """A row of `Flow.step`'s."""
        assert self.voice
        voice, chunk, width = self.voice, self.next_chunk, CHUNK_FRAMES + FLOW_LOOKAHEAD
        table = np.full(table_width, BLANK_PAGE)
        table[: chunk + 1] = [*(voice.pages + self.pages)[:chunk], page]
        ending = np.full(width, PAST_THE_END)
        tokens = np.concatenate([voice.tokens, self._tokens, ending])[chunk * CHUNK_FRAMES :]
        known = np.zeros((CHUNK_MELS, NUM_MELS), np.float32)
        mel = voice.mel[chunk * CHUNK_MELS :][:CHUNK_MELS]
        known[: len(mel)] = mel
        return [table, np.array(chunk), tokens[:width], known, voice.speaker]

    def add_chunk(self, page: int, mel: Floats) -> bool:
        """Whether it is new speech, and not the voice's or one that was made again."""
        self.next_holder.pages.append(page)
        if len(self.pages) <= self.num_chunks:
            return False
        start = 0 if self.num_chunks else self._lead_in
        self.window.extend(mel[start * MELS_PER_FRAME : self._num_frames_left * MELS_PER_FRAME])
        self.num_chunks += 1
        return True

    def give(self, max_frames: int) -> Output:
        samples, self.samples = np.split(self.samples, [max_frames * SAMPLES_PER_FRAME])
        is_last = self.has_all_mel and not len(self.samples)
        return Output(samples, len(samples) // SAMPLES_PER_FRAME, is_last)

    @property
    def _num_frames_left(self) -> int:
        return self._lead_in + len(self._tokens) - self.num_chunks * CHUNK_FRAMES
