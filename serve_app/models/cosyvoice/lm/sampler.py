"""Repetition-aware sampling: a token that was drawn lately is redrawn from all the others."""

import torch
from torch import Tensor

from serve_app.models.cosyvoice.config import Version
from serve_app.models.cosyvoice.decoder.shape import NUM_TOKENS
from serve_app.models.runtime.lm.tokens import Sampler

WINDOW = 10
_TOP_K, _TOP_P = 25, 0.8


class RepetitionAware(Sampler):
    """Its rules are whether the stream may end, whether it may fill, and its last tokens."""

    temperature = 1.0
    num_uniforms = 2
    num_rules = 2 + WINDOW

    def __init__(self, version: Version, device: torch.device) -> None:
        self._tokens = tokens = torch.arange(version.num_speech_rows, device=device)
        self._is_speech = tokens < NUM_TOKENS
        self._is_end, self._is_fill = tokens == version.end_token, tokens == version.fill_token

    def __call__(
        self, logits: Tensor, slots: Tensor, rules: Tensor, temperature: Tensor, uniforms: Tensor
    ) -> Tensor:
        may_end, may_fill, recent = rules[:, :1].bool(), rules[:, 1:2].bool(), rules[:, 2:]
        is_allowed = self._is_speech | self._is_end & may_end | self._is_fill & may_fill
        logits = torch.where(is_allowed, logits / temperature.clamp(min=1e-5)[:, None], -torch.inf)
        # The nucleus is a share of the whole distribution, and not of its top k.
        chances, tokens = logits.softmax(-1).topk(_TOP_K)
        chances = chances * (chances.cumsum(-1) - chances < _TOP_P)
        first = tokens.gather(1, _pick(chances, uniforms[:, :1])[:, None])
        others = logits.masked_fill(self._tokens == first, -torch.inf).softmax(-1)
        return torch.where((recent == first).any(1), _pick(others, uniforms[:, 1:]), first[:, 0])


def _pick(chances: Tensor, uniform: Tensor) -> Tensor:
    """Never one with no chance, though a GPU's running sum may step there by rounding."""
    sums = chances.cumsum(-1)
    return ((sums > uniform * sums[:, -1:]) & (chances > 0)).byte().argmax(-1)
