"""Qwen2 and GPT-2 on both backbones, against transformers. Qwen3 has its family's tests."""

from functools import cache

import pytest
import torch

from tests.support.backbones import MAX_POSITIONS, WIDTH, backbone_of, reference_model

# Slots and their counts: they join, pause, take several positions, and cross blocks' edges.
STEPS = [
    {2: 15},
    {2: 1, 0: 3},
    {0: 6, 2: 1, 1: 125},
    {2: 5, 1: 6},
    {1: 1, 0: 1},
    {0: 2, 1: 1, 2: 1},
    {1: MAX_POSITIONS - 134},
    {1: 1},
]
model_of = cache(reference_model)


def inputs(*shape):
    return torch.randn(*shape, WIDTH, generator=torch.Generator().manual_seed(1)) + 0.5


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=0)


@pytest.mark.parametrize("kind", ["torch", "vllm"])
@pytest.mark.parametrize("architecture", ["qwen2", "gpt2"])
@torch.inference_mode()
def test_states_equal_those_of_transformers(architecture, kind):
    model, x = model_of(architecture), inputs(3, MAX_POSITIONS)
    backbone, expected = backbone_of(model, kind), model(inputs_embeds=x).last_hidden_state
    for _ in range(2):  # A released slot starts afresh.
        lengths = [0, 0, 0]
        for step in STEPS:
            given = [x[slot, lengths[slot] :][:count] for slot, count in step.items()]
            found = backbone.step(list(step), list(step.values()), torch.cat(given))
            for slot, count in step.items():
                lengths[slot] += count
            assert_close(found, torch.stack([expected[slot, lengths[slot] - 1] for slot in step]))
        for slot in range(3):
            backbone.release(slot)
        assert backbone.num_free_blocks == backbone.num_blocks


@torch.inference_mode()
def test_a_slot_goes_on_from_given_keys_and_values_with_no_final_norm():
    model, x = reference_model("qwen2"), inputs(1, 30)
    model.norm = torch.nn.Identity()
    backbone, result = backbone_of(model, has_final_norm=False), model(inputs_embeds=x)
    layers = [torch.cat([layer.keys, layer.values]) for layer in result.past_key_values.layers]
    backbone.step([0], [5], inputs(5))
    backbone.start_from(1, torch.stack(layers).transpose(2, 3)[:, :, :20])
    found = backbone.step_all([2, 1], [4, 10], torch.cat([x[0, :4], x[0, 20:]]))
    assert_close(found, result.last_hidden_state[0, [*range(4), *range(20, 30)]])
