import pytest
import torch
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from serve_app.models.qwen3.predictor import NOT_FINITE
from serve_app.models.runtime.sampling import Uniforms, sample
from tests.support.qwen3_random import random_predictor


@pytest.mark.parametrize(("temperature", "top_k", "top_p"), [(0.9, 5, 1.0), (1.5, 20, 0.7)])
def test_the_distribution_is_that_of_transformers(temperature, top_k, top_p):
    logits = torch.randn(1, 30, generator=torch.Generator().manual_seed(0))
    uniform = torch.arange(4000) / 4000
    tokens = sample(
        logits.expand(4000, -1), torch.full((4000,), temperature), uniform, top_k, top_p
    )
    for warp in (
        TemperatureLogitsWarper(temperature),
        TopKLogitsWarper(top_k),
        TopPLogitsWarper(top_p),
    ):
        logits = warp(None, logits)
    torch.testing.assert_close(
        tokens.bincount(minlength=30) / 4000, logits.softmax(-1)[0], atol=1e-3, rtol=0
    )


def step(predictor, hidden, may_end):
    for slot in range(len(hidden)):
        predictor.start(slot, seed=0, temperature=0)
    return predictor.step(torch.tensor(list(enumerate(may_end))), hidden)


def test_only_audio_codes_come_until_the_stream_may_end():
    predictor = random_predictor("tiny", 2)
    head = predictor._first_head(torch.eye(64)).T
    codes = step(predictor, 10 * head[[2150, 2150]], [True, False])
    assert codes[0, 0] == 2150
    assert codes[1].max() < 2048
    assert step(predictor, 10 * head[[3000]], [True])[0, 0] < 2048


def test_a_non_finite_row_is_marked_and_leaves_the_others_alone():
    hidden = torch.randn(2, 64)
    expected = step(random_predictor("tiny", 2), hidden, [False, False])
    hidden[0, 3] = torch.nan
    codes = step(random_predictor("tiny", 2), hidden, [False, False])
    assert (codes[0] == NOT_FINITE).all()
    assert torch.equal(codes[1], expected[1])


def test_the_draws_are_splitmix64s_from_any_step_in_any_batch():
    # The generator's published first numbers for this seed.
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423, 4593380528125082431]
    expected = [(number >> 40) / 2**24 for number in published]
    uniforms = Uniforms(3, 2, torch.device("cpu"))
    uniforms.start(2, 1234567, num_done_steps=0)
    uniforms.start(0, 1234567, num_done_steps=1)
    assert uniforms.draw(torch.tensor([2, 0])).ravel().tolist() == expected
    assert uniforms.draw(torch.tensor([2]))[0].tolist() == expected[2:]
