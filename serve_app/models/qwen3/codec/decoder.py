"""The codec's decoder as a fixed-shape step over streams of any age."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.qwen3.codec.layers import ConvNeXt, ResidualUnit, Snake
from serve_app.models.qwen3.config import CODEC_STEP_FRAMES, UNPREDICTED, DecoderConfig
from serve_app.models.runtime.causal import CausalConv, SlotState, Upsample
from serve_app.models.runtime.graphs import BucketedStep, Capture
from serve_app.models.runtime.kernels.choice import Kernels, should_fuse
from serve_app.models.runtime.kernels.plain import Heads, Rotation, rms_norm
from serve_app.models.runtime.layers import Rope, TransformerLayer
from serve_app.models.runtime.products import Linear
from serve_app.models.runtime.weights import Weights

MAX_STEP_FRAMES = max(CODEC_STEP_FRAMES)
Layer = Callable[[Tensor, Tensor], Tensor]


class Dequantizer:
    def __init__(self, config: DecoderConfig, weights: Weights) -> None:
        self._groups = []
        for name, start, stop in (("first", 0, 1), ("rest", 1, config.num_quantizers)):
            prefix = f"decoder.quantizer.rvq_{name}"
            books = [_codebook(weights, f"{prefix}.vq.layers.{i}") for i in range(stop - start)]
            offsets = torch.arange(len(books), device=weights.device) * len(books[0])
            projection = Linear(weights.take(f"{prefix}.output_proj.weight")[:, :, 0])
            weights.claim(f"{prefix}.input_proj.weight")  # Only encoding uses it.
            self._groups.append((slice(start, stop), offsets, torch.cat(books), projection))

    def __call__(self, codes: Tensor, slots: Tensor) -> Tensor:
        sums = []
        for columns, offsets, table, projection in self._groups:
            own = codes[:, :, columns]
            vectors = F.embedding(own.clamp(min=0) + offsets, table)
            sums.append(projection(vectors.masked_fill_(own[..., None] == UNPREDICTED, 0).sum(2)))
        return sums[0] + sums[1]


def _codebook(weights: Weights, name: str) -> Tensor:
    total = weights.take(f"{name}._codebook.embedding_sum", torch.float32)
    usage = weights.take(f"{name}._codebook.cluster_usage", torch.float32)
    return (total / usage.clamp(min=1e-5)[:, None]).to(weights.dtype)


class WindowedTransformer:
    """Keys and values sit in a ring per slot: frame p is in cell p modulo the ring's length."""

    def __init__(
        self, config: DecoderConfig, weights: Weights, state: SlotState, kernels: Kernels
    ) -> None:
        name = "decoder.pre_transformer"
        self._config = config
        self._input = Linear(*weights.with_bias(f"{name}.input_proj"))
        self._output = Linear(*weights.with_bias(f"{name}.output_proj"))
        self._norm = weights.take(f"{name}.norm.weight")
        self._rope = Rope(config, weights)
        # One cell is spare, which gives the real model's mask the alignment that a GPU wants.
        self._cells = torch.arange(config.sliding_window + MAX_STEP_FRAMES, device=weights.device)
        self._age = state.allocate(dtype=torch.long)
        self._layers = [
            (
                TransformerLayer(config, weights, f"{name}.layers.{index}", kernels),
                state.allocate(len(self._cells), 2, config.num_key_value_heads, config.head_dim),
            )
            for index in range(config.num_hidden_layers)
        ]

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        num_cells = len(self._cells)
        positions = self._age[slots][:, None] + self._cells[: x.shape[1]]  # [B, T]
        newest = positions[:, -1:]
        self._age[slots] = newest[:, 0] + 1
        held = (newest - (newest - self._cells) % num_cells)[:, None]  # Each cell's frame.
        distance = positions[:, :, None] - held
        is_visible = (held >= 0) & (distance >= 0) & (distance < self._config.sliding_window)
        rotation, cells = self._rope(positions), positions % num_cells
        # Made once: attention would turn a boolean mask into this in every layer.
        mask = torch.where(is_visible[:, None], 0.0, -torch.inf).to(x.dtype)
        x = self._input(x)
        for layer, ring in self._layers:
            x = layer(x, partial(_attend, ring, slots, cells, mask, rotation))
        return self._output(rms_norm(x, self._norm, self._config.rms_norm_eps))


def _attend(
    ring: Tensor,
    slots: Tensor,
    cells: Tensor,
    mask: Tensor,
    rotation: Rotation,
    heads: Heads,
    x: Tensor,
) -> Tensor:
    q, k, v = heads(x, rotation)
    ring[slots[:, None], cells] = torch.stack([k, v], 1).permute(0, 3, 1, 2, 4)
    keys, values = ring.index_select(0, slots).permute(2, 0, 3, 1, 4).unbind()
    is_grouped = q.shape[1] != k.shape[1]
    y = F.scaled_dot_product_attention(q, keys, values, mask, enable_gqa=is_grouped)
    return y.transpose(1, 2).flatten(2)


class Codec:
    def __init__(self, config: DecoderConfig, weights: Weights, num_slots: int) -> None:
        self._config, self._device = config, weights.device
        self._state = state = SlotState(num_slots, weights)
        self.kernels = kernels = Kernels()
        layers: list[Layer] = [
            Dequantizer(config, weights),
            CausalConv(*weights.with_bias("decoder.pre_conv.conv"), state),
            WindowedTransformer(config, weights, state, kernels),
        ]
        for index, ratio in enumerate(config.upsampling_ratios):
            layers.append(
                Upsample(*weights.with_bias(f"decoder.upsample.{index}.0.conv"), state, ratio)
            )
            layers.append(ConvNeXt(weights, f"decoder.upsample.{index}.1", state))
        layers.append(CausalConv(*weights.with_bias("decoder.decoder.0.conv"), state))
        for index, rate in enumerate(config.upsample_rates, 1):
            block = f"decoder.decoder.{index}.block"
            layers.append(Snake(weights, f"{block}.0", kernels))
            layers.append(Upsample(*weights.with_bias(f"{block}.1.conv"), state, rate))
            for unit, dilation in enumerate((1, 3, 9), 2):
                layers.append(ResidualUnit(weights, f"{block}.{unit}", state, kernels, dilation))
        last = len(config.upsample_rates) + 1
        layers.append(Snake(weights, f"decoder.decoder.{last}", kernels))
        layers.append(CausalConv(*weights.with_bias(f"decoder.decoder.{last + 1}.conv"), state))
        self._layers = layers
        weights.check_all_used(except_under=("encoder.",))  # The encoder is for cloning.
        if should_fuse(self._device):
            self.kernels.try_fused(self.trial_step)

    def trial_step(self) -> Tensor:
        """On varied codes, and in the padding slot."""
        codes = torch.arange(4 * self._config.num_quantizers, device=self._device)
        return self.step(codes.new_full([2], self._state.padding_slot), codes.view(2, 2, -1))

    def reset(self, slot: int) -> None:
        self._state.reset(slot)

    def save(self, slot: int) -> tuple[Tensor, ...]:
        return self._state.save(slot)

    def restore(self, slot: int, saved: tuple[Tensor, ...]) -> None:
        self._state.restore(slot, saved)

    def bucketed(self, num_frames: int, max_batch: int, capture: Capture | None) -> BucketedStep:
        slot = torch.tensor(self._state.padding_slot, device=self._device)
        codes = slot.new_zeros(num_frames, self._config.num_quantizers)
        return BucketedStep(self.step, (slot, codes), max_batch, capture)

    def step(self, slots: Tensor, codes: Tensor) -> Tensor:
        """Codes [B, T, 16], with T at most MAX_STEP_FRAMES, to float32 samples [B, T * 1920]."""
        x = codes
        for layer in self._layers:
            x = layer(x, slots)
        samples = x[:, :, 0].float()
        return torch.where(samples.isfinite(), samples.clamp(-1, 1), torch.nan)
