"""From the talker's hidden state to a whole frame: code 0, then the code predictor's 15."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.qwen3.config import Sampling, TalkerConfig
from serve_app.models.qwen3.graphs import BucketedStep, Capture
from serve_app.models.qwen3.layers import Rope, TransformerLayer, rms_norm
from serve_app.models.qwen3.products import Linear
from serve_app.models.qwen3.sampling import penalize_repeats, sample
from serve_app.models.qwen3.weights import Weights

NOT_FINITE = -1  # Every code of a row whose values overflowed.
_NAME = "talker.code_predictor"


class FramePredictor:
    """Per-stream state lives in rows chosen by slot. The extra last row is for padding."""

    def __init__(
        self, config: TalkerConfig, sampling: Sampling, weights: Weights, num_slots: int
    ) -> None:
        self._config, self._sampling = config.code_predictor_config, sampling
        self._num_groups, self._end_code = config.num_code_groups, config.codec_eos_token_id
        rest = range(self._num_groups - 1)
        self.first_embedding = weights.take("talker.model.codec_embedding.weight")
        self._first_head = Linear(weights.take("talker.codec_head.weight"))
        self._embeddings = [weights.take(f"{_NAME}.model.codec_embedding.{i}.weight") for i in rest]
        self._heads = [Linear(weights.take(f"{_NAME}.lm_head.{i}.weight")) for i in rest]
        self._layers = [
            TransformerLayer(self._config, weights, f"{_NAME}.model.layers.{i}")
            for i in range(self._config.num_hidden_layers)
        ]
        self._norm = weights.take(f"{_NAME}.model.norm.weight")
        self._projection = None
        if config.hidden_size != self._config.hidden_size:
            self._projection = Linear(*weights.with_bias(f"{_NAME}.small_to_mtp_projection"))

        device = weights.device
        positions = torch.arange(self._num_groups, device=device)
        self._rotation = Rope(self._config, weights)(positions[None])
        codes = torch.arange(config.vocab_size, device=device)
        self._is_audio, self._is_end = codes < self._config.vocab_size, codes == self._end_code
        self._codes = codes
        self._is_seen = torch.zeros(
            num_slots + 1, config.vocab_size, dtype=torch.bool, device=device
        )
        # The codec track of each stream's next talker input: its last frame's embeddings, summed.
        self.frame_embedding = self.first_embedding.new_zeros(num_slots + 1, config.hidden_size)

    def reset(self, slot: int) -> None:
        self._is_seen[slot] = False

    def resume(self, slot: int, codes: Tensor) -> Tensor:
        """Takes frames [T, 16] as if the slot had made them. Returns their embeddings [T, H]."""
        self._is_seen[slot, codes[:, 0]] = True
        return self.embed(codes)

    def embed(self, codes: Tensor) -> Tensor:
        tables = [self.first_embedding, *self._embeddings]
        return torch.stack(list(map(F.embedding, codes.unbind(1), tables)), 1).sum(1)

    def bucketed(self, max_batch: int, capture: Capture | None) -> BucketedStep:
        device = self._codes.device
        padding = (
            torch.tensor(len(self._is_seen) - 1, device=device),
            torch.zeros_like(self.frame_embedding[0]),
            torch.zeros(2, device=device),
            torch.zeros(self._num_groups, device=device),
            torch.tensor(False, device=device),
        )
        return BucketedStep(self.step, padding, max_batch, capture)

    def step(
        self, slots: Tensor, hidden: Tensor, temperatures: Tensor, uniforms: Tensor, may_end: Tensor
    ) -> Tensor:
        """Codes [B, 16]. `temperatures` [B, 2] are for code 0 and for the rest."""
        sampling = self._sampling
        logits = self._first_head(hidden).float()
        checksum = logits.sum(-1)
        is_seen = self._is_seen[slots]
        logits = penalize_repeats(logits, is_seen, sampling.repetition_penalty)
        logits = logits.masked_fill(~(self._is_audio | self._is_end & may_end[:, None]), -torch.inf)
        codes = [sample(logits, temperatures[:, 0], uniforms[:, 0], sampling.top_k, sampling.top_p)]
        self._is_seen[slots] = is_seen | (self._codes == codes[0][:, None])

        embeddings = [F.embedding(codes[0], self.first_embedding)]
        x = torch.stack([hidden, embeddings[0]], 1)
        shape = (
            len(slots),
            self._config.num_key_value_heads,
            self._num_groups,
            self._config.head_dim,
        )
        cache = hidden.new_empty(len(self._layers), 2, *shape)
        top_k, top_p = sampling.subtalker_top_k, sampling.subtalker_top_p
        for group, (head, table) in enumerate(zip(self._heads, self._embeddings, strict=True), 1):
            logits = head(self._run_layers(x, cache, stop=group + 1)).float()
            checksum = checksum + logits.sum(-1)
            codes.append(sample(logits, temperatures[:, 1], uniforms[:, group], top_k, top_p))
            embeddings.append(F.embedding(codes[-1], table))
            x = embeddings[-1][:, None]
        self.frame_embedding[slots] = torch.stack(embeddings, 1).sum(1)
        return torch.stack(codes, 1).masked_fill(~checksum.isfinite()[:, None], NOT_FINITE)

    def _run_layers(self, x: Tensor, cache: Tensor, stop: int) -> Tensor:
        """x [B, T, H] is at the positions that end at `stop`. Returns the last one's output."""
        start = stop - x.shape[1]
        if self._projection:
            x = self._projection(x)
        rotation = self._rotation[0][:, start:stop], self._rotation[1][:, start:stop]
        for index, layer in enumerate(self._layers):
            x = layer(x, rotation, partial(_attend, cache[index, :, :, :, :stop], start))
        return rms_norm(x[:, -1], self._norm, self._config.rms_norm_eps)


def _attend(cache: Tensor, start: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    keys, values = cache[0], cache[1]
    keys[:, :, start:], values[:, :, start:] = k, v
    return F.scaled_dot_product_attention(q, keys, values, is_causal=start == 0, enable_gqa=True)
