"""One segment's progress through the LM: five tokens are read, then six frames are made.

What goes in depends on the text and the frames alone, and never on when the text came.
"""

import math
from typing import NamedTuple

import numpy as np

from serve_app.models.base import Input, StreamSpec
from serve_app.models.runtime.text_reader import TextReader
from serve_app.models.vibevoice.config import FRAME_DTYPE, SAMPLE_RATE, DecoderConfig
from serve_app.models.vibevoice.voice import Floats

BLOCK_TOKENS, BLOCK_FRAMES = 5, 6
MAX_FRAMES = 540  # 72 s, for a segment that should take 30 at most.
MAX_TOKENS = MAX_FRAMES // BLOCK_FRAMES * BLOCK_TOKENS
# A generation that runs away is cut at this much over the time that its text should take.
_BUDGET_BASE_S, _BUDGET_FACTOR = 3.5, 2.0
_PLAIN_QUOTES = str.maketrans("’“”", '\'""')  # As the makers' demo gives them.


class Pending(NamedTuple):
    """What the stacks must read before a stream's next frame."""

    tokens: list[int]
    latents: list[Floats]
    is_text: list[bool]  # For each of the upper stack's positions, in order.


class LmStream:
    def __init__(
        self, slot: int, spec: StreamSpec, reader: TextReader, config: DecoderConfig
    ) -> None:
        self.slot, self.voice = slot, spec.voice
        self._reader, self._latent_size = reader, config.latent_size
        self._frame_s = config.samples_per_frame / SAMPLE_RATE
        self._unsettled, self._expected_s, self._has_ended = "", 0.0, False
        self._tokens: list[int] = []
        done = np.frombuffer(spec.done_frames, FRAME_DTYPE).reshape(-1, config.latent_size)
        self.latents: list[Floats] = list(done)
        self._num_read_tokens = self._num_read_frames = 0
        self._may_end = False
        self._max_frames = MAX_FRAMES
        self._rng = spec.rng()
        self._rng.standard_normal(done.shape, np.float32)  # The done frames' noise.

    def push(self, item: Input) -> None:
        more = "".join(chunk.text for chunk in item.chunks).translate(_PLAIN_QUOTES)
        self._expected_s += self._reader.speech_s(more)
        text = self._unsettled + more if self._tokens else (self._unsettled + more).lstrip()
        # Trailing space waits: at the end a newline takes its place, and may join the last token.
        words = text.rstrip()
        if item.end:
            self._tokens += self._reader.encode(words + "\n")
            self._has_ended, self._max_frames = True, min(MAX_FRAMES, self._budget_frames())
        else:
            tokens, rest = self._reader.encode_settled(words)
            self._tokens += tokens
            self._unsettled = rest + text[len(words) :]

    @property
    def is_ready(self) -> bool:
        # A short block would tell the model that the text is over, so a late stream pauses.
        return self._has_ended or len(self._tokens) >= _tokens_before(len(self.latents))

    @property
    def has_started(self) -> bool:
        return self._num_read_tokens > 0

    @property
    def num_pending(self) -> int:
        """The positions of its next step in the upper stack, with its twin's."""
        num_tokens = min(len(self._tokens), _tokens_before(len(self.latents)))
        return num_tokens - self._num_read_tokens + 2 * (len(self.latents) - self._num_read_frames)

    def take_pending(self) -> Pending:
        """Usually the last frame, and after every sixth a block too. On resuming, everything."""
        first_token, first_frame = self._num_read_tokens, self._num_read_frames
        is_text: list[bool] = []
        for frame in range(first_frame, len(self.latents) + 1):
            num_tokens = min(len(self._tokens), _tokens_before(frame))
            is_text += [True] * (num_tokens - self._num_read_tokens) + [False]
            self._num_read_tokens = num_tokens
        is_text.pop()  # The frame that is yet to be made.
        self._num_read_frames = len(self.latents)
        is_all_read = self._has_ended and self._num_read_tokens == len(self._tokens)
        self._may_end = is_all_read and not is_text[-1]
        tokens = self._tokens[first_token : self._num_read_tokens]
        return Pending(tokens, self.latents[first_frame:], is_text)

    @property
    def may_end(self) -> bool:
        """After a frame, as the makers' does. But never with text unread, which would be lost."""
        return self._may_end

    @property
    def is_over_budget(self) -> bool:
        return len(self.latents) >= self._max_frames

    def draw_noise(self) -> Floats:
        return self._rng.standard_normal(self._latent_size, np.float32)

    def _budget_frames(self) -> int:
        reading_s = math.ceil(len(self._tokens) / BLOCK_TOKENS) * BLOCK_FRAMES * self._frame_s
        speech_s = max(_BUDGET_FACTOR * self._expected_s, reading_s)
        return round((_BUDGET_BASE_S + speech_s) / self._frame_s)


def _tokens_before(frame: int) -> int:
    return (frame // BLOCK_FRAMES + 1) * BLOCK_TOKENS
