"""One segment in an LM that draws a token a step. A family says what goes in between the draws."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from serve_app.errors import RequestError
from serve_app.models.base import Input, StreamSpec
from serve_app.models.runtime.lm.frames import FRAME_DTYPE
from serve_app.models.runtime.lm.slots import AwaitedVoice
from serve_app.models.runtime.prompt_cache import Prompt


class TokenStream(ABC):
    """A resumed stream goes through the same calls as the first did, with its done frames in place
    of draws. So what `next_rows` gives must depend on the text and the draws, and not on timing.
    """

    end_token: int
    max_frames: float = math.inf  # It is cut there.
    prefix: Tensor | None = None  # [P, H]: inputs before its first row.

    def __init__(self, spec: StreamSpec) -> None:
        self.spec, self.slot = spec, -1
        self.awaited: AwaitedVoice | None = None
        self.voice: Prompt | None = None
        self.failure: RequestError | None = None
        self.rows: list[int] = []  # Of the engine's table, for each position.
        self.drawn: list[int] = []
        self.num_frames = 0
        self.num_positions = 0  # In the KV cache.
        self.can_draw = False  # `rows` has all that comes before the next draw.
        frames = np.frombuffer(spec.done_frames, FRAME_DTYPE).tolist()
        self._replayed = deque(token for frame in frames for token in self.tokens_in(frame))

    @abstractmethod
    def read(self, item: Input) -> None: ...

    @abstractmethod
    def next_rows(self) -> list[int] | None:
        """What goes in before the next draw, or None to wait for text. It may raise RequestError.

        It is not called before the voice has come, nor twice for one draw unless it gave None.
        """

    def rules(self) -> Sequence[int]:
        """What the sampler must know for the next draw."""
        return ()

    def frame_of(self, token: int) -> int | None:
        """Called once a draw. None if it makes no frame, and a later one will stand for it."""
        return token

    def tokens_in(self, frame: int) -> list[int]:
        return [frame]

    def push(self, item: Input) -> None:
        self.read(item)
        self.lay_out()

    @property
    def is_ready(self) -> bool:
        """Steps also prepare a voice, and report a failure."""
        return self.can_draw or self.awaited is not None or self.failure is not None

    @property
    def num_prompt_positions(self) -> int:
        return len(self.rows) + (0 if self.prefix is None else self.prefix.shape[0])

    @property
    def num_step_positions(self) -> int:
        return self.num_prompt_positions - self.num_positions

    def lay_out(self) -> None:
        """Goes as far as it can without a draw."""
        try:
            if not self._has_voice():
                return
            while not (self.can_draw or self.failure) and (rows := self.next_rows()) is not None:
                self.rows += rows
                self.can_draw = True
                if self._replayed:
                    self.take(self._replayed.popleft())
        except RequestError as error:
            self.failure = error

    def take(self, token: int) -> int | None:
        """Returns the frame that it makes."""
        self.drawn.append(token)
        self.can_draw, frame = False, self.frame_of(token)
        self.num_frames += frame is not None
        return frame

    def _has_voice(self) -> bool:
        if self.awaited and self.awaited.done():
            if isinstance(voice := self.awaited.result(), RequestError):
                raise voice
            self.awaited, self.voice = None, voice
        return self.awaited is None
