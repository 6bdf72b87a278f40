"""One segment's progress through the talker: its text track, and when it may or must end.

It keeps all its tokens and frames, so it can be replayed whenever its KV blocks are taken.
"""

import math
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from serve_app.errors import RequestError
from serve_app.models.base import Input, StreamSpec
from serve_app.models.qwen3.config import FRAME_DTYPE, Config
from serve_app.models.qwen3.reference import Reference
from serve_app.models.runtime.prompt_cache import Prompt
from serve_app.models.runtime.text_reader import TextReader

_MIN_FRAMES = 2
_FRAMES_PER_S = 12.5
# A generation that runs away is cut at this much over the time that its text should take.
_BUDGET_BASE_S, _BUDGET_FACTOR = 3.5, 2.0
_INSTRUCTED_BUDGET_FACTOR = 1.5  # The instruction may ask for slow speech.


class Layout(NamedTuple):
    """A prompt, as ids."""

    text: list[int]  # One for each position.
    voice_codes: list[int]
    speech_codes: list[int]
    num_tokens: int  # Of the stream's own.


class LmStream:
    num_step_positions = 1

    def __init__(self, slot: int, spec: StreamSpec, reader: TextReader, config: Config) -> None:
        self.slot, self.spec = slot, spec
        self._reader, self._config = reader, config
        self._text = self._unsettled = ""
        self._num_own_tokens = 0
        self._expected_s = 0.0
        self.tokens: list[int] = []
        num_codes = config.talker_config.num_code_groups
        done = np.frombuffer(spec.done_frames, FRAME_DTYPE).reshape(-1, 1, num_codes)
        self.frames: list[NDArray[Any]] = list(done)  # Each [1, 16].
        self.max_frames = math.inf  # Until the text ends it makes one a token, so cannot run away.
        self.has_ended = False
        self.is_whole = False  # Decided by the inputs and not by timing, so a replay decides alike.
        self.layout: Layout | None = None
        self.num_positions = 0  # In the KV cache.
        self.awaited: Future[Prompt | RequestError] | None = None  # Until it is `reference`.
        self.reference: Reference | None = None
        self.num_clip_frames = 0  # With the lead-in's.
        self.lead_in: NDArray[Any] | None = None  # [T, 16], once it is taken.

    def take_reference(self) -> RequestError | None:
        """If it has come. Its transcript is read as the start of the text."""
        if self.awaited and self.awaited.done():
            if isinstance(prompt := self.awaited.result(), RequestError):
                return prompt
            self.awaited, self.reference = None, Reference(*prompt)
            self.num_clip_frames = len(self.reference.codes)
            self.tokens[:0] = self.reference.tokens.tolist()
        return None

    def take_lead_in(self, room: float) -> bool:
        """If it fits in that many more positions. It is read as more of the clip."""
        if not (self.spec.lead_in and self.is_whole):
            return False
        text, frames = self.spec.lead_in
        width = self._config.talker_config.num_code_groups
        codes = np.frombuffer(frames, FRAME_DTYPE).reshape(-1, width)
        tokens = [*self._reader.encode(text + self._text.strip()), self._config.tts_eos_token_id]
        if len(codes) + len(tokens) - self._num_own_tokens > room:
            return False
        self.tokens[-self._num_own_tokens :] = tokens
        self.lead_in, self.num_clip_frames = codes, self.num_clip_frames + len(codes)
        return True

    def push(self, item: Input) -> None:
        text = "".join(chunk.text for chunk in item.chunks)
        self._text += text
        self._expected_s += self._reader.speech_s(text)
        tokens, self._unsettled = self._reader.encode_settled(self._unsettled + text)
        if item.end:
            tokens += [
                *self._reader.encode(self._unsettled.rstrip()),
                self._config.tts_eos_token_id,
            ]
            self.has_ended, self.is_whole = True, not self._num_own_tokens
        self.tokens += tokens
        self._num_own_tokens += len(tokens)
        if item.end:
            self.max_frames = self._budget_s() * _FRAMES_PER_S

    @property
    def is_ready(self) -> bool:
        # The model has no input that means "more text is coming", so a late stream pauses.
        has_token = len(self.tokens) > self.num_clip_frames + len(self.frames)
        return has_token or self.has_ended or self.awaited is not None  # Steps prepare a voice.

    @property
    def num_prompt_positions(self) -> int:
        """With a position for each frame that it has made."""
        assert self.layout is not None
        return len(self.layout.text) + len(self.frames)

    def token_after(self, num_frames: int) -> int:
        """The text that goes in with the last of that many frames."""
        assert self.layout is not None
        index = self.layout.num_tokens + num_frames - 1
        return self.tokens[index] if index < len(self.tokens) else self._config.tts_pad_token_id

    @property
    def may_end(self) -> bool:
        """Left to itself the model sometimes ends before it has read all the text."""
        assert self.layout is not None
        num_unread = len(self.tokens) - self.layout.num_tokens
        if self.lead_in is not None:  # It once ended at that very frame. No speech is this fast.
            num_unread = self._num_own_tokens
        return self.has_ended and len(self.frames) >= max(num_unread, _MIN_FRAMES)

    def _budget_s(self) -> float:
        speech_s = max(_BUDGET_FACTOR * self._expected_s, self._num_own_tokens / _FRAMES_PER_S)
        factor = _INSTRUCTED_BUDGET_FACTOR if self.spec.instruction else 1
        return factor * (_BUDGET_BASE_S + speech_s)
