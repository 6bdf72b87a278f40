"""The acoustic decoder as a fixed-shape step over streams of any age.

Its graphs have not run on a GPU.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.runtime.causal import CausalConv, SlotState, Upsample
from serve_app.models.runtime.graphs import BucketedStep, Capture
from serve_app.models.runtime.kernels.plain import rms_norm
from serve_app.models.runtime.products import Linear, after_scale
from serve_app.models.runtime.weights import Weights
from serve_app.models.vibevoice.config import DecoderConfig
from serve_app.models.vibevoice.parts import DECODER, LATENT_BIAS, LATENT_SCALE, NOT_THE_DECODERS


class Block:
    """A depthwise convolution and an MLP. Their norms' weights are folded in."""

    def __init__(self, weights: Weights, name: str, state: SlotState, eps: float) -> None:
        def take(part: str) -> Tensor:
            return weights.take(f"{name}.{part}", torch.float32)

        self._eps, dtype = eps, weights.dtype
        scale = take("gamma")
        kernel = take("mixer.conv.conv.conv.weight") * (scale * take("norm.weight"))[:, None, None]
        bias = take("mixer.conv.conv.conv.bias") * scale
        self._mix = CausalConv(kernel.to(dtype), bias.to(dtype), state, depthwise=True)
        up, bias = take("ffn.linear1.weight"), take("ffn.linear1.bias").to(dtype)
        self._up = after_scale(take("ffn_norm.weight"), up, dtype, bias)
        self._down = Linear(*weights.with_bias(f"{name}.ffn.linear2"))
        self._scale = weights.take(f"{name}.ffn_gamma")

    def __call__(self, x: Tensor, slots: Tensor) -> Tensor:
        x = x + self._mix(rms_norm(x, None, self._eps), slots)
        return x.addcmul_(self._down(F.gelu(self._up(rms_norm(x, None, self._eps)))), self._scale)


class Decoder:
    def __init__(self, config: DecoderConfig, weights: Weights, num_slots: int) -> None:
        self._latent_size, self._dtype = config.latent_size, weights.dtype
        self._scale = weights.take(LATENT_SCALE, torch.float32)
        self._bias = weights.take(LATENT_BIAS, torch.float32)
        self._state = state = SlotState(num_slots, weights)
        self._layers: list[Callable[[Tensor, Tensor], Tensor]] = []
        for stage, depth in enumerate(config.depths):
            entry = f"{DECODER}.upsample_layers.{stage}.0"
            if stage:
                kernel, bias = weights.with_bias(f"{entry}.convtr.convtr")
                self._layers.append(Upsample(kernel, bias, state, config.ratios[stage - 1]))
            else:
                self._layers.append(CausalConv(*weights.with_bias(f"{entry}.conv.conv"), state))
            for name in (f"{DECODER}.stages.{stage}.{index}" for index in range(depth)):
                self._layers.append(Block(weights, name, state, config.eps))
        self._layers.append(CausalConv(*weights.with_bias(f"{DECODER}.head.conv.conv"), state))
        weights.check_all_used(except_under=NOT_THE_DECODERS)

    def reset(self, slot: int) -> None:
        self._state.reset(slot)

    def bucketed(self, num_frames: int, max_batch: int, capture: Capture | None) -> BucketedStep:
        slot = torch.tensor(self._state.padding_slot, device=self._scale.device)
        latents = self._scale.new_zeros(num_frames, self._latent_size)
        return BucketedStep(self.step, (slot, latents), max_batch, capture)

    def step(self, slots: Tensor, latents: Tensor) -> Tensor:
        """The LM's latents [B, T, L] to float32 samples [B, T * 3200]."""
        x = (latents / self._scale - self._bias).to(self._dtype)
        for layer in self._layers:
            x = layer(x, slots)
        return x[:, :, 0].float()
