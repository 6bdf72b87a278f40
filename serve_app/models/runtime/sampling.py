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
