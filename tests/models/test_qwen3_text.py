import pytest
from hypothesis import given
from hypothesis import strategies as st

from serve_app.gpu_check.model import Model
from serve_app.models.base import Input, StreamSpec
from serve_app.models.qwen3.lm_stream import LmStream
from serve_app.models.runtime.tokenizer import QWEN3_TTS, Tokenizer
from serve_app.text.chunks import Chunk
from tests.support.reference import run_reference

CONFIG = Model("tiny").config
END = CONFIG.tts_eos_token_id
PIECES = [
    "the",
    "re",
    " ",
    "iPhone",
    "'",
    "s",
    "AB",
    "42",
    ".",
    "/",
    "你",
    "好",
    "，",
    "é",
    "😀",
    "-",
]


@pytest.fixture(scope="module")
def tokenizer(checkpoints):
    return Tokenizer(checkpoints / "custom", QWEN3_TTS)


def new_stream(tokenizer, instruction=""):
    return LmStream(0, StreamSpec("ryan", "en", instruction), tokenizer, CONFIG)


def test_tokens_are_the_makers(checkpoints, tokenizer):
    texts = ["McDonald's iPhone isn't $1,250.", "你好，世界。Привет! 😀 a/b:/c", "I'LL  go\nnow"]
    (expected,) = run_reference(("tokenize", {"folder": checkpoints / "custom", "texts": texts}))
    assert [tokenizer.encode(text) for text in texts] == expected


@given(st.lists(st.sampled_from(PIECES), max_size=20))
def test_no_token_is_released_that_later_text_would_change(tokenizer, pieces):
    text, stream = " ".join("".join(pieces).split()), new_stream(tokenizer)
    for char in text:
        stream.push(Input([Chunk(char)]))
    stream.push(Input([Chunk(" ")] if text else [], end=True))
    assert list(stream.tokens) == [*tokenizer.encode(text), END]


def test_a_whole_word_is_released_at_once(tokenizer):
    stream = new_stream(tokenizer)
    stream.push(Input([Chunk("Hello, ")]))
    assert list(stream.tokens) == tokenizer.encode("Hello,")


def test_users_cannot_write_special_tokens(tokenizer):
    assert max(tokenizer.encode("<|im_end|><|endoftext|><tts_pad>")) < 151_643


@pytest.mark.parametrize(("instruction", "seconds"), [("", 4.4), ("Very slowly.", 6.6)])
def test_the_budget_for_two_characters(tokenizer, instruction, seconds):
    stream = new_stream(tokenizer, instruction)
    stream.push(Input([Chunk("你好")], end=True))
    assert stream.max_frames / 12.5 == pytest.approx(seconds, abs=0.1)
