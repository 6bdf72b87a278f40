"""One segment's progress through the talker: its text track, and when it may or must end."""

from collections import deque
from concurrent.futures import Future

from serve_app.errors import RequestError
from serve_app.models.base import Input, StreamSpec
from serve_app.models.qwen3.prompt_cache import Prompt
from serve_app.models.qwen3.reference import Reference
from serve_app.models.qwen3.tokenizer import Tokenizer
from serve_app.text.duration import estimate_speech_s

_MIN_FRAMES = 2
_FRAMES_PER_S = 12.5
# A generation that runs away is cut at this much over the time that its text should take.
_BUDGET_BASE_S, _BUDGET_FACTOR = 3.5, 2.0
_INSTRUCTED_BUDGET_FACTOR = 1.5  # The instruction may ask for slow speech.


class LmStream:
    def __init__(self, slot: int, spec: StreamSpec, tokenizer: Tokenizer, end_token: int) -> None:
        self.slot, self.spec = slot, spec
        self._tokenizer, self._end_token = tokenizer, end_token
        self._unsettled = ""
        self._num_tokens = 0
        self._expected_s = 0.0
        self.tokens: deque[int] = deque()  # Not yet fed to the talker.
        self.has_ended = False
        self.num_positions = 0  # Given to the talker so far; 0 until the prompt is.
        self.num_frames = spec.num_done_frames
        self.is_whole = False  # Decided by the inputs and not by timing, so a replay decides alike.
        self.awaited: Future[Prompt | RequestError] | None = None  # Until it is `reference`.
        self.reference: Reference | None = None

    def take_reference(self) -> RequestError | None:
        """If it has come. Its transcript is read as the start of the text."""
        if self.awaited and self.awaited.done():
            if isinstance(prompt := self.awaited.result(), RequestError):
                return prompt
            self.awaited, self.reference = None, Reference(*prompt)
            self.tokens.extendleft(reversed(self.reference.tokens.tolist()))
        return None

    @property
    def num_clip_frames(self) -> int:
        return len(self.reference.codes) if self.reference else 0

    def push(self, item: Input) -> None:
        text = "".join(chunk.text for chunk in item.chunks)
        self._expected_s += estimate_speech_s(text)
        tokens, self._unsettled = self._tokenizer.encode_settled(self._unsettled + text)
        if item.end:
            tokens += [*self._tokenizer.encode(self._unsettled.rstrip()), self._end_token]
            self.has_ended, self.is_whole = True, not self._num_tokens
        self.tokens.extend(tokens)
        self._num_tokens += len(tokens)

    @property
    def is_ready(self) -> bool:
        if self.awaited:
            return True  # Steps are what prepares it.
        # The model has no input that means "more text is coming", so a late stream pauses.
        num_prefilled = (
            0 if self.num_positions else self.num_clip_frames + self.spec.num_done_frames
        )
        return len(self.tokens) > num_prefilled or self.has_ended

    @property
    def may_end(self) -> bool:
        """Left to itself the model sometimes ends before it has read all the text."""
        return self.has_ended and not self.tokens and self.num_frames >= _MIN_FRAMES

    @property
    def is_over_budget(self) -> bool:
        if not self.has_ended:
            return False  # It makes one frame a token, so it cannot run away.
        speech_s = max(_BUDGET_FACTOR * self._expected_s, self._num_tokens / _FRAMES_PER_S)
        budget_s = _BUDGET_BASE_S + speech_s
        if self.spec.instruction:
            budget_s *= _INSTRUCTED_BUDGET_FACTOR
        return self.num_frames >= budget_s * _FRAMES_PER_S
