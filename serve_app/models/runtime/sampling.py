"""Batched sampling with no generator and no branch, so it can be captured and is seeded per row."""

import torch
from torch import Tensor


def sample(
    logits: Tensor, temperature: Tensor, uniform: Tensor, top_k: int, top_p: float
) -> Tensor:
    """A token [B] from logits [B, V], given a draw in [0, 1) for each row. 0 degrees is greedy."""
    vocabulary = logits.shape[1]
    scores, tokens = logits.float().topk(min(top_k or vocabulary, vocabulary))
    chances = torch.softmax(scores / temperature.clamp(min=1e-5)[:, None], -1)
    if top_p < 1:
        chances = chances * (chances.cumsum(-1) - chances < top_p)
    cumulative = chances.cumsum(-1)
    rank = (cumulative < uniform[:, None] * cumulative[:, -1:]).sum(-1) * (temperature > 0)
    return tokens.gather(1, rank[:, None])[:, 0]


def penalize_repeats(logits: Tensor, is_seen: Tensor, penalty: float) -> Tensor:
    return torch.where(is_seen, torch.where(logits < 0, logits * penalty, logits / penalty), logits)


# SplitMix64, whose nth number is a function of the seed and n alone. Torch has only signed words.
_STRIDE = 0x9E3779B97F4A7C15 - 2**64
_ROUNDS = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64))
_FLOAT_BITS = 24


class Uniforms:
    """Each slot's seeded draws, `width` a step, made on the device."""

    def __init__(self, num_slots: int, width: int, device: torch.device) -> None:
        self._states = torch.zeros(num_slots, dtype=torch.long, device=device)
        self._strides = torch.arange(1, width + 1, device=device) * _STRIDE

    def start(self, slot: int, seed: int, num_done_steps: int) -> None:
        state = seed + num_done_steps * len(self._strides) * _STRIDE
        self._states[slot].fill_((state + 2**63) % 2**64 - 2**63)

    def draw(self, slots: Tensor) -> Tensor:
        """[B, width], in [0, 1)."""
        z = self._states[slots][:, None] + self._strides
        self._states[slots] = z[:, -1]
        for shift, factor in _ROUNDS:
            z = (z ^ _top_bits(z, 64 - shift)) * factor
        return _top_bits(z, _FLOAT_BITS) * 2.0**-_FLOAT_BITS


def _top_bits(z: Tensor, count: int) -> Tensor:
    return (z >> 64 - count) & (1 << count) - 1
