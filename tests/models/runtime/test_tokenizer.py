import json
from functools import cache

import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from serve_app.models.runtime.tokenizer import GPT2, QWEN2, QWEN3_TTS, Tokenizer
from tests.support.downloads import gpt2_vocabulary

TAGS = {"[laugh]": 50_257, "[clear throat]": 50_258}
SPLITS = {"qwen3": QWEN3_TTS, "qwen2": QWEN2, "gpt2": GPT2}
PIECES = [*"'srel./[]- \n你，😀\u0301", "  ", "iPhone", "LL", "42", "[la", "ugh]", *TAGS]
texts = st.lists(st.sampled_from(PIECES), max_size=16).map("".join)


@cache
def ours(name):
    return Tokenizer(gpt2_vocabulary(), SPLITS[name], TAGS)


@cache
def theirs(name):
    folder = gpt2_vocabulary()
    lines = (folder / "merges.txt").read_text("utf-8").splitlines()[1:]
    kind = transformers.GPT2Tokenizer if name == "gpt2" else transformers.Qwen2Tokenizer
    vocabulary = json.loads((folder / "vocab.json").read_bytes())
    tokenizer = kind(vocabulary, [tuple(line.split()) for line in lines])
    tokenizer.add_tokens(list(TAGS))
    return tokenizer


@pytest.mark.parametrize("name", ["qwen2", "gpt2"])
@given(text=texts)
def test_tokens_are_those_of_transformers(name, text):
    assert ours(name).encode(text) == theirs(name).encode(text)


@pytest.mark.parametrize("name", SPLITS)
@given(text=texts)
def test_no_token_is_released_that_later_text_would_change(name, text):
    tokenizer, released, rest = ours(name), [], ""
    for char in text:
        tokens, rest = tokenizer.encode_settled(rest + char)
        released += tokens
    assert released + tokenizer.encode(rest) == tokenizer.encode(text)


@pytest.mark.parametrize("name", SPLITS)
def test_a_whole_word_or_tag_is_released_at_once(name):
    for text in ("Hello,", "So [laugh]"):
        assert ours(name).encode_settled(f"{text} ") == (ours(name).encode(text), " ")
