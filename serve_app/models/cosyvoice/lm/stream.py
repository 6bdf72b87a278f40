"""One segment's inputs to the LM, in the two layouts that it was trained on.

Whole text:  start, instruction, text, task, speech.
Live text:   start, instruction, then 5 tokens and 15 frames in turn; the last text, task, speech.

A clip's transcript is the start of the text, and its frames are the start of the speech.
A lead-in's follow them.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from serve_app.models.base import Input, LeadIn, StreamSpec
from serve_app.models.cosyvoice.config import Version
from serve_app.models.cosyvoice.decoder.shape import MAX_FRAMES, MUTE, TOKEN_MASK
from serve_app.models.cosyvoice.lm.sampler import WINDOW
from serve_app.models.runtime.lm.frames import FRAME_DTYPE
from serve_app.models.runtime.lm.token_stream import TokenStream
from serve_app.models.runtime.text_reader import TextReader

MAX_POSITIONS = 2304  # The longest clip has 750 frames, a segment 1,000, and the rest is for text.
BLOCK_TOKENS, _BLOCK_FRAMES = 5, 15
_MIN_FRAMES_PER_TOKEN, _MAX_FRAMES_PER_TOKEN = 2, 20
_LEAST_BUDGET = 75  # Frames. One token may be a long word.
_MAX_SILENT_FRAMES = 5  # In a row. Later ones are mute.
# The LM may end a block early, with a fill token. That is no frame, but a resumed stream must know
# of it, so two bits of the next frame count those before it.
_FILLS_SHIFT, _MAX_FILLS = 13, 3


@dataclass(frozen=True)
class Alphabet:
    """How text becomes rows of the engine's table. A speech token is its own row."""

    version: Version
    reader: TextReader
    first_text_row: int
    end_of_prompt: int  # A text token.

    def rows(self, tokens: Sequence[int]) -> list[int]:
        return [self.first_text_row + token for token in tokens]


class SpeechStream(TokenStream):
    """Its voice is the clip's text tokens and speech tokens."""

    def __init__(self, alphabet: Alphabet, spec: StreamSpec) -> None:
        self._alphabet, self._version = alphabet, alphabet.version
        super().__init__(spec)
        self.end_token, self.max_frames = self._version.end_token, MAX_FRAMES
        self._own_text, self._unsettled, self._num_own_tokens = "", "", 0
        self._has_ended = self._is_whole = False
        # Version 2 reads an instruction as text: in blocks, it would have to speak before any word.
        self._needs_whole = bool(spec.instruction and not self._version.system_prompt)
        # Rows that are not laid out yet: text, and the clip's speech. Then those that are.
        self._text: list[int] = []
        self._clip: list[int] = []
        self._laid_out: list[int] = []
        self._has_started = self._is_past_text = False
        self._block_room = 0  # Frames.
        self._recent = deque([-1] * WINDOW, WINDOW)
        self._num_fills = self._num_silent = 0

    def read(self, item: Input) -> None:
        reader, text = self._alphabet.reader, "".join(chunk.text for chunk in item.chunks)
        self._own_text += text
        tokens, self._unsettled = reader.encode_settled(self._unsettled + text)
        if item.end:
            tokens += reader.encode(self._unsettled.rstrip())
            # Decided by the inputs and not by timing, so a replay decides alike.
            self._has_ended, self._is_whole = True, self._needs_whole or not self._num_own_tokens
        self._text += self._alphabet.rows(tokens)
        self._num_own_tokens += len(tokens)
        if item.end:
            budget = max(_LEAST_BUDGET, _MAX_FRAMES_PER_TOKEN * self._num_own_tokens)
            self.max_frames = min(MAX_FRAMES, budget)

    def next_rows(self) -> list[int] | None:
        if not self._has_ended and (self._needs_whole or not self._num_own_tokens):
            return None  # It is not known yet which layout it has.
        if not self._has_started:
            self._start()
        while not (self._is_past_text or self._block_room):
            if len(self._text) >= BLOCK_TOKENS and not self._is_whole:
                self._open_block()
            elif self._has_ended:
                self._laid_out += [*self._text, self._version.task_row, *self._clip]
                self._is_past_text = True
            else:
                return None
        rows, self._laid_out = self._laid_out, []
        return rows

    def rules(self) -> Sequence[int]:
        is_long_enough = self.num_frames >= _MIN_FRAMES_PER_TOKEN * self._num_own_tokens
        may_fill = not self._is_past_text and self._num_fills < _MAX_FILLS
        return self._is_past_text and is_long_enough, may_fill, *self._recent

    def frame_of(self, token: int) -> int | None:
        self._recent.append(token)
        if token == self._version.fill_token:
            self._num_fills, self._block_room = self._num_fills + 1, 0
            return None
        self._laid_out.append(token)
        if self._block_room:
            self._block_room -= 1
            if not self._block_room:  # A fill must follow, so no step is spent on drawing it.
                self._recent.append(self._version.fill_token)
        self._num_silent = (self._num_silent + 1) * (token in self._version.silent_tokens)
        fills, self._num_fills = self._num_fills, 0
        return token | fills << _FILLS_SHIFT | MUTE * (self._num_silent > _MAX_SILENT_FRAMES)

    def tokens_in(self, frame: int) -> list[int]:
        num_fills = frame >> _FILLS_SHIFT & _MAX_FILLS
        return [self._version.fill_token] * num_fills + [frame & TOKEN_MASK]

    def _start(self) -> None:
        alphabet, version, style = self._alphabet, self._version, self.spec.instruction
        self._has_started, self._laid_out = True, [version.start_row]
        if self.voice and not style:  # A clip's own manner would override the instruction.
            transcript, self._clip = (tensor.tolist() for tensor in self.voice)
            self._text[:0] = alphabet.rows(transcript)
        if instruction := f"{version.system_prompt} {style}".strip():
            rows = alphabet.rows([*alphabet.reader.encode(instruction), alphabet.end_of_prompt])
            if version.system_prompt:
                self._laid_out += rows
            else:
                self._text[:0] = rows
        if self.spec.lead_in and self._is_whole:
            self._take_lead_in(self.spec.lead_in)

    def _take_lead_in(self, lead_in: LeadIn) -> None:
        """If the longest speech would still fit after it."""
        alphabet, frames = self._alphabet, np.frombuffer(lead_in.frames, FRAME_DTYPE).tolist()
        text = self._text[: len(self._text) - self._num_own_tokens]
        text += alphabet.rows(alphabet.reader.encode(lead_in.text + self._own_text.strip()))
        clip = self._clip + [frame & TOKEN_MASK for frame in frames if not frame & MUTE]
        if len(self._laid_out) + len(text) + len(clip) < MAX_POSITIONS - MAX_FRAMES:
            self._text, self._clip = text, clip

    def _open_block(self) -> None:
        known = self._clip[:_BLOCK_FRAMES]
        self._laid_out += self._text[:BLOCK_TOKENS] + known
        del self._text[:BLOCK_TOKENS], self._clip[:_BLOCK_FRAMES]
        self._block_room = _BLOCK_FRAMES - len(known)
