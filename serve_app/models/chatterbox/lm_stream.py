"""One segment in the LM: the voice, all the text and a start token, and then a token a step."""

from collections.abc import Callable
from itertools import takewhile

from torch import Tensor

from serve_app.models.base import Input, StreamSpec
from serve_app.models.chatterbox.config import START, STOP, TOKEN_BITS, TOKEN_MASK
from serve_app.models.chatterbox.voices import LmVoice
from serve_app.models.runtime.lm.token_stream import TokenStream
from serve_app.models.runtime.text_reader import TextReader

# The table of inputs has the speech tokens, and then the text's.
FIRST_TEXT_ROW = STOP + 1
# A segment closes with three frames of silence. Each is a stop token, so that they are journalled
# and replayed like any other. After them it is made to draw a token that the model does not have.
_CLOSING_FRAMES, END = 3, STOP + 1
NO_TOKEN = -1
_MAX_STARTS = (1 << 16 - TOKEN_BITS) - 1  # In a row: what a frame can count.

MAX_FRAMES = 1000
_FRAMES_PER_S = 25
_BUDGET_BASE_S, _BUDGET_FACTOR, _BUDGET_PER_TAG_S = 4, 3, 2

# Marks that the model seldom saw in training.
_PLAIN_MARKS = str.maketrans({"…": ", "} | dict(zip(":—–“”‘’", ",--\"\"''", strict=True)))


def as_trained(text: str) -> str:
    """With a capital, plain marks and a closing one, as the makers give it."""
    text = " ".join(text.split())
    text = (text[:1].upper() + text[1:]).translate(_PLAIN_MARKS).replace(" ,", ",").rstrip()
    return text if text.endswith(tuple(".!?-,")) else f"{text}."


class LmStream(TokenStream):
    end_token = END

    def __init__(
        self,
        spec: StreamSpec,
        reader: TextReader,
        embed_speaker: Callable[[Tensor], Tensor],
        built_in: LmVoice,
    ) -> None:
        super().__init__(spec)
        self._reader, self._embed_speaker = reader, embed_speaker
        self.voice = None if spec.clone else built_in
        self._text, self._has_ended = "", False

    def read(self, item: Input) -> None:
        self._text += "".join(chunk.text for chunk in item.chunks)
        self._has_ended |= item.end

    def next_rows(self) -> list[int] | None:
        if self.drawn:
            return self.drawn[-1:]
        if not self._has_ended:
            return None
        assert self.voice
        voice, text = LmVoice(*self.voice), as_trained(self._text)
        budget_s = _BUDGET_BASE_S + _BUDGET_FACTOR * self._reader.speech_s(text)
        budget_s += _BUDGET_PER_TAG_S * text.count("[")
        self.max_frames = min(MAX_FRAMES, int(budget_s * _FRAMES_PER_S))
        self.prefix = self._embed_speaker(voice.speaker)
        text_rows = [FIRST_TEXT_ROW + token for token in self._reader.encode(text)]
        return [*voice.tokens.tolist(), *text_rows, START]

    def rules(self) -> tuple[int, int, int]:
        """Whether it is the first draw, whether it may draw a start, and what it must draw."""
        num_stops = self._run_of(STOP)
        forced = END if num_stops >= _CLOSING_FRAMES else STOP if num_stops else NO_TOKEN
        return not self.drawn, self._run_of(START) < _MAX_STARTS, forced

    def frame_of(self, token: int) -> int | None:
        return None if token == START else token | self._run_of(START, skip=1) << TOKEN_BITS

    def tokens_in(self, frame: int) -> list[int]:
        return [START] * (frame >> TOKEN_BITS) + [frame & TOKEN_MASK]

    def _run_of(self, token: int, skip: int = 0) -> int:
        latest = self.drawn[-1 - skip : -2 - _MAX_STARTS : -1]
        return sum(1 for _ in takewhile(token.__eq__, latest))
