"""From the talker's hidden state to a whole frame: code 0, then the code predictor's 15."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.qwen3.config import UNPREDICTED, Sampling, TalkerConfig
from serve_app.models.runtime.graphs import BucketedStep, Capture
from serve_app.models.runtime.kernels.choice import Kernels, should_fuse
from serve_app.models.runtime.kernels.plain import rms_norm
from serve_app.models.runtime.layers import Rope, TransformerLayer
from serve_app.models.runtime.products import Linear
from serve_app.models.runtime.sampling import Uniforms, penalize_repeats
from serve_app.models.runtime.weights import Weights

NOT_FINITE = -1  # Every code of a row whose values overflowed.
_NAME = "talker.code_predictor"


class FramePredictor:
    """Per-stream state lives in rows chosen by slot. The extra last row is for padding."""

    def __init__(
        self,
        config: TalkerConfig,
        sampling: Sampling,
        weights: Weights,
        num_slots: int,
        depth: int | None = None,
    ) -> None:
        self._config, self._sampling = config.code_predictor_config, sampling
        self._num_groups, self._end_code = config.num_code_groups, config.codec_eos_token_id
        rest = range(self._num_groups - 1)
        self.kernels = Kernels()
        tables = [
            weights.take("talker.model.codec_embedding.weight"),
            *(weights.take(f"{_NAME}.model.codec_embedding.{i}.weight") for i in rest),
        ]
        # One table, so that a frame is one look-up.
        self._table, sizes = torch.cat(tables), [len(table) for table in tables]
        self._offsets = torch.tensor([0, *sizes[:-1]]).cumsum(0).to(weights.device)
        self.first_embedding = self._table[: sizes[0]]
        self._first_head = Linear(weights.take("talker.codec_head.weight"))
        self._heads = [Linear(weights.take(f"{_NAME}.lm_head.{i}.weight")) for i in rest]
        del self._heads[(depth or self._num_groups) - 1 :]
        self._layers = [
            TransformerLayer(self._config, weights, f"{_NAME}.model.layers.{i}", self.kernels)
            for i in range(self._config.num_hidden_layers)
        ]
        self._norm = weights.take(f"{_NAME}.model.norm.weight")
        self._projection = None
        if config.hidden_size != self._config.hidden_size:
            self._projection = Linear(*weights.with_bias(f"{_NAME}.small_to_mtp_projection"))
        # Each code's input to the predictor, projected once.
        self._inputs = self._project(self._table).split(sizes)

        device = weights.device
        positions = torch.arange(self._num_groups, device=device)
        self._rotation = Rope(self._config, weights)(positions[None])
        codes = torch.arange(config.vocab_size, device=device)
        self._is_audio, self._is_end = codes < self._config.vocab_size, codes == self._end_code
        self._codes = codes
        self._is_seen = torch.zeros(
            num_slots + 1, config.vocab_size, dtype=torch.bool, device=device
        )
        self._temperatures = torch.zeros(num_slots + 1, 2, device=device)  # Code 0's; the rest's.
        self._uniforms = Uniforms(num_slots + 1, self._num_groups, device)
        # The codec track of each stream's next talker input: its last frame's embeddings, summed.
        self.frame_embedding = self.first_embedding.new_zeros(num_slots + 1, config.hidden_size)
        if should_fuse(device):
            self.kernels.try_fused(self.trial_step)

    def trial_step(self) -> Tensor:
        """On varied inputs, greedy and sampled. It overwrites the first slot."""
        rng, padding = torch.Generator().manual_seed(0), len(self._is_seen) - 1
        self.start(0, seed=0, temperature=None)
        hidden = torch.randn(2, self._table.shape[1], generator=rng).to(self._table)
        rows = self._codes.new_tensor([[0, False], [padding, True]])
        return self.step(rows, hidden)

    def start(
        self, slot: int, seed: int, temperature: float | None, done: Tensor | None = None
    ) -> None:
        """Goes on as if the slot had made the frames `done` [T, 16]."""
        own = self._sampling.temperature, self._sampling.subtalker_temperature
        for cell, default in zip(self._temperatures[slot], own, strict=True):
            cell.fill_(default if temperature is None else temperature)
        self._uniforms.start(slot, seed, 0 if done is None else len(done))
        self._is_seen[slot].zero_()
        if done is not None:
            self._is_seen[slot].index_fill_(0, done[:, 0], True)

    def embed(self, codes: Tensor, is_whole: bool = False) -> Tensor:
        """`is_whole` saves two launches, where every codebook is known to be there."""
        vectors = F.embedding(codes + self._offsets, self._table)
        if not is_whole:
            vectors.masked_fill_(codes[..., None] == UNPREDICTED, 0)
        return vectors.sum(1)

    def bucketed(self, max_batch: int, capture: Capture | None) -> BucketedStep:
        row = self._codes.new_tensor([len(self._is_seen) - 1, False])
        padding = row, torch.zeros_like(self.frame_embedding[0])
        return BucketedStep(self.step, padding, max_batch, capture)

    def step(self, rows: Tensor, hidden: Tensor) -> Tensor:
        """Codes [B, 16]. `rows` [B, 2] has each stream's slot, and whether it may end."""
        slots, may_end = rows[:, 0], rows[:, 1:].bool()
        temperatures, uniforms = self._temperatures[slots], self._uniforms.draw(slots)
        sampling, sample = self._sampling, self.kernels.sample
        all_logits = [self._first_head(hidden)]
        is_seen = self._is_seen[slots]
        logits = penalize_repeats(all_logits[0].float(), is_seen, sampling.repetition_penalty)
        logits = logits.masked_fill(~(self._is_audio | self._is_end & may_end), -torch.inf)
        codes = [sample(logits, temperatures[:, 0], uniforms[:, 0], sampling.top_k, sampling.top_p)]
        self._is_seen[slots] = is_seen | (self._codes == codes[0][:, None])

        x = torch.stack([self._project(hidden), F.embedding(codes[0], self._inputs[0])], 1)
        shape = (
            len(slots),
            self._config.num_key_value_heads,
            self._num_groups,
            self._config.head_dim,
        )
        cache = hidden.new_empty(len(self._layers), 2, *shape)
        top_k, top_p = sampling.subtalker_top_k, sampling.subtalker_top_p
        for group, head in enumerate(self._heads, 1):
            if group > 1:
                x = F.embedding(codes[-1], self._inputs[group - 1])[:, None]
            all_logits.append(logits := head(self._run_layers(x, cache, stop=group + 1)))
            codes.append(sample(logits, temperatures[:, 1], uniforms[:, group], top_k, top_p))
        frames = torch.stack(codes, 1)
        if num_missing := self._num_groups - len(codes):
            frames = F.pad(frames, (0, num_missing), value=UNPREDICTED)
        self.frame_embedding[slots] = self.embed(frames, is_whole=not num_missing)
        checksum = torch.cat(all_logits, 1).sum(1, keepdim=True, dtype=torch.float32)
        return torch.where(checksum.isfinite(), frames, NOT_FINITE)

    def _project(self, x: Tensor) -> Tensor:
        return self._projection(x) if self._projection else x

    def _run_layers(self, x: Tensor, cache: Tensor, stop: int) -> Tensor:
        """x [B, T, H] is at the positions that end at `stop`. Returns the last one's output."""
        start = stop - x.shape[1]
        for index, layer in enumerate(self._layers):
            x = layer(x, partial(self.kernels.attend, cache[index], start, self._rotation))
        return rms_norm(x[:, -1], self._norm, self._config.rms_norm_eps)
